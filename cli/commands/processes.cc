// `ps` and `set`, which need only the headers of ledgers.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/options.h"
#include "cli/commands/commands.h"
#include "cli/render/listings.h"
#include "cli/sources/ledger_file.h"
#include "cli/sources/ledger_search.h"
#include "cli/sources/listing.h"
#include "cli/sources/targets.h"
#include "cli/system/files.h"
#include "cli/text.h"
#include "cli/usage/flags.h"

namespace heapsift::cli {
namespace {

// Sizes sort from the largest. False if there is no such column.
bool Sort(const std::string& column, std::vector<ListedProcess>& processes) {
  const auto by_size = [&](auto size) {
    std::ranges::stable_sort(processes, std::greater(), size);
  };
  const auto by = [&](auto key) {
    std::ranges::stable_sort(processes, {}, key);
  };
  if (column == "heap") {
    by_size([](const ListedProcess& one) { return one.totals().live_bytes; });
  } else if (column == "peak") {
    by_size([](const ListedProcess& one) { return one.totals().peak_bytes; });
  } else if (column == "rss") {
    by_size(&ListedProcess::resident_bytes);
  } else if (column == "pid") {
    by(&ListedProcess::pid);
  } else if (column == "ppid") {
    by(&ListedProcess::parent_pid);
  } else if (column == "program") {
    by(&ListedProcess::program);
  } else if (column == "started") {
    by(&ListedProcess::start_nanos);
  } else {
    return column.empty();
  }
  return true;
}

void Filter(const PsOptions& options, std::vector<ListedProcess>& processes) {
  std::set<uint64_t> family;
  if (uint64_t pid = 0; absl::SimpleAtoi(options.name, &pid)) {
    family = {pid};
    // Parents start before their children.
    std::vector<ListedProcess> by_start = processes;
    Sort("started", by_start);
    for (const ListedProcess& process : by_start) {
      if (family.contains(process.parent_pid)) family.insert(process.pid);
    }
  }
  const std::string wanted =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(options.name));
  std::erase_if(processes, [&](const ListedProcess& process) {
    const bool is_named =
        family.empty()
            ? absl::StrContains(absl::AsciiStrToLower(process.program), wanted)
            : family.contains(process.pid);
    return !is_named ||
           (options.only_dead && (process.live || process.is_copy)) ||
           (options.only_live && !process.live);
  });
}

}  // namespace

int Ps(const PsOptions& options) {
  Listing list = ListProfiled(options.ledger_dir);
  if (!Sort(absl::AsciiStrToLower(options.sort), list.processes)) {
    return ExitStatus(
        BadValue("--sort", options.sort, ListChoices(usage::kPsSort)),
        kUsageError);
  }
  Filter(options, list.processes);
  int status =
      ExitStatus(PrintResult(options.json ? ProcessesAsJson(list.processes)
                                          : ProcessTable(list.processes)));
  size_t forbidden = 0;
  for (const absl::Status& problem : list.problems) {
    if (absl::IsPermissionDenied(problem)) {
      ++forbidden;
    } else {
      status = ExitStatus(problem);
    }
  }
  if (forbidden > 0) {
    PrintMessage(absl::StrFormat(
        "no permission to read %d more; run as their user, or as root",
        forbidden));
  }
  if (options.ledger_dir.empty()) return status;
  std::error_code error;
  const std::filesystem::directory_iterator probe(options.ledger_dir, error);
  return error ? ExitStatus(SystemError("cannot read " + options.ledger_dir,
                                        error.value()))
               : status;
}

int Set(const SetOptions& options) {
  Options parsed;
  const char* expected =
      SetOption(parsed, "HEAPSIFT_SAMPLE_BYTES", options.sample_bytes);
  if (!parsed.sample_bytes) {
    return ExitStatus(BadValue("--sample-bytes", options.sample_bytes,
                               expected != nullptr ? expected : "a size"),
                      kUsageError);
  }
  const uint64_t interval = *parsed.sample_bytes;
  const absl::StatusOr<ResolvedName> target =
      ResolveName(options.target, options.ledger_dir, /*tree=*/false);
  const absl::StatusOr<LedgerFile> ledger =
      target.ok() ? OpenLedger(target->target, options.ledger_dir)
                  : target.status();
  if (!ledger.ok()) return ExitStatus(ledger.status());
  if (ListingOf(*ledger).is_copy) {
    return ExitStatus(absl::FailedPreconditionError(
        absl::StrFormat("%s is a copy of the ledger of process %d, which still "
                        "runs; give that pid",
                        ledger->path(), ledger->pid())));
  }
  if (const absl::Status status = ledger->SetInterval(interval); !status.ok()) {
    return ExitStatus(status);
  }
  absl::PrintF(
      "asked %s (pid %d) to %s; each thread follows within 16 MiB of "
      "allocation\n",
      ledger->program(), ledger->pid(),
      interval == 0
          ? "pause sampling"
          : "sample every " + FormatBytes(static_cast<double>(interval)));
  return 0;
}

}  // namespace heapsift::cli

#include "cli/commands/ps.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "cli/exit_status.h"
#include "cli/json/json.h"
#include "cli/ledgers/files.h"
#include "cli/ledgers/listing.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

std::string SizeOr(uint64_t bytes, const char* if_zero) {
  return bytes == 0 ? if_zero : FormatBytes(static_cast<double>(bytes));
}

HeapTotals TotalsOf(const ListedProcess& process) {
  return process.header ? process.header->totals : HeapTotals();
}

uint64_t IntervalOf(const SamplingSettings& settings) {
  return settings.interval != 0 ? settings.coarser_interval() : 0;
}

void PrintTable(const std::vector<ListedProcess>& processes) {
  int width = sizeof "PROGRAM" - 1;
  for (const ListedProcess& process : processes) {
    width = std::max(width, static_cast<int>(process.program.size()));
  }
  constexpr char kRow[] =
      "%7s  %-5s  %-*s  %10s  %10s  %10s  %10s  %-16s  %7s  %-13s  %s\n";
  absl::PrintF(kRow, "PID", "STATE", width, "PROGRAM", "HEAP", "PEAK", "RSS",
               "INTERVAL", "STARTED", "PPID", "ENDED BY", "LEDGER");
  for (const ListedProcess& process : processes) {
    const std::optional<LedgerHeader>& header = process.header;
    absl::PrintF(
        kRow, std::to_string(process.pid), process.live ? "live" : "dead",
        width, process.program,
        header ? SizeOr(header->totals.live_bytes, "0 B") : "-",
        header ? SizeOr(header->totals.peak_bytes, "0 B") : "-",
        SizeOr(process.resident_bytes, "-"),
        header ? SizeOr(IntervalOf(header->settings), "paused") : "-",
        absl::FormatTime("%Y-%m-%d %H:%M",
                         absl::FromUnixNanos(process.start_nanos),
                         absl::LocalTimeZone()),
        process.parent_pid != 0 ? std::to_string(process.parent_pid) : "-",
        process.live ? "-" : EndedBy(process),
        header ? PlainText(process.path) : "none");
  }
  const auto live = std::ranges::count(processes, true, &ListedProcess::live);
  if (live < 2) return;
  uint64_t heap = 0;
  bool has_heap = false;
  uint64_t resident = 0;
  for (const ListedProcess& process : processes) {
    if (process.live) heap += TotalsOf(process).live_bytes;
    has_heap |= process.live && process.header.has_value();
    resident += process.resident_bytes;
  }
  absl::PrintF(
      "%7s  %-5s  %-*s  %10s  %10s  %10s  (%d processes; `why --tree` counts "
      "what they share once)\n",
      "total", "live", width, "", SizeOr(heap, has_heap ? "0 B" : "-"), "",
      SizeOr(resident, "-"), live);
}

// Sizes sort from the largest. False if there is no such column.
bool Sort(const std::string& column, std::vector<ListedProcess>& processes) {
  const auto by_size = [&](auto size) {
    std::ranges::stable_sort(processes, std::greater(), size);
  };
  const auto by = [&](auto key) {
    std::ranges::stable_sort(processes, {}, key);
  };
  if (column == "heap") {
    by_size([](const ListedProcess& one) { return TotalsOf(one).live_bytes; });
  } else if (column == "peak") {
    by_size([](const ListedProcess& one) { return TotalsOf(one).peak_bytes; });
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
    return !is_named || (process.live ? options.only_dead : options.only_live);
  });
}

}  // namespace

int Ps(const PsOptions& options) {
  Listing list = ListProfiled(options.ledger_dir);
  if (!Sort(absl::AsciiStrToLower(options.sort), list.processes)) {
    return Fail(BadValue("--sort", options.sort,
                         "heap, peak, rss, pid, ppid, program or started"),
                kUsageError);
  }
  Filter(options, list.processes);
  if (options.json) {
    std::fputs(ProcessesAsJson(list.processes).c_str(), stdout);
  } else {
    PrintTable(list.processes);
  }
  std::fflush(stdout);
  int status = 0;
  size_t forbidden = 0;
  for (const absl::Status& problem : list.problems) {
    if (absl::IsPermissionDenied(problem)) {
      ++forbidden;
    } else {
      status = Fail(problem);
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
  return error ? Fail(SystemError("cannot read " + options.ledger_dir,
                                  error.value()))
               : status;
}

}  // namespace heapsift::cli

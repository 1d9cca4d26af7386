#include "cli/commands/ps.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "cli/exit_status.h"
#include "cli/ledgers/files.h"
#include "cli/ledgers/listing.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

std::string SizeOr(uint64_t bytes, const char* if_zero) {
  return bytes == 0 ? if_zero : FormatBytes(static_cast<double>(bytes));
}

void PrintTable(const std::vector<ListedProcess>& processes) {
  int width = sizeof "PROGRAM" - 1;
  for (const ListedProcess& process : processes) {
    width = std::max(width, static_cast<int>(process.program.size()));
  }
  constexpr char kRow[] =
      "%7s  %-5s  %-*s  %10s  %10s  %10s  %10s  %-16s  %-13s  %s\n";
  absl::PrintF(kRow, "PID", "STATE", width, "PROGRAM", "HEAP", "PEAK", "RSS",
               "INTERVAL", "STARTED", "ENDED BY", "LEDGER");
  for (const ListedProcess& process : processes) {
    const std::optional<LedgerHeader>& header = process.header;
    absl::PrintF(kRow, std::to_string(process.pid),
                 process.live ? "live" : "dead", width, process.program,
                 header ? SizeOr(header->totals.live_bytes, "0 B") : "-",
                 header ? SizeOr(header->totals.peak_bytes, "0 B") : "-",
                 SizeOr(process.resident_bytes, "-"),
                 header ? SizeOr(header->settings.interval, "paused") : "-",
                 absl::FormatTime("%Y-%m-%d %H:%M",
                                  absl::FromUnixNanos(process.start_nanos),
                                  absl::LocalTimeZone()),
                 process.live ? "-" : EndedBy(process),
                 header ? PlainText(process.path) : "none");
  }
}

}  // namespace

int Ps(const PsOptions& options) {
  const Listing list = ListProfiled(options.ledger_dir);
  PrintTable(list.processes);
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

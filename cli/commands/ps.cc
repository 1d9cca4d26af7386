#include "cli/commands/ps.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "cli/exit_status.h"
#include "cli/ledgers/files.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/ledgers/ledger_search.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Each ledger is held open, and a machine can have thousands.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string SizeOr(uint64_t bytes, const char* if_zero) {
  return bytes == 0 ? if_zero : FormatBytes(static_cast<double>(bytes));
}

void PrintTable(const std::vector<LedgerFile>& ledgers) {
  int width = sizeof "PROGRAM" - 1;
  for (const LedgerFile& ledger : ledgers) {
    width = std::max(width, static_cast<int>(ledger.program().size()));
  }
  constexpr char kRow[] =
      "%7s  %-5s  %-*s  %10s  %10s  %10s  %10s  %-16s  %s\n";
  absl::PrintF(kRow, "PID", "STATE", width, "PROGRAM", "HEAP", "PEAK", "RSS",
               "INTERVAL", "STARTED", "LEDGER");
  for (const LedgerFile& ledger : ledgers) {
    const LedgerHeader& header = ledger.header();
    absl::PrintF(
        kRow, std::to_string(ledger.pid()), ledger.live() ? "live" : "dead",
        width, ledger.program(), SizeOr(header.totals.live_bytes, "0 B"),
        SizeOr(header.totals.peak_bytes, "0 B"),
        SizeOr(ledger.resident_bytes(), "-"),
        SizeOr(header.settings.interval, "paused"),
        absl::FormatTime("%Y-%m-%d %H:%M",
                         absl::FromUnixNanos(header.process.start_nanos),
                         absl::LocalTimeZone()),
        PlainText(ledger.path()));
  }
}

}  // namespace

int Ps(const PsOptions& options) {
  RaiseDescriptorLimit();
  const LedgerList list = ListLedgers(options.ledger_dir);
  PrintTable(list.ledgers);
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

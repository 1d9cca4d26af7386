// The lines that `heapsift top` shows.

#ifndef HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_
#define HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cli/ledgers/ledger_file.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// The lines of a report that are not sites.
inline constexpr size_t kReportOverhead = 6;

// The bytes in use at each of a snapshot's sites. Sites are only ever appended,
// so a position means the same in every later snapshot of the ledger.
std::vector<int64_t> BytesBySite(const Snapshot& snapshot);

// What growth is measured against.
struct Baseline {
  std::vector<int64_t> bytes_by_site;
  int64_t age_nanos = 0;  // 0 while there is nothing to compare with.
  // It is not an earlier reading but the older of the blocks now in use, so it
  // misses what has been freed.
  bool from_birth_times = false;
};

std::vector<std::string> FormatReport(const LedgerFile& ledger,
                                      const Snapshot& snapshot,
                                      const FrameNames& names,
                                      const Baseline& baseline,
                                      size_t max_sites);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_

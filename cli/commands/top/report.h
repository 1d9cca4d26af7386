// The lines that `heapsift top` shows.

#ifndef HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_
#define HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/analysis/reading.h"
#include "profiler/snapshot/difference.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// The lines of a report that are not sites.
inline constexpr size_t kReportOverhead = 6;

// What growth is measured against.
struct Comparison {
  const Baseline* baseline = nullptr;  // Null while there is none.
  int64_t age_nanos = 0;
  // It is not an earlier reading but the older of the blocks now in use, so it
  // misses what has been freed.
  bool from_birth_times = false;
};

absl::StatusOr<std::vector<std::string>> FormatReport(
    const Reading& reading, const Comparison& comparison, size_t max_sites);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_TOP_REPORT_H_

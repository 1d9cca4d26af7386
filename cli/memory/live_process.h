// Reads a running process's map, pages and memory, without stopping it. It
// never reads smaps or smaps_rollup, which can hold the process up for seconds.

#ifndef HEAPSIFT_CLI_MEMORY_LIVE_PROCESS_H_
#define HEAPSIFT_CLI_MEMORY_LIVE_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/byte_source.h"
#include "cli/accounting/process_image.h"

namespace heapsift::cli {

struct LiveProcess {
  ProcessImage image;
  std::shared_ptr<ByteSource> memory;  // What `image` points to.
  uint64_t swapped_bytes = 0;
  uint64_t huge_page_bytes = 0;  // Transparent ones; 0 before Linux 6.7.
  uint64_t hugetlb_bytes = 0;    // Not in RSS.
};

// NotFound if the process has ended.
absl::StatusOr<LiveProcess> ReadLiveProcess(pid_t pid);

// "always", "madvise" or "never"; empty if unknown.
std::string HugePageMode();

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MEMORY_LIVE_PROCESS_H_

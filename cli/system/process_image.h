// Reads a running process's map, pages and memory, without stopping it. It
// never reads smaps or smaps_rollup, which can hold the process up for seconds.

#ifndef HEAPSIFT_CLI_SYSTEM_PROCESS_IMAGE_H_
#define HEAPSIFT_CLI_SYSTEM_PROCESS_IMAGE_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/byte_source.h"
#include "cli/model/memory.h"

namespace heapsift::cli {

// Neighbouring pages of one area that are present.
struct PageRun {
  enum Owner : uint8_t {
    kProcess,
    kFamily,  // Shared since a fork, or else the kernel's page of zeroes.
    kFile,    // Or shared memory.
  };

  Range range;
  Owner owner = kProcess;
  uint32_t area = 0;  // An index into `areas`.
};

// Its parts were read at different moments, so they need not agree.
struct ProcessImage {
  // By address. A guard that MADV_GUARD_INSTALL has put into anonymous memory
  // is an inaccessible area here, as one from mprotect is.
  std::vector<Area> areas;
  std::vector<PageRun> runs;  // By address.
  // The physical frame of each page of the kFamily runs, in order. Empty
  // without CAP_SYS_ADMIN.
  std::vector<uint64_t> frames;
  RangeSet huge_pages;  // Transparent ones.
  // The entries of its first environment that tune an allocator.
  std::vector<std::string> allocator_settings;
  uint64_t page_size = 4096;
  // The kernel's own counts.
  uint64_t anonymous_bytes = 0;
  uint64_t file_bytes = 0;           // With shared memory.
  uint64_t shared_memory_bytes = 0;  // With the files of every tmpfs.
  uint64_t locked_bytes = 0;         // Of address space.
  uint64_t running_threads = 1;
  uint64_t swapped_bytes = 0;
  uint64_t huge_page_bytes = 0;
  uint64_t hugetlb_bytes = 0;

  // Null without permission. Its offsets are addresses.
  std::shared_ptr<const ByteSource> memory;
  // Asks the kernel afresh, for a page that may be newer than `runs`.
  std::function<bool(uint64_t address)> is_present_now = [](uint64_t) {
    return false;
  };
};

// NotFound if the process has ended.
absl::StatusOr<ProcessImage> ReadProcessImage(pid_t pid);

// Null if `address` is not mapped.
const Area* AreaAt(const ProcessImage& image, uint64_t address);
// Those that overlap `range`.
std::span<const PageRun> RunsIn(const ProcessImage& image, Range range);

// "always", "madvise" or "never"; empty if unknown.
std::string HugePageMode();

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_PROCESS_IMAGE_H_

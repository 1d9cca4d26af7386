// What the kernel says of one running process. Its parts were read at different
// moments, so they need not agree.

#ifndef HEAPSIFT_CLI_ACCOUNTING_PROCESS_IMAGE_H_
#define HEAPSIFT_CLI_ACCOUNTING_PROCESS_IMAGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "cli/accounting/ranges.h"

namespace heapsift::cli {

// A line of /proc/PID/maps.
struct Area {
  enum Kind : uint8_t {
    kAnonymous,
    kBreak,      // [heap]
    kMainStack,  // [stack]
    kFile,
    kSharedMemory,
  };

  Range range;
  Kind kind = kAnonymous;
  bool accessible = true;
  bool writable = true;
  bool executable = false;
  bool skipped = false;  // It is too large for its pages to be looked at.
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t offset = 0;
  std::string name = {};  // Untrusted.
};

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

struct ProcessImage {
  std::vector<Area> areas;    // By address.
  std::vector<PageRun> runs;  // Likewise.
  // The physical frame of each page of the kFamily runs, in order. Empty
  // without CAP_SYS_ADMIN.
  std::vector<uint64_t> frames;
  uint64_t page_size = 4096;
  // The kernel's own counts.
  uint64_t anonymous_bytes = 0;
  uint64_t file_bytes = 0;  // With shared memory.
  uint64_t running_threads = 1;
  // Null without permission. Its offsets are addresses.
  const ByteSource* memory = nullptr;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_PROCESS_IMAGE_H_

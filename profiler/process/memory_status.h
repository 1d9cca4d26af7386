// What /proc says of this process's memory.

#ifndef HEAPSIFT_PROFILER_PROCESS_MEMORY_STATUS_H_
#define HEAPSIFT_PROFILER_PROCESS_MEMORY_STATUS_H_

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"

namespace heapsift {

// As in v2::Kernel.
struct MemoryStatus {
  uint64_t resident = 0;
  uint64_t held = 0;
  uint64_t peak_resident = 0;
  uint64_t threads = 0;
  uint64_t shared = 0;  // Part of `held`.
};

// All zeroes is its first state. It needs little stack.
class MemoryStatusReader {
 public:
  // `proc` is where that file system is mounted. Returns 0 or an errno value,
  // as ReadLinesBriefly does.
  int Read(std::string_view proc, absl::Span<char> buffer,
           MemoryStatus& status);

 private:
  // Once the main thread has exited, /proc/self shows no memory.
  enum class Source : uint8_t { kMainThread, kOwnThread, kOwnThreadById };

  int ReadFromSource(std::string_view proc, absl::Span<char> buffer,
                     MemoryStatus& status) const;

  Source source_ = Source::kMainThread;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_MEMORY_STATUS_H_

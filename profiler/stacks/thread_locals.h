// Reads the calling thread's copy of another module's thread-local variables.
//
// The module's own functions reach them through __tls_get_addr, which may lock,
// allocate, and resize the thread's vector of such blocks. Inside malloc we may
// even be in the middle of that. So we read the vector ourselves.

#ifndef HEAPSIFT_PROFILER_STACKS_THREAD_LOCALS_H_
#define HEAPSIFT_PROFILER_STACKS_THREAD_LOCALS_H_

#include <link.h>

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "unwind/memory.h"

namespace heapsift {

// One that the module does not export, and that is known by what it points to.
class ThreadLocalPointer {
 public:
  constexpr ThreadLocalPointer() = default;

  // Call once, while `object` stays loaded. False if its variables cannot be
  // found, as for one that dlopen has loaded and that uses TLS descriptors.
  bool LookIn(const link_map* object);

  // The value of one of the module's variables that `is_it` accepts; or 0.
  uint64_t Find(Memory& memory, absl::FunctionRef<bool(uint64_t)> is_it);

 private:
  // Of this thread's block; 0 if it has none yet.
  uint64_t FindBlock(Memory& memory) const;

  uint64_t id_ = 0;  // The block's place in the vector, from 1.
  uint64_t size_ = 0;
  bool is_musl_ = false;
  std::atomic<uint64_t> last_offset_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_STACKS_THREAD_LOCALS_H_

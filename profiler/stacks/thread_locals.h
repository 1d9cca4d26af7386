// Finds the calling thread's copy of another module's thread-local storage.
//
// The module's own code does that through __tls_get_addr, which may allocate
// and resize the thread's vector of such blocks. Inside malloc we may be in the
// middle of just that, so we read the vector ourselves.

#ifndef HEAPSIFT_PROFILER_STACKS_THREAD_LOCALS_H_
#define HEAPSIFT_PROFILER_STACKS_THREAD_LOCALS_H_

#include <link.h>

#include <cstdint>

#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "unwind/memory.h"

namespace heapsift {

class ThreadLocals {
 public:
  constexpr ThreadLocals() = default;
  // `object` must stay loaded during the call.
  explicit ThreadLocals(const link_map* object);

  bool can_be_found() const { return id_ != 0; }

  // Empty if this thread has none yet. It is only a lead: read it with checks.
  AddressRange Find(Memory& memory) const;

  // Whether the module's functions can reach their storage from under `native`
  // without allocating it, and without entering the loader a second time.
  bool AreReady(Memory& memory, absl::Span<const Frame> native) const;

 private:
  uint64_t id_ = 0;  // Its place in the vector, from 1.
  uint64_t size_ = 0;
  bool is_musl_ = false;
  // Of __tls_get_addr; none if the module has no need of that.
  ModuleId loader_ = kNoModule;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_STACKS_THREAD_LOCALS_H_

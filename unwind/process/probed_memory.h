#ifndef HEAPSIFT_UNWIND_PROCESS_PROBED_MEMORY_H_
#define HEAPSIFT_UNWIND_PROCESS_PROBED_MEMORY_H_

#include <cstddef>
#include <cstdint>

#include "unwind/memory.h"

namespace heapsift {

// Asks the kernel whether every page of `range` can be read: one system call a
// page. Another thread can still unmap a page right after the answer.
bool IsReadable(AddressRange range);

// Reads `trusted` freely, and anything else after probing it.
class ProbedMemory final : public Memory {
 public:
  explicit ProbedMemory(AddressRange trusted = {})
      : Memory(trusted), trusted_(trusted) {}

 private:
  bool MoveWindow(uint64_t address, size_t size) override;

  AddressRange trusted_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_PROBED_MEMORY_H_

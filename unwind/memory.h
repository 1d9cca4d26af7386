#ifndef HEAPSIFT_UNWIND_MEMORY_H_
#define HEAPSIFT_UNWIND_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/base/attributes.h"

namespace heapsift {

struct AddressRange {
  bool Contains(uint64_t address, uint64_t size = 1) const {
    return address >= begin && address <= end && size <= end - address;
  }

  uint64_t begin = 0;
  uint64_t end = 0;
};

// Reads a word that is known to be mapped. Stacks hold sanitizers' red zones.
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS
ABSL_ATTRIBUTE_NO_SANITIZE_THREAD inline uint64_t LoadWord(uint64_t address) {
  using UnalignedWord [[gnu::aligned(1), gnu::may_alias]] = uint64_t;
  return *reinterpret_cast<const volatile UnalignedWord*>(address);
}

// The unwinder's only way to untrusted memory. Reads inside the current window
// cost a comparison; a subclass decides where else a window may be opened.
class Memory {
 public:
  bool CanRead(uint64_t address, size_t size) {
    return window_.Contains(address, size) ||
           (address + size > address && MoveWindow(address, size));
  }

  template <typename T>
  bool Read(uint64_t address, T& out) {
    if (address == 0 || !CanRead(address, sizeof out)) return false;
    memcpy(&out, reinterpret_cast<const void*>(address), sizeof out);
    return true;
  }

  bool ReadWord(uint64_t address, uint64_t& out) {
    if (!CanRead(address, sizeof out)) return false;
    out = LoadWord(address);
    return true;
  }

  const AddressRange& window() const { return window_; }

 protected:
  explicit Memory(AddressRange window = {}) : window_(window) {}
  ~Memory() = default;

  // Makes the window cover the given bytes, if they are readable.
  virtual bool MoveWindow(uint64_t /*address*/, size_t /*size*/) {
    return false;
  }

  AddressRange window_;
};

// Exactly one range.
class BoundedMemory final : public Memory {
 public:
  explicit BoundedMemory(AddressRange range) : Memory(range) {}
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_MEMORY_H_

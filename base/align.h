#ifndef HEAPSIFT_BASE_ALIGN_H_
#define HEAPSIFT_BASE_ALIGN_H_

#include <cstdint>

namespace heapsift {

// Both take a power of two.
constexpr uint64_t RoundDown(uint64_t value, uint64_t alignment) {
  return value & ~(alignment - 1);
}
constexpr uint64_t RoundUp(uint64_t value, uint64_t alignment) {
  return RoundDown(value + alignment - 1, alignment);
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_ALIGN_H_

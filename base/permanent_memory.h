// Small records that live as long as the process. Lock-free, so it is safe in
// signal handlers and across fork.

#ifndef HEAPSIFT_BASE_PERMANENT_MEMORY_H_
#define HEAPSIFT_BASE_PERMANENT_MEMORY_H_

#include <cstddef>
#include <string_view>

namespace heapsift {

// Returns zeroed memory aligned to a cache line, or null.
void* AllocatePermanent(size_t size);

// A NUL-terminated copy. Its data() is null if there is no memory.
std::string_view CopyPermanent(std::string_view text);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_PERMANENT_MEMORY_H_

#ifndef HEAPSIFT_PROFILER_TABLES_HANDLE_H_
#define HEAPSIFT_PROFILER_TABLES_HANDLE_H_

#include <cstdint>

namespace heapsift {

// Names a site or a sample slot, with room in the word for a tag. 0 is none.
using Handle = uint64_t;
inline constexpr int kHandleBits = 40;
inline constexpr uint64_t kHandleMask = (uint64_t{1} << kHandleBits) - 1;

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HANDLE_H_

#include "profiler/process/busy.h"

#include <algorithm>

namespace heapsift {

bool BusyScope::TurnsCallAway() {
  // It doubles each time, in case the scope was real and we let a recursion in.
  static constinit thread_local int32_t patience = 8;
  constexpr int32_t kMostPatience = 1 << 12;
  if (Encloses(innermost_,
               reinterpret_cast<uintptr_t>(__builtin_frame_address(0)))) {
    if (++calls_turned_away_ <= patience) return true;
    lost_calls_ += patience;
    patience = std::min(2 * patience, kMostPatience);
  }
  innermost_ = 0;
  return false;
}

}  // namespace heapsift

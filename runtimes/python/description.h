#ifndef HEAPSIFT_RUNTIMES_PYTHON_DESCRIPTION_H_
#define HEAPSIFT_RUNTIMES_PYTHON_DESCRIPTION_H_

#include <string_view>

#include "runtimes/description.h"

namespace heapsift {

constexpr std::string_view PythonTrouble(RuntimeState state) {
  switch (state) {
    case RuntimeState::kOff:
      return "its frames and small objects are left out, by HEAPSIFT_PYTHON or "
             "HEAPPROFILE";
    case RuntimeState::kUnknownBuild:
      return "this build is not one that heapsift can read (3.9 to 3.15), so "
             "stacks are native and small objects are unseen";
    case RuntimeState::kFreeThreaded:
      return "a free-threaded build cannot be read, so stacks are native and "
             "objects are unseen";
    case RuntimeState::kFramesOnly:
      return "its small objects are left out, by HEAPSIFT_PYTHON=frames or "
             "PYTHONMALLOCSTATS";
    case RuntimeState::kDisplaced:
      return "another allocator has displaced heapsift's hook, so small "
             "objects are unseen since";
    case RuntimeState::kOwnAllocator:
      return "it has an allocator that heapsift does not know, so small "
             "objects are unseen";
    default:
      return "";
  }
}

inline constexpr RuntimeDescription kPythonDescription = {
    .key = "python",
    .title = "Python",
    .variable = "HEAPSIFT_PYTHON",
    .trouble = PythonTrouble,
    .unread_stacks = "stacks cut at a bad frame"};

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_PYTHON_DESCRIPTION_H_

// What the library and the command both know of a runtime whose scripts' frames
// are read. Each runtime's folder has one such description.

#ifndef HEAPSIFT_RUNTIMES_DESCRIPTION_H_
#define HEAPSIFT_RUNTIMES_DESCRIPTION_H_

#include <cstdint>
#include <string_view>

namespace heapsift {

// How much of a runtime the user wants followed.
enum class RuntimeScope : uint8_t { kAll, kFrames, kOff };

// How much of it is followed. Stored in ledgers and profiles: append only.
enum class RuntimeState : uint8_t {
  kAbsent,
  kOff,  // By its variable.
  kUnknownBuild,
  kFreeThreaded,
  // In the rest, its frames are read.
  kFramesOnly,    // By its variable.
  kOverMalloc,    // We see it allocate by malloc and mmap, and need no hook.
  kHooked,        // The blocks of its own allocator are sampled.
  kDisplaced,     // They were, until another allocator took our hook's place.
  kOwnAllocator,  // They never were, since it had one that we do not know.
};

constexpr bool AreFramesRead(RuntimeState state) {
  return state >= RuntimeState::kFramesOnly;
}

// A byte each for the major and the minor version, from the top.
constexpr uint64_t RuntimeVersion(uint64_t major, uint64_t minor) {
  return major << 24 | minor << 16;
}

struct RuntimeDescription {
  const char* key;  // Stored in profiles: never change one.
  std::string_view title;
  std::string_view variable;  // It takes a RuntimeScope.
  // What is amiss with its frames or objects; empty if nothing is.
  std::string_view (*trouble)(RuntimeState state);
  // What its count of unread stacks means.
  std::string_view unread_stacks;
};

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_DESCRIPTION_H_

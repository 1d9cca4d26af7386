// What the library does for one runtime, inside the host. All but `catch_up`
// may be called inside malloc or mmap.

#ifndef HEAPSIFT_RUNTIMES_DRIVER_H_
#define HEAPSIFT_RUNTIMES_DRIVER_H_

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "profiler/stacks/script_stack.h"
#include "runtimes/description.h"

namespace heapsift {

struct RuntimeBuild {
  uint64_t version = 0;  // As RuntimeVersion gives it; 0 if unknown.
  // kOverMalloc if its frames can be read, and otherwise the reason why not.
  RuntimeState state = RuntimeState::kUnknownBuild;
};

struct RuntimeDriver {
  // To detect it: a function that only its interpreter exports. An interpreter
  // that dlopen brings is looked for in whatever maps memory of a telling size.
  std::string_view symbol;
  bool (*is_telling_size)(size_t size);
  // Called once, before the rest, for the first object that has the symbol.
  RuntimeBuild (*examine)(const link_map* interpreter);

  ScriptReader* read_frames;

  // For one whose own allocator is hooked. The first hears of each private,
  // anonymous mapping that the interpreter has made, and says whether the
  // blocks in that are sampled. The second is for an interpreter that ran
  // before we were attached.
  bool (*note_mapping)(const link_map* interpreter, size_t size) = nullptr;
  void (*catch_up)(const link_map* interpreter) = nullptr;
};

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_DRIVER_H_

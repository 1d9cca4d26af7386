// What a site's stack and sizes say of it, in a process that runs Ruby.

#ifndef HEAPSIFT_CLI_ANALYSIS_RUBY_H_
#define HEAPSIFT_CLI_ANALYSIS_RUBY_H_

#include <cstdint>

#include "cli/model/query.h"

namespace heapsift::cli {

// Memory whose stack is not the whole story.
enum class RubyMemory : uint8_t {
  kNone,
  kPages,  // They hold its objects, and are written at once.
  // It takes these as it starts, far ahead of their use: tables, the stacks of
  // the first fibers and, before 3.3, a transient heap.
  kReserve,
  // Small contents start in that heap. A postponed job moves the survivors to
  // malloc, in the middle of whichever line is running.
  kEvacuated,
  kUnread,  // Blocks that were allocated where its frames could not be read.
};

RubyMemory RubyMemoryOf(const Stacks& stacks, const Row& row);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_RUBY_H_

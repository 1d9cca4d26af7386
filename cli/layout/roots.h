// The memory from which a program can reach its blocks.
//
// To miss a root would make a held block look lost. So everything counts that
// the process has written, except what is known not to: the profiler's memory,
// the allocator's, and the blocks themselves.

#ifndef HEAPSIFT_CLI_LAYOUT_ROOTS_H_
#define HEAPSIFT_CLI_LAYOUT_ROOTS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/layout/accountant.h"
#include "cli/layout/loaded_modules.h"
#include "cli/system/kernel_roots.h"

namespace heapsift::cli {

struct Root {
  enum Kind : uint8_t {
    kStatics,
    kStack,
    // Past the top of a running thread's stack. What is in a register has
    // mostly been saved there by some call that has returned.
    kDeadStack,
    kEndedStack,   // Of a thread that is gone, kept for reuse.
    kThreadLocal,  // The main thread's. The others' lie on their stacks.
    kMapping,
    kUncertain,  // It may be the allocator's or the profiler's.
  };

  Kind kind = kMapping;
  Range range;
  uint32_t module = 0;    // Of statics: a position among the modules.
  bool is_main = false;   // Of a stack.
  std::string name = {};  // Of a thread or a file. Untrusted.
};

// None overlap. They may still hold memory in which a finder finds blocks.
// `allocator_is_mapped` says that a finder knows all of the allocator's memory,
// so that the rest of what seemed to be the allocator's is not.
std::vector<Root> FindRoots(const ProcessImage& image, const Owners& owners,
                            std::span<const LoadedModule> modules,
                            std::span<const ThreadState> threads,
                            bool allocator_is_mapped);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_ROOTS_H_

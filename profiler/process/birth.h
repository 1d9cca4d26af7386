// Tells this process from the one that it was forked from.

#ifndef HEAPSIFT_PROFILER_PROCESS_BIRTH_H_
#define HEAPSIFT_PROFILER_PROCESS_BIRTH_H_

#include <cstdint>

#include "profiler/process/wiped_on_fork.h"

namespace heapsift {

struct Birth {
  int pid = 0;
  // When the process was first seen, since 1970. It differs from the parent's.
  int64_t nanos = 0;
};

// A child of vfork shares its parent's memory, and so its birth.
Birth OwnBirth();
// The nearest ancestor that had one; zeroes if there was none.
Birth ParentsBirth();

// True in a child of vfork, and in any child whose state was not wiped. It
// takes a system call.
bool StateIsParents();
// Both are false where a filter forbids that call.
bool StateIsOwn();
// StateIsParents where the kernel does not wipe, and otherwise false at no
// cost. Such a child cannot tell whether it shares its parent's memory, so it
// must leave the profiler's state alone.
inline bool IsUnwipedChild() {
  return !KernelWipesOnFork() && StateIsParents();
}

// For the fork handler in the child.
void NoteBirthAfterFork();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_BIRTH_H_

// Guarded samples: blocks that live between inaccessible pages, so that
// misusing one is caught, and explained.

#ifndef HEAPSIFT_PROFILER_GUARDS_GUARDS_H_
#define HEAPSIFT_PROFILER_GUARDS_GUARDS_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "profiler/guards/guard_pool.h"
#include "profiler/sampling/sampler.h"

namespace heapsift {

extern constinit GuardPool guard_pool [[gnu::visibility("hidden")]];

[[gnu::always_inline]] inline bool IsGuarded(const void* block) {
  return guard_pool.Contains(block);
}

// Reserves the pool and installs the fault handler; or says why it cannot.
bool StartGuards();

// Whether to guard this allocation. Call it right after `sampler` has decided,
// with what it had found to have elapsed.
bool PickGuard(uint64_t elapsed, size_t size, Sampler& sampler);
// For a new child, which must not repeat its parent's picks.
void ForgetGuardDraw();

// Returns zeroed memory, or null if the block must be an ordinary one.
void* AllocateGuarded(size_t size, size_t alignment);

// These take any pointer for which IsGuarded holds. On misuse they report it
// and abort. The second is for realloc, which frees the block next.
void FreeGuarded(void* block);
size_t GuardedSizeBeforeFree(const void* block);
size_t GuardedSize(const void* block);

// Runs a call that reads or sets the action of SIGSEGV or SIGBUS with our
// handler out of its sight.
void LetHostSetAction(int signal, absl::FunctionRef<void()> call);

// Looks for writes around the blocks that were never freed.
void CheckGuardsAtExit();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_GUARDS_GUARDS_H_

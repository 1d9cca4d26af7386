// Allocates on unusual stacks.

#include <climits>

#include "tests/unwinders/fiber.h"
#include "tests/unwinders/handwritten_frames.h"
#include "tests/unwinders/thread.h"

namespace heapsift::subject {

SITE void Leaf() { Churn(100); }
SITE void Work() { Leaf(); }
SITE void FiberWork() { Leaf(); }

// What was a fiber's stack becomes a hole, with a smaller stack under it.
void ShrinkFiberStack(char* stack) {
  constexpr size_t kHalf = kStackBytes / 2;
  // Often enough to outlast any pause between attempts to learn a stack.
  for (int i = 0; i < 300; ++i) RunOnFiber(FiberWork, stack);
  // Unlike munmap, this keeps other mappings out of the hole.
  REQUIRE(mmap(stack + kHalf, kHalf, PROT_NONE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  MisleadOnFiber(BaitAsFrameAddress, stack, kHalf);
}

template <typename Configure>
void RunOnConfiguredThread(void (*work)(), Configure configure) {
  pthread_attr_t attributes;
  REQUIRE(pthread_attr_init(&attributes) == 0 && configure(&attributes) == 0);
  RunOnThread(work, &attributes);
  pthread_attr_destroy(&attributes);
}

void RunOnThreadWithStack(void (*work)(), char* stack) {
  RunOnConfiguredThread(work, [stack](pthread_attr_t* attributes) {
    return pthread_attr_setstack(attributes, stack, kStackBytes);
  });
}

void FiberUnderThreadStack() {
  static char* const memory = MapMemory(2 * kStackBytes);
  RunOnThreadWithStack(
      [] {
        Work();
        ShrinkFiberStack(memory);
      },
      memory + kStackBytes);
}

void WorkAndMislead() {
  Work();
  std::free(BaitAsFrameAddress(current_bait));
}

void OwnStack() {
  char* stack = MapMemory(kStackBytes);
  current_bait = stack + kStackBytes + 128;
  RunOnThreadWithStack(WorkAndMislead, stack);
}

void NoGuardPage() {
  current_bait = MapMemory(kPageBytes) + kPageBytes;
  RunOnConfiguredThread(WorkAndMislead, [](pthread_attr_t* attributes) {
    return pthread_attr_setguardsize(attributes, 0);
  });
}

void SmallStacks() {
  RunOnConfiguredThread(Work, [](pthread_attr_t* attributes) {
    return pthread_attr_setstacksize(attributes, PTHREAD_STACK_MIN);
  });
  // Lazy binding would overflow the fiber; the thread has done it already.
  char* memory = MapMemory(2 * kPageBytes);
  Protect(memory, kPageBytes, PROT_NONE);
  RunOnFiber(FiberWork, memory + kPageBytes, 4096);
}

pthread_key_t key;

// Sets the key again, to run in glibc's last round of destructors as well.
SITE void KeyDestructor(void* value) {
  Churn(100);
  pthread_setspecific(key, value);
}

SITE void LocalDestructor() { Churn(100); }
SITE void ThreadLocalDestructor() { Churn(100); }

template <void (*kFunction)()>
struct OnDestruction {
  ~OnDestruction() { kFunction(); }
};

void ExitThread() {
  thread_local OnDestruction<ThreadLocalDestructor> in_thread;
  const OnDestruction<LocalDestructor> in_frame;
  pthread_setspecific(key, &in_thread);
  pthread_exit(nullptr);
}

// Later threads get the first one's stack from glibc's cache.
void ExitThreads() {
  REQUIRE(pthread_key_create(&key, KeyDestructor) == 0);
  for (int i = 0; i < 10; ++i) RunOnThread(ExitThread);
}

// The first round fills the caches. The calls to access() show in a trace.
SITE void MarkedRounds() {
  for (int round = 0; round < Opaque(2); ++round) {
    Opaque(access("round begins", F_OK));
    for (int i = 0; i < Opaque(500); ++i) Leaf();
    Opaque(access("round ends", F_OK));
  }
}

SITE void Descend(int depth) {
  char padding[256];
  Opaque(&padding[0]);
  if (depth == 0) {
    MarkedRounds();
  } else {
    Descend(depth - 1);
  }
}

void DeepRounds() {
  Leaf();
  Descend(3000);
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(
      argc, argv,
      {{"reused_fiber", [] { ShrinkFiberStack(MapMemory(kStackBytes)); }},
       {"fiber_under_thread", FiberUnderThreadStack},
       {"own_stack", OwnStack},
       {"no_guard_page", NoGuardPage},
       {"small_stacks", SmallStacks},
       {"thread_exit", ExitThreads},
       {"rounds", MarkedRounds},
       {"rounds_on_thread", [] { RunOnThread(MarkedRounds); }},
       {"rounds_on_own_stack",
        [] { RunOnThreadWithStack(MarkedRounds, MapMemory(kStackBytes)); }},
       {"rounds_on_fiber", [] { RunOnFiber(MarkedRounds); }},
       {"deep_rounds", DeepRounds},
       {"deep_rounds_on_thread", [] { RunOnThread(DeepRounds); }}});
}

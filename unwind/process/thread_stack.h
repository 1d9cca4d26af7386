// What is known of the calling thread's own stack. Reads inside that range need
// no system call; everything else (fibers, signal stacks) is probed afresh on
// each walk, because it may be unmapped at any time.

#ifndef HEAPSIFT_UNWIND_PROCESS_THREAD_STACK_H_
#define HEAPSIFT_UNWIND_PROCESS_THREAD_STACK_H_

#include <cstdint>

#include "base/system.h"
#include "unwind/memory.h"

namespace heapsift {

class ThreadStack {
 public:
  static ThreadStack& Current() { return current_; }

  // Mapped for as long as this thread lives.
  AddressRange trusted() const { return trusted_; }

  // Whether to spend a full walk on extending trusted() down to `sp`. Failures
  // back off, so that a thread that lives on fibers seldom pays for one.
  bool ShouldTryToLearn(uint64_t sp) {
    return !trusted_.Contains(sp) && AttemptIsDue(sp);
  }

  // `stretch` spans the stack pointers of a walk to an outermost frame. It is
  // trusted if that frame is this thread's first, and all of it is readable.
  void Learn(AddressRange stretch);

  // Takes the place of a walk where memory cannot be probed, and says if it
  // did.
  bool LearnWithoutProbes(uint64_t sp);

 private:
  void Trust(AddressRange range);
  bool AttemptIsDue(uint64_t sp);

  static constinit thread_local ThreadStack current_;

  AddressRange trusted_;
  uint16_t attempts_to_skip_ = 0;
  uint16_t backoff_ = 0;
};

inline constinit thread_local ThreadStack ThreadStack::current_;

// Where the stack pointer is in the main thread's first frame.
inline AddressRange ProcessEntryRange() {
  // _start aligns the stack and pushes two words.
  const uintptr_t initial = InitialStackPointer();
  return {initial - 24, initial + 16};
}

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_THREAD_STACK_H_

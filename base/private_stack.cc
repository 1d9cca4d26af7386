#include "base/private_stack.h"

#include <csignal>

#include "base/scratch.h"
#include "base/system.h"

namespace heapsift {

bool RunOnPrivateStack(absl::FunctionRef<void()> work) {
  constexpr size_t kStackSize = 64 << 10;
  // Blocking one of these would turn it into a kill.
  constexpr uint64_t kSynchronous = SignalBit(SIGSEGV) | SignalBit(SIGBUS) |
                                    SignalBit(SIGILL) | SignalBit(SIGFPE) |
                                    SignalBit(SIGTRAP) | SignalBit(SIGSYS);
  const ScopedSignalBlock block(~kSynchronous);
  const ScopedDefaultFloatingPoint floating_point;
  auto* stack = static_cast<char*>(AllocateScratch(kStackSize));
  if (stack == nullptr) return false;
  HeapsiftCallOnStack(
      &work,
      [](void* function) {
        (*static_cast<absl::FunctionRef<void()>*>(function))();
      },
      stack + kStackSize);
  FreeScratch(stack, kStackSize);
  return true;
}

}  // namespace heapsift

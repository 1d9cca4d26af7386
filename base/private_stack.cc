#include "base/private_stack.h"

#include "base/scratch.h"
#include "base/system.h"

namespace heapsift {

bool RunOnPrivateStack(absl::FunctionRef<void()> work) {
  constexpr size_t kStackSize = 96 << 10;
  const ScopedSignalBlock block(~kSynchronousSignals);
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

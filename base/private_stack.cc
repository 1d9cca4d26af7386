#include "base/private_stack.h"

#include "base/arch.h"
#include "base/scratch.h"
#include "base/system.h"

namespace heapsift {

bool RunOnPrivateStack(absl::FunctionRef<void()> work) {
  constexpr size_t kStackSize = 96 << 10;
  const ScopedSignalBlock block(~kSynchronousSignals);
  const ScopedDefaultFloatingPoint floating_point;
  auto* stack = static_cast<char*>(AllocateScratch(kStackSize));
  if (stack == nullptr) return false;
  // Or memcheck takes the switch for a large frame, and reports false errors.
  constexpr uint64_t kRegisterStack = 0x1501;
  constexpr uint64_t kForgetStack = 0x1502;
  const auto low = reinterpret_cast<uint64_t>(stack);
  const uint64_t id = AskValgrind(kRegisterStack, low, low + kStackSize);
  HeapsiftCallOnStack(
      &work,
      [](void* function) {
        (*static_cast<absl::FunctionRef<void()>*>(function))();
      },
      stack + kStackSize);
  AskValgrind(kForgetStack, id);
  FreeScratch(stack, kStackSize);
  return true;
}

}  // namespace heapsift

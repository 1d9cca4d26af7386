#include "base/private_stack.h"

#include <atomic>

#include "base/arch.h"
#include "base/scratch.h"
#include "base/sparse.h"
#include "base/system.h"

namespace heapsift {
namespace {

constexpr size_t kStackSize = 96 << 10;

// To map one takes longer than most work does, and to unmap it interrupts the
// host's other threads. In the child of a fork it may stay taken for good.
HEAPSIFT_SPARSE alignas(kPageSize) constinit char kept_stack[kStackSize] = {};
constinit std::atomic<bool> kept_stack_is_taken = false;

}  // namespace

bool RunOnPrivateStack(absl::FunctionRef<void()> work) {
  const ScopedSignalBlock block(~kSynchronousSignals);
  const ScopedDefaultFloatingPoint floating_point;
  auto* stack = kept_stack_is_taken.exchange(true)
                    ? static_cast<char*>(AllocateScratch(kStackSize))
                    : kept_stack;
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
  if (stack == kept_stack) {
    kept_stack_is_taken.store(false);
  } else {
    FreeScratch(stack, kStackSize);
  }
  return true;
}

}  // namespace heapsift

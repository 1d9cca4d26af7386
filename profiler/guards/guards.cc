#include "profiler/guards/guards.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/hash.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/sparse.h"
#include "base/system.h"
#include "profiler/guards/guard_picker.h"
#include "profiler/guards/guard_report.h"
#include "profiler/process/birth.h"
#include "profiler/process/busy.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "unwind/faults/fault_guard.h"
#include "unwind/faults/fault_handler.h"
#include "unwind/process/modules.h"
#include "unwind/process/probed_memory.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit thread_local GuardPicker thread_picker;
// Orders the host's changes to the action of a fault signal.
constinit WipedOnFork<Lock> action_lock;

// The caller's stack, for as long as this lives.
class CallerStack {
 public:
  const StackTrace& trace() const { return trace_; }

 private:
  BusyScope busy_;
  Workspace::Lease workspace_{ProfilerOptions().max_depth};
  StackTrace trace_ = CaptureForReport(workspace_.get());
};

// The stack's modules keep their ids for as long as a report may name them.
void Remember(const StackTrace& stack, Witness& witness) {
  ReleaseModules(witness.stack().frames);
  witness.Set(ThreadId(), stack);
  HoldModules(witness.stack().frames);
}

// Only one end of a block can touch a guard page. A stack's first block has it
// after, since overflows are far more common; then the stack's blocks take
// turns.
bool PlaceAtStart(const StackTrace& stack) {
  const GuardSide side = ProfilerOptions().guard_side;
  if (side != GuardSide::kBoth) return side == GuardSide::kStart;
  constexpr size_t kWords = 1024;
  HEAPSIFT_SPARSE static constinit std::atomic<uint64_t> turns[kWords] = {};
  const uint64_t hash = HashWords(stack.frames, 0);
  const uint64_t bit = uint64_t{1} << hash % 64;
  return (turns[hash / 64 % kWords].fetch_xor(bit, std::memory_order_relaxed) &
          bit) != 0;
}

[[noreturn]] void Fail(MemoryError error, uintptr_t address,
                       const GuardedBlock* block, std::string_view action) {
  {
    const CallerStack caller;
    ReportMemoryError(error, address, block, action, caller.trace());
  }
  // As glibc's malloc would.
  abort();
}

// The block's state, once no other thread is in the middle of changing it. The
// wait is bounded, since after a fork that thread is gone.
GuardedBlock::State SettledState(GuardedBlock& block) {
  for (int i = 0; i < 1000; ++i) {
    const GuardedBlock::State state = block.state.load();
    if (state != GuardedBlock::kBeingChecked &&
        state != GuardedBlock::kBeingFreed) {
      return state;
    }
    const timespec millisecond = {0, kNanosPerSecond / 1000};
    Syscall(SYS_nanosleep, &millisecond, nullptr);
  }
  // The check will never end, and says nothing against the block.
  GuardedBlock::State state = GuardedBlock::kBeingChecked;
  return block.state.compare_exchange_strong(state, GuardedBlock::kLive)
             ? GuardedBlock::kLive
             : state;
}

GuardedBlock& BlockToFree(const void* pointer) {
  const auto address = UntaggedAddress(pointer);
  GuardedBlock* block = guard_pool.Nearest(address);
  if (block == nullptr || block->address != address) {
    Fail(MemoryError::kInvalidFree, address, block, "passed to free");
  }
  if (SettledState(*block) != GuardedBlock::kLive) {
    Fail(MemoryError::kDoubleFree, address, block, "freed again");
  }
  return *block;
}

std::string_view DescribeAccess(const ucontext_t& context) {
  const std::optional<bool> wrote = FaultWasWrite(context);
  if (!wrote) return "accessed";
  return *wrote ? "written" : "read";
}

bool ClaimFault(int signal, const siginfo_t& info, ucontext_t& context) {
  // Under the guard, the fault is an unwinding library's.
  if (signal != SIGSEGV || !IsFault(info) || !IsGuarded(info.si_addr) ||
      IsUnderFaultGuard()) {
    return false;
  }
  const auto address = UntaggedAddress(info.si_addr);
  GuardedBlock* block = guard_pool.Nearest(address);
  // The pages of a live block fault only if the host has protected them.
  if (block == nullptr || (SettledState(*block) == GuardedBlock::kLive &&
                           GuardPool::Pages(*block).Contains(address))) {
    return false;
  }
  const BusyScope busy;
  const Workspace::Lease workspace(ProfilerOptions().max_depth);
  ReportMemoryError(ClassifyAccess(*block, address), address, block,
                    DescribeAccess(context),
                    CaptureInterrupted(context, workspace.get()));
  // Not handled: the host's crash handler runs, or the process dumps core.
  return false;
}

}  // namespace

constinit GuardPool guard_pool;

bool StartGuards() {
  // Reproducing a bug wants many slots, and production few.
  constexpr uint64_t kProductionRate = 1000;
  constexpr size_t kFewestSlots = 16;
  for (size_t slots = ProfilerOptions().guard_every < kProductionRate ? 4096
                                                                      : 512;
       slots >= kFewestSlots; slots /= 2) {
    if (guard_pool.Initialize(slots)) {
      AddFaultClaimer(ClaimFault);
      return true;
    }
  }
  Log("guards are off: there is no address space for their pool");
  return false;
}

bool PickGuard(uint64_t elapsed, size_t size, Sampler& sampler) {
  if (guard_pool.blocks().empty()) return false;
  const bool picked = thread_picker.Pick(
      elapsed, size, ProfilerOptions().guard_every, sampler.random());
  sampler.ExpireWithin(thread_picker.bytes_until_pick());
  return picked;
}

void ForgetGuardDraw() { thread_picker = {}; }

void* AllocateGuarded(size_t size, size_t alignment) {
  alignment = std::max(alignment, alignof(std::max_align_t));
  if (!guard_pool.HasRoomFor(size, alignment)) return nullptr;
  const CallerStack caller;
  GuardedBlock* block =
      guard_pool.Allocate(size, alignment, PlaceAtStart(caller.trace()));
  if (block == nullptr) return nullptr;
  Remember(caller.trace(), block->allocation);
  block->state.store(GuardedBlock::kLive);
  return reinterpret_cast<void*>(block->address);
}

void FreeGuarded(void* pointer) {
  GuardedBlock* block = nullptr;
  // Of two threads that free at once, the loser goes round and is reported.
  for (auto live = GuardedBlock::kUnused; live != GuardedBlock::kLive;) {
    block = &BlockToFree(pointer);
    live = GuardedBlock::kLive;
    block->state.compare_exchange_strong(live, GuardedBlock::kBeingChecked);
  }
  if (const std::optional<uintptr_t> damage = GuardPool::FindDamage(*block)) {
    Fail(ClassifyAccess(*block, *damage), *damage, block,
         "written earlier, and found when the block was freed");
  }
  block->state.store(GuardedBlock::kBeingFreed);
  Remember(CallerStack().trace(), block->release);
  block->state.store(GuardedBlock::kFreed);
  guard_pool.Release(*block);
}

size_t GuardedSizeBeforeFree(const void* block) {
  return BlockToFree(block).size;
}

// Exactly what was asked for, so that every byte past it is an overflow.
size_t GuardedSize(const void* pointer) {
  const auto address = UntaggedAddress(pointer);
  GuardedBlock* block = guard_pool.Nearest(address);
  if (block == nullptr || block->address != address) return 0;
  if (SettledState(*block) != GuardedBlock::kLive) {
    Fail(MemoryError::kUseAfterFree, address, block, "asked for its size");
  }
  return block->size;
}

void LetHostSetAction(int signal, absl::FunctionRef<void()> call) {
  if (action_lock->HeldByThisThread()) return call();
  // A child of vfork has signal actions of its own, but its parent's memory.
  if (StateIsParents()) {
    StepAside(signal);
    return call();
  }
  const ScopedSignalBlock block(~kSynchronousSignals);
  const LockHolder holder(*action_lock);
  StepAside(signal);
  call();
  StepInFront(signal);
}

void CheckGuardsAtExit() {
  for (GuardedBlock& block : guard_pool.blocks()) {
    // Other threads may still be freeing.
    GuardedBlock::State live = GuardedBlock::kLive;
    if (block.state.load() != live || !block.state.compare_exchange_strong(
                                          live, GuardedBlock::kBeingChecked)) {
      continue;
    }
    const std::optional<uintptr_t> damage = IsReadable(GuardPool::Pages(block))
                                                ? GuardPool::FindDamage(block)
                                                : std::nullopt;
    if (damage) {
      Fail(ClassifyAccess(block, *damage), *damage, &block,
           "written earlier, and found at exit");
    }
    block.state.store(GuardedBlock::kLive);
  }
}

}  // namespace heapsift

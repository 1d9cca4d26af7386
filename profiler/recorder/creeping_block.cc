#include "profiler/recorder/creeping_block.h"

#include <algorithm>
#include <optional>

#include "base/align.h"
#include "base/hash.h"
#include "base/system.h"
#include "profiler/process/birth.h"
#include "profiler/process/busy.h"
#include "profiler/process/options.h"

namespace heapsift {

// The middle of its cell. The offset must not depend on the sizes so far, or
// the rounding would lag behind a block that grows.
size_t CreepingBlock::Rounded(const void* block, size_t size) {
  const size_t offset = Mix(UntaggedAddress(block) ^ OwnBirth().nanos) % kGrid;
  return RoundDown(size + offset, kGrid) - offset + kGrid / 2;
}

const v2::SampleSlot* CreepingBlock::LookUp(const void* block, size_t size) {
  constexpr uint32_t kStepsThatShowCreeping = 8;
  const Options& options = ProfilerOptions();
  // These must see every call.
  if (options.guard_every != 0 || InspectsEveryCall(options)) return nullptr;
  if (!AllowsRounding(size) || IsUnwipedChild()) return nullptr;
  const std::optional<SampleTable::Seen> seen =
      own_tables.samples().Find(UntaggedAddress(block));
  if (!seen) return nullptr;
  const v2::SampleSlot* slot = seen->place.slot;
  if (seen->weight().objects == Weight::kOne &&
      seen->size == Rounded(block, seen->size)) {
    thread_.state = std::bit_cast<uint64_t>(seen->state);
    return thread_.slot = slot;
  }
  thread_.slot = nullptr;
  if (std::max(size, seen->size) - std::min(size, seen->size) >= kGrid) {
    thread_.small_steps = 0;
    return nullptr;
  }
  return ++thread_.small_steps >= kStepsThatShowCreeping &&
                 !BusyScope::IsActive()
             ? slot
             : nullptr;
}

// A thread records each of its first few calls, and ever fewer after that.
uint32_t CreepingBlock::DrawNextCall() {
  constexpr uint32_t kPicksAtEachOdds = 32;
  constexpr uint32_t kLongestOdds = 512;
  const auto odds = [] { return 1 + thread_.calls_picked / kPicksAtEachOdds; };
  const uint32_t calls = odds();
  if (calls < kLongestOdds) ++thread_.calls_picked;
  // Geometric, so that each call has the same chance, wherever the run ends.
  thread_.calls_to_pass = thread_sampler.random().FailuresBeforeOneIn(odds());
  return calls;
}

// If the block has moved, another thread may have been given its address, and
// have replaced the sample already.
void CreepingBlock::RecordAnew(uintptr_t old_address,
                               SampleTable::State old_state, const void* block,
                               size_t size, uint32_t calls) {
  if (IsUnwipedChild()) return;
  const FirstTick first_tick = own_tables.Supersede(
      old_address, old_state, ClockNanos(CLOCK_MONOTONIC_COARSE));
  const uint64_t objects = calls * Weight::kOne;
  RecordCertainAllocation(block, Rounded(block, size),
                          {objects, objects * size}, first_tick);
}

}  // namespace heapsift

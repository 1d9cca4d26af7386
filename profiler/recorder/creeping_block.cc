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

bool CreepingBlock::LookUp(const void* block, size_t size) {
  constexpr uint32_t kStepsThatShowCreeping = 8;
  const Options& options = ProfilerOptions();
  // These must see every call.
  if (options.guard_every != 0 || InspectsEveryCall(options)) return false;
  if (!AllowsRounding(size) || IsUnwipedChild()) return false;
  const std::optional<SampleTable::Seen> seen =
      own_tables.samples().Find(UntaggedAddress(block));
  if (!seen) return false;
  sample_ = *seen;
  is_rounded_ = sample_.weight().objects == Weight::kOne &&
                sample_.size == Rounded(block, sample_.size);
  if (is_rounded_) {
    thread_.slot = sample_.slot;
    thread_.state = std::bit_cast<uint64_t>(sample_.state);
    return true;
  }
  if (std::max(size, sample_.size) - std::min(size, sample_.size) >= kGrid) {
    thread_.small_steps = 0;
    return false;
  }
  return ++thread_.small_steps >= kStepsThatShowCreeping &&
         !BusyScope::IsActive();
}

// If the block has moved, another thread may have been given its address, and
// have removed the sample already.
void CreepingBlock::RecordAnew(const void* block, size_t size) const {
  if (IsUnwipedChild()) return;
  own_tables.Supersede(sample_, ClockNanos(CLOCK_MONOTONIC_COARSE));
  RecordCertainAllocation(block, Rounded(block, size));
}

// The calls in between are sampled too, for the alloc_* totals alone. A thread
// counts each of its first few, and ever fewer after that.
void CreepingBlock::CountCalls(size_t size) const {
  constexpr uint32_t kLongestGap = 64;
  const uint32_t calls = std::max<uint32_t>(thread_.mean_gap, 1);
  thread_.mean_gap =
      std::min(calls + (++thread_.counts % 256 == 0 ? 1 : 0), kLongestGap);
  // Geometric, so that each call has the same chance, wherever the run ends.
  thread_.calls_until_count =
      thread_sampler.random().FailuresBeforeOneIn(thread_.mean_gap);
  if (IsUnwipedChild()) return;
  const ScopedDefaultFloatingPoint floating_point;
  own_tables.CountRepeatedAllocation(sample_.state.site, calls, size);
}

}  // namespace heapsift

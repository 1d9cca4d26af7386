#ifndef HEAPSIFT_PROFILER_GUARDS_GUARD_POOL_H_
#define HEAPSIFT_PROFILER_GUARDS_GUARD_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/arch.h"
#include "base/stack_trace.h"
#include "unwind/memory.h"

namespace heapsift {

// Who did something to a guarded block.
struct Witness {
  static constexpr size_t kMaxDepth = 48;

  void Set(int thread_id, const StackTrace& trace);
  StackTrace stack() const { return {{frames, depth}, end}; }

  int thread;
  uint8_t depth;
  StackEnd end;
  Frame frames[kMaxDepth];
};

struct GuardedBlock {
  enum State : uint8_t { kUnused, kLive, kBeingChecked, kBeingFreed, kFreed };

  std::atomic<State> state;
  uintptr_t address;
  size_t size;
  Witness allocation;
  Witness release;
};

// A fixed number of slots, each for one block, with inaccessible pages between
// them. Lock-free, so it is safe in signal handlers and across fork.
class GuardPool {
 public:
  static constexpr size_t kLargestBlock = 64 << 10;

  constexpr GuardPool() = default;

  // Reserves address space only. False if there is none.
  bool Initialize(size_t slot_count);

  [[gnu::always_inline]] bool Contains(const void* pointer) const {
    // Heaps mostly lie below the pool, so one comparison is usually enough.
    const auto address = UntaggedAddress(pointer);
    if (address < start_) [[likely]] {
      return false;
    }
    return address < end_;
  }

  // Whether Allocate has a chance, so that a stack is worth capturing.
  bool HasRoomFor(size_t size, size_t alignment) const;

  // Returns a zeroed block against the guard page after it, or with `at_start`
  // the one before. The rest of its pages hold a pattern. The caller makes it
  // kLive. Null if the pool is full or the kernel refuses.
  GuardedBlock* Allocate(size_t size, size_t alignment, bool at_start);

  // Makes the block inaccessible, until every slot freed before it is reused.
  void Release(GuardedBlock& block);

  // The block, live or freed, that is closest to `address`; or null.
  GuardedBlock* Nearest(uintptr_t address) const;

  // The changed byte of the pattern that is nearest to the block, if any.
  static std::optional<uintptr_t> FindDamage(const GuardedBlock& block);
  // The pages that are accessible while the block is live.
  static AddressRange Pages(const GuardedBlock& block);

  absl::Span<GuardedBlock> blocks() const { return {blocks_, slot_count_}; }

 private:
  static_assert(kLargestBlock % kLargestPageSize == 0);
  static size_t Stride() { return kLargestBlock + RealPageSize(); }

  // A quarter of the slots is always in quarantine, or a program that fills the
  // pool would reuse each slot at once.
  size_t most_live() const { return slot_count_ - slot_count_ / 4; }
  std::optional<size_t> TakeSlot();
  void ReturnSlot(size_t slot);

  uintptr_t start_ = 0;
  uintptr_t end_ = 0;
  size_t slot_count_ = 0;
  GuardedBlock* blocks_ = nullptr;
  // A ring of slot numbers plus one, oldest first.
  std::atomic<uint32_t>* free_slots_ = nullptr;
  // Apart from the line that every free reads.
  alignas(64) std::atomic<size_t> taken_ = 0;
  std::atomic<size_t> returned_ = 0;
  std::atomic<size_t> live_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_GUARDS_GUARD_POOL_H_

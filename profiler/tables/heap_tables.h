#ifndef HEAPSIFT_PROFILER_TABLES_HEAP_TABLES_H_
#define HEAPSIFT_PROFILER_TABLES_HEAP_TABLES_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "profiler/records.h"
#include "profiler/sampling/sampling_math.h"
#include "profiler/tables/address_filter.h"
#include "profiler/tables/live_index.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/record_log.h"
#include "profiler/tables/site_table.h"

namespace heapsift {

struct Sample {
  uintptr_t address;
  size_t size;
  Weight weight;
  int64_t monotonic_nanos;
};

// Keeps the live samples and the totals, within a memory cap.
//
// One thread at a time may call the non-const methods. Their stores are ordered
// so that stopping anywhere miscounts at most the one sample in hand: a child
// can use the tables although another thread was in them at the fork, and so
// fork needs no lock.
class HeapTables {
 public:
  constexpr HeapTables() = default;

  // Each byte of a record counts `copies` times against `max_memory`.
  void Initialize(AddressFilter& filter, Ledger& mirror, size_t max_memory,
                  size_t copies, uint64_t seed);

  void Add(const Sample& sample, const HashedStack& stack);

  // Takes `address` out of the index, so that it can be reused, but still
  // counts it as live. Returns 0 if it is not a sample. Follow with one of the
  // next two.
  Ref Detach(uintptr_t address) { return index_.Erase(address, *filter_); }
  void Release(Ref slot);
  void Reattach(uintptr_t address, Ref slot);

  void Remove(uintptr_t address) {
    if (const Ref slot = Detach(address)) Release(slot);
  }

  // Returns a birth time that only samples from now on will reach. Needs no
  // lock.
  uint32_t BeginGeneration(int64_t monotonic_nanos) {
    return first_birth_ = std::max(SampleSlot::Tick(monotonic_nanos),
                                   first_birth_.load()) +
                          1;
  }

  void CountMissedSamples(uint64_t count);

  bool Contains(uintptr_t address) const { return index_.Contains(address); }

  uint64_t live_bytes() const {
    return __atomic_load_n(&log_.header().totals.live_bytes, __ATOMIC_RELAXED) /
           Weight::kOne;
  }

  // The least interval that the cap allows; 0 if it has not been reached.
  uint64_t widened_interval() const {
    return widened_interval_.load(std::memory_order_relaxed);
  }

  SiteTable& sites() { return sites_; }
  const SiteTable& sites() const { return sites_; }
  RecordLog& log() { return log_; }
  const RecordLog& log() const { return log_; }

 private:
  bool ReserveSlot();
  bool AddSampleBlock();
  void PushFreeSlot(Ref slot);
  void ChangeLive(Ref site, Weight removed, Weight added,
                  const Sample* allocation = nullptr);
  void Widen();
  void SetWidenedInterval(uint64_t interval);
  Weight Thin(Weight weight);

  RecordLog log_;
  SiteTable sites_;
  LiveIndex index_;
  AddressFilter* filter_ = nullptr;
  MemoryBudget live_budget_;
  size_t copies_ = 0;
  std::atomic<Ref> free_slot_ = 0;
  // The interval narrows again when fewer samples than this are live.
  size_t narrow_below_ = 0;
  std::atomic<uint32_t> first_birth_ = 0;
  Random random_;
  // Read by unsampled calls, so kept off the lines that samples write.
  alignas(64) std::atomic<uint64_t> widened_interval_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HEAP_TABLES_H_

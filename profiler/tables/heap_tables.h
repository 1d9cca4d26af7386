// The live samples and the totals, within a memory cap.
//
// Every method is lock-free and may be called from any thread or signal
// handler. No step leaves the tables in a state that another thread must wait
// out, so a thread may be suspended, jumped out of or forked away from
// anywhere. That miscounts at most the one sample that it had in hand.

#ifndef HEAPSIFT_PROFILER_TABLES_HEAP_TABLES_H_
#define HEAPSIFT_PROFILER_TABLES_HEAP_TABLES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "base/atomic_words.h"
#include "base/stack_trace.h"
#include "profiler/format/header.h"
#include "profiler/tables/address_filter.h"
#include "profiler/tables/header_fields.h"
#include "profiler/tables/history.h"
#include "profiler/tables/kernel_records.h"
#include "profiler/tables/lifetimes.h"
#include "profiler/tables/name_table.h"
#include "profiler/tables/peak_judge.h"
#include "profiler/tables/records.h"
#include "profiler/tables/region_table.h"
#include "profiler/tables/sample_table.h"
#include "profiler/tables/site_table.h"

namespace heapsift {

// The tick of the first block that realloc has made a block from. It is known
// only if the last of those was a sample.
using FirstTick = std::optional<uint32_t>;

struct Sample {
  uintptr_t address;
  size_t size;
  Weight weight;
  int64_t monotonic_nanos;
  uint32_t labels = 0;
  Weight allocated = weight;  // What it adds to the alloc_* totals.
  FirstTick first_tick = {};
  uintptr_t home = 0;  // As in v2::SampleSlot.
};

class HeapTables {
 public:
  constexpr HeapTables() = default;

  // Call once, before any other thread can use them. Each byte of a record
  // counts `copies` times against `max_memory`.
  void Initialize(AddressFilter& filter, std::atomic<Ledger*>& ledger,
                  size_t max_memory, size_t copies, uint64_t seed);

  struct Added {
    // Its lifetime counts from here, and so leaves out the time that we took.
    // Only the writer needs it, so the ledger does not hear of it.
    void HandOver(int64_t monotonic_nanos) const {
      Store(slot->fine_birth, FineTickAt(monotonic_nanos));
    }

    v2::SampleSlot* slot;  // Null if it got none.
    Lane lane;
  };
  Added Add(const Sample& sample, const StackTrace& stack);
  // Both return whether `address` was a sample. The first is for a block whose
  // end was not seen, and the second asks for that end only if it was one.
  bool Remove(uintptr_t address);
  bool Free(uintptr_t address, absl::FunctionRef<BlockEnd()> end);
  bool Contains(uintptr_t address) const {
    return samples_.Find(address).has_value();
  }

  // Lets `address` be reused, but still counts its sample as live. Returns 0 if
  // it is not a sample; else follow with one of the next two.
  Handle Detach(uintptr_t address, int64_t monotonic_nanos = 0,
                size_t largest = SIZE_MAX);
  FirstTick Release(Handle slot, const BlockEnd& end);
  void Reattach(Handle slot);

  // Removes a sample that a new one is about to replace, unless it is gone.
  FirstTick Supersede(uintptr_t address, SampleTable::State state,
                      int64_t monotonic_nanos);

  // Makes the present heap the peak. For a child, before it has a ledger.
  void RestartPeak();

  // Returns a generation that only samples from now on will reach.
  uint32_t BeginGeneration() { return ++generation_; }
  uint32_t generation() const {
    return generation_.load(std::memory_order_relaxed);
  }

  v2::SampleSlot::Birth BirthAt(int64_t monotonic_nanos) const {
    return {static_cast<uint32_t>(monotonic_nanos / kNanosPerTick),
            generation()};
  }

  // Keeps the stack until the next failure.
  void NoteFailure(size_t size, int64_t monotonic_nanos,
                   const StackTrace& stack);

  uint64_t interval() const {
    return Load(header().settings.interval, std::memory_order_relaxed);
  }
  // The least interval that the cap allows; 0 if it has not been reached.
  uint64_t widened_interval() const {
    return Load(header().settings.widened_interval, std::memory_order_relaxed);
  }
  HeapTotals totals() const;
  uint64_t live_bytes() const { return WholeBytes(records_.Live()); }
  // The part of that which is an estimate.
  uint64_t uncertain_bytes() const;

  HeaderFields fields() { return HeaderFields(records_); }
  History& history() { return history_; }
  KernelRecords& kernel() { return kernel_; }
  NameTable& names() { return names_; }
  const SampleTable& samples() const { return samples_; }
  SiteTable& sites() { return sites_; }
  RegionTable& regions() { return regions_; }
  constexpr Records& records() { return records_; }
  const Records& records() const { return records_; }

 private:
  friend class TablesValidator;

  v2::Header& header() const { return records_.header(); }

  // Returns the serial number of the sample, within its site's lane.
  uint64_t CountAllocation(v2::SiteRecord& site, const Sample& sample,
                           Weight live);
  bool MayBeAbovePeak(v2::Totals& lane, uint64_t live);
  void JudgePeak(Weight last, int64_t monotonic_nanos);
  // `change` may be negative, in two's complement.
  void ChangeLive(v2::SiteRecord& site, Weight change);
  void ChangeTotal(Lane lane, uint64_t change);
  void AddWeight(v2::SiteRecord& site, Weight gain);
  // `end` is null if it was not seen.
  bool TryRemoveInline(SampleTable::Seen seen, const BlockEnd* end);
  bool TryRemove(const SampleTable::Seen& seen, const BlockEnd* end = nullptr);

  // In thinning.cc.
  std::optional<uint8_t> Gamble(Weight weight);
  Handle TakeSlotUnderPressure(v2::SiteRecord& site, Weight weight,
                               uint8_t& doublings);
  Handle ThinUntilASlotIsFree();
  void ThinToPlaceInLedger(v2::SiteRecord& site);
  void Thin(const SampleTable::Seen& seen);
  bool Widen(uint64_t from);
  void Narrow();
  uint64_t NextRandom();

  // The first begins with a long array, and the last ends with one. What every
  // process writes to as it starts lies between them, on few pages.
  SiteTable sites_;
  SampleTable samples_;
  RegionTable regions_;
  NameTable names_;
  History history_;
  KernelRecords kernel_;
  PeakJudge peak_;
  AddressFilter* filter_ = nullptr;
  std::atomic<uint32_t> generation_ = 0;
  std::atomic<Ref> failure_site_ = 0;
  // The interval narrows again when fewer samples than this are live.
  std::atomic<size_t> narrow_below_ = 0;
  std::atomic<uint64_t> random_ = 0;
  // The sum of the lanes' own peaks, which they cannot exceed together.
  uint64_t most_in_lanes_ = 0;
  Records records_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HEAP_TABLES_H_

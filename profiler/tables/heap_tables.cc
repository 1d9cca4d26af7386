#include "profiler/tables/heap_tables.h"

#include <algorithm>
#include <cstddef>

#include "base/options.h"

namespace heapsift {
namespace {

uint64_t Replace(uint64_t total, uint64_t removed, uint64_t added) {
  return total - std::min(total, removed) + added;
}

double ToDouble(uint64_t fixed_point) {
  return static_cast<double>(static_cast<int64_t>(fixed_point)) / Weight::kOne;
}

}  // namespace

void HeapTables::Initialize(AddressFilter& filter, Ledger& mirror,
                            size_t max_memory, size_t copies, uint64_t seed) {
  filter_ = &filter;
  copies_ = copies;
  random_ = Random(seed);
  log_.Initialize(mirror);
  // Half each, so that neither stacks nor samples can starve the other.
  live_budget_ = MemoryBudget(max_memory / 2);
  sites_.Initialize(log_, MemoryBudget(max_memory / 2), copies);
}

[[gnu::always_inline]] inline void HeapTables::ChangeLive(
    Ref site, Weight removed, Weight added, const Sample* allocation) {
  HeapTotals totals = log_.header().totals;
  const auto& record = log_.At<SiteRecord>(site);
  SiteCounters counters = record.counters;
  if (counters.peak_epoch != totals.peak_epoch) {
    counters.at_peak = counters.live;
    counters.peak_epoch = totals.peak_epoch;
  }
  if (allocation != nullptr) {
    counters.allocated_objects += ToDouble(allocation->weight.objects);
    counters.allocated_bytes += ToDouble(allocation->weight.bytes);
  }
  counters.live = {
      Replace(counters.live.objects, removed.objects, added.objects),
      Replace(counters.live.bytes, removed.bytes, added.bytes)};
  counters.checksum = counters.Checksum();
  log_.Update(site, record, record.counters, counters);

  totals.live_bytes = Replace(totals.live_bytes, removed.bytes, added.bytes);
  if (allocation == nullptr) {
    // No peak is possible, even halfway through thinning, when the total is
    // off.
    return log_.Update(0, log_.header(), log_.header().totals.live_bytes,
                       totals.live_bytes);
  }
  if (totals.live_bytes > totals.peak_bytes) {
    totals.peak_bytes = totals.live_bytes;
    ++totals.peak_epoch;
  }
  ++totals.samples;
  totals.allocated_bytes += allocation->weight.bytes / Weight::kOne;
  totals.last_sample_monotonic_nanos = allocation->monotonic_nanos;
  log_.UpdateHeader(&RecordsHeader::totals, totals);
}

void HeapTables::Add(const Sample& sample, const HashedStack& stack) {
  // Still here if the block was freed by a way that we do not see.
  if (filter_->MayContain(reinterpret_cast<void*>(sample.address))) {
    Remove(sample.address);
  }
  const Ref site = sites_.Intern(stack, sample.size);
  if (!ReserveSlot()) Widen();
  Weight live = widened_interval() != 0 ? Thin(sample.weight) : sample.weight;
  if (live.objects != 0 && !ReserveSlot()) {
    live = {};
    CountMissedSamples(1);
  }

  ChangeLive(site, {}, live, &sample);
  if (live.objects == 0) return;

  const Ref ref = free_slot_.load(std::memory_order_relaxed);
  const auto& slot = log_.At<SampleSlot>(ref);
  free_slot_.store(slot.tag.birth_or_next_free, std::memory_order_release);
  const uint32_t birth =
      std::max(SampleSlot::Tick(sample.monotonic_nanos), first_birth_.load());
  log_.Update(ref, slot, slot, SampleSlot{live, {site, birth}});
  index_.Insert(sample.address, ref, *filter_);
}

void HeapTables::Release(Ref slot) {
  const SampleSlot sample = log_.At<SampleSlot>(slot);
  PushFreeSlot(slot);
  ChangeLive(sample.tag.site, sample.weight, {});
  if (index_.size() < narrow_below_) [[unlikely]] {
    narrow_below_ /= 2;
    SetWidenedInterval(index_.size() == 0 ? 0 : widened_interval() / 2);
  }
}

void HeapTables::Reattach(uintptr_t address, Ref slot) {
  if (!index_.Insert(address, slot, *filter_)) {
    Release(slot);
    CountMissedSamples(1);
  }
}

void HeapTables::CountMissedSamples(uint64_t count) {
  Losses losses = log_.header().losses;
  losses.missed_samples += count;
  log_.UpdateHeader(&RecordsHeader::losses, losses);
}

bool HeapTables::ReserveSlot() {
  return index_.Reserve(*filter_, live_budget_) &&
         (free_slot_.load(std::memory_order_relaxed) != 0 || AddSampleBlock());
}

bool HeapTables::AddSampleBlock() {
  const size_t cost = sizeof(SampleBlockRecord) * copies_;
  if (!live_budget_.Spend(cost)) return false;
  const Ref block =
      log_.AppendZeroed(RecordType::kSampleBlock, sizeof(SampleBlockRecord));
  if (block == 0) {
    live_budget_.Refund(cost);
    return false;
  }
  for (size_t i = SampleBlockRecord::kSlots; i-- > 0;) {
    PushFreeSlot(block +
                 (sizeof(RecordHeader) + i * sizeof(SampleSlot)) / kWordSize);
  }
  return true;
}

void HeapTables::PushFreeSlot(Ref slot) {
  const auto& record = log_.At<SampleSlot>(slot);
  log_.Update(slot, record, record.tag,
              SampleSlot::Tag{0, free_slot_.load(std::memory_order_relaxed)});
  free_slot_.store(slot, std::memory_order_release);
}

// Makes room by keeping only the samples that a wider interval would have
// taken, each with its larger weight. The estimates stay unbiased.
void HeapTables::Widen() {
  const size_t target = index_.size() * 3 / 4;
  if (index_.size() == 0) return;
  while (index_.size() > target && widened_interval() < kMaxSampleBytes) {
    // Doubling from the start, since a few huge blocks would mislead any guess
    // from the mean.
    SetWidenedInterval(
        std::min(2 * std::max({widened_interval(),
                               log_.header().settings.interval, uint64_t{8}}),
                 kMaxSampleBytes));
    narrow_below_ = 0;
    index_.ForEach([this](uintptr_t address, Ref ref) {
      const auto& slot = log_.At<SampleSlot>(ref);
      const Weight kept = Thin(slot.weight);
      if (kept.objects == 0) return Remove(address);
      ChangeLive(slot.tag.site, slot.weight, kept);
      log_.Update(ref, slot, slot.weight, kept);
    });
  }
  narrow_below_ = target / 4;
  Losses losses = log_.header().losses;
  ++losses.thinnings;
  log_.UpdateHeader(&RecordsHeader::losses, losses);
}

void HeapTables::SetWidenedInterval(uint64_t interval) {
  widened_interval_.store(interval, std::memory_order_relaxed);
  SamplingSettings settings = log_.header().settings;
  settings.widened_interval = interval;
  log_.UpdateHeader(&RecordsHeader::settings, settings);
}

// The weight that a sample has at the widened interval; 0 if it is dropped.
Weight HeapTables::Thin(Weight weight) {
  const double objects = ToDouble(weight.objects);
  const double size = ToDouble(weight.bytes) / objects;
  const double probability = SampleProbability(size, widened_interval());
  const double survival = probability * objects;
  if (survival >= 1) return weight;
  return random_.Uniform() <= survival ? SampleWeight(size, probability)
                                       : Weight{};
}

}  // namespace heapsift

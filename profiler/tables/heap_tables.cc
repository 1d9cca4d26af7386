#include "profiler/tables/heap_tables.h"

#include <algorithm>

#include "base/check.h"

namespace heapsift {
namespace {

double ToDouble(uint64_t fixed_point) {
  return static_cast<double>(static_cast<int64_t>(fixed_point)) / Weight::kOne;
}

[[gnu::always_inline]] inline void AddTo(double& total, double amount) {
  double seen = Load(total, std::memory_order_relaxed);
  while (!Atomic(total).compare_exchange_weak(seen, seen + amount)) {
  }
}

uint32_t FirstTickOf(const SampleTable::Seen& seen) {
  const v2::SampleSlot& slot = *seen.place.slot;
  return Load(slot.birth).tick - Load(slot.age_at_birth);
}

Weight LoadWeight(const Weight& weight) {
  return {Load(weight.objects), Load(weight.bytes)};
}

// Comes before any change to `live`. Every thread that finds it undone does it,
// and none changes `live` until one has moved the mark, so all save the same.
[[gnu::noinline]] void SaveAtPeak(v2::SiteCounters& counters, uint64_t peak) {
  for (uint64_t mark = Load(counters.peak_mark); mark < peak;
       mark = Load(counters.peak_mark)) {
    Weight saved = LoadWeight(counters.at_peak);
    const Weight live = LoadWeight(counters.live);
    if (Load(counters.peak_mark) != mark) continue;
    Atomic(counters.at_peak.objects)
        .compare_exchange_strong(saved.objects, live.objects);
    Atomic(counters.at_peak.bytes)
        .compare_exchange_strong(saved.bytes, live.bytes);
    Atomic(counters.peak_mark).compare_exchange_strong(mark, peak);
  }
}

}  // namespace

void HeapTables::Initialize(AddressFilter& filter, std::atomic<Ledger*>& ledger,
                            size_t max_memory, size_t copies, uint64_t seed) {
  filter_ = &filter;
  random_.store(seed);
  records_.Initialize(ledger, copies);
  header().settings.max_memory = max_memory;
  kernel_.Initialize(records_);
  // Fixed shares, so that none can starve another.
  samples_.Initialize(records_, filter, max_memory / 2);
  const size_t for_history = history_.Initialize(records_, max_memory / 64);
  names_.Initialize(records_, max_memory / 32);
  sites_.Initialize(records_, max_memory / 2 - max_memory / 16 -
                                  max_memory / 32 - for_history);
  sites_.frames().Initialize(records_, names_.budget());
  regions_.Initialize(records_, sites_, max_memory / 16);
}

// The caller tells the ledger, along with what else it changes.
[[gnu::always_inline]] inline void HeapTables::ChangeLive(v2::SiteRecord& site,
                                                          Weight change) {
  v2::SiteCounters& counters = site.counters;
  if (const uint64_t peak = PeakMark(header()); Load(counters.peak_mark) < peak)
      [[unlikely]] {
    SaveAtPeak(counters, peak);
  }
  Atomic(counters.live.objects).fetch_add(change.objects);
  Atomic(counters.live.bytes).fetch_add(change.bytes);
}

[[gnu::always_inline]] inline void HeapTables::ChangeTotal(Lane lane,
                                                           uint64_t change) {
  uint64_t& live = records_.TotalsOf(lane).live_bytes;
  Atomic(live).fetch_add(change);
  records_.HeaderChanged(live);
}

// For a lane that now holds `live`. If the heap has had every lane at its
// fullest, this reads no line that other lanes write.
[[gnu::always_inline]] inline bool HeapTables::MayBeAbovePeak(v2::Totals& lane,
                                                              uint64_t live) {
  if (static_cast<int64_t>(live) > 0 && RaiseTo(lane.peak_bytes, live))
      [[unlikely]] {
    uint64_t most = 0;
    for (const v2::LaneTotals& each : header().lanes) {
      most += Load(each.totals.peak_bytes);
    }
    RaiseTo(most_in_lanes_, most);
  }
  const v2::Totals& common = header().totals;
  const auto is_above_with = [&](uint64_t in_lanes) {
    return static_cast<int64_t>(Load(common.live_bytes) + in_lanes) >
           static_cast<int64_t>(Load(common.peak_bytes));
  };
  return is_above_with(Load(most_in_lanes_)) &&
         is_above_with(records_.LiveInLanes());
}

[[gnu::noinline]] void HeapTables::JudgePeak(Weight last,
                                             int64_t monotonic_nanos) {
  const v2::Totals now = records_.SumOfTotals();
  if (static_cast<int64_t>(now.live_bytes) <=
      static_cast<int64_t>(now.peak_bytes)) {
    return;
  }
  v2::Totals& common = header().totals;
  const PeakJudge::Heap heap = {
      Load(common.samples), WholeBytes(now.live_bytes),
      WholeBytes(now.peak_bytes), WholeBytes(records_.LiveInLanes())};
  const auto turnovers = static_cast<int64_t>(
      std::min(now.allocated_bytes / ToDouble(now.live_bytes), 0x1p60));
  if (peak_.Accept(heap, turnovers, last) &&
      RaiseTo(common.peak_bytes, now.live_bytes)) {
    Store(common.peak_monotonic_nanos, monotonic_nanos);
    records_.HeaderChanged(common);
  }
}

// A new mark makes every site's present count its part of the peak, so a fork
// has to visit none of them.
void HeapTables::RestartPeak() {
  v2::Totals& common = header().totals;
  const uint64_t peak = Load(common.peak_bytes);
  const uint64_t live = std::max<int64_t>(0, records_.Live());
  if (live == 0 && peak == 0) return;
  if (live <= peak) Atomic(header().peak_offset) += peak - live + 1;
  Store(common.peak_bytes, live);
  peak_.Restart({.serial = Load(common.samples),
                 .estimate = WholeBytes(live),
                 .peak = WholeBytes(live),
                 .in_lanes = WholeBytes(records_.LiveInLanes())});
}

[[gnu::always_inline]] inline uint64_t HeapTables::CountAllocation(
    v2::SiteRecord& site, const Sample& sample, Weight live) {
  const Lane lane = site.place.lane;
  v2::Totals& totals = records_.TotalsOf(lane);
  const double objects = ToDouble(sample.allocated.objects);
  const double bytes = ToDouble(sample.allocated.bytes);
  const uint64_t serial = ++Atomic(totals.samples);
  Store(totals.last_sample_monotonic_nanos, sample.monotonic_nanos);
  AddTo(totals.allocated_objects, objects);
  AddTo(totals.allocated_bytes, bytes);
  AddTo(site.counters.allocated_objects, objects);
  AddTo(site.counters.allocated_bytes, bytes);
  ChangeLive(site, live);
  const uint64_t own = Atomic(totals.live_bytes) += live.bytes;
  records_.Changed(site.record, site.counters);
  records_.HeaderChanged(totals);
  if (lane != 0) [[unlikely]] {
    if (MayBeAbovePeak(totals, own)) JudgePeak(live, sample.monotonic_nanos);
    return serial;
  }
  const uint64_t total = own + records_.LiveInLanes();
  const uint64_t peak = Load(totals.peak_bytes);
  peak_.NoteAllocation(live, {serial, WholeBytes(total), peak / Weight::kOne});
  if (total > peak) JudgePeak(live, sample.monotonic_nanos);
  return serial;
}

HeapTables::Added HeapTables::Add(const Sample& sample,
                                  const StackTrace& stack) {
  HEAPSIFT_DCHECK(sample.weight.bytes == sample.weight.objects * sample.size);
  // Still here if the block was freed by a way that we do not see.
  if (filter_->MayContain(reinterpret_cast<void*>(sample.address))) {
    Remove(sample.address);
  }
  const v2::SampleSlot::Birth birth = BirthAt(sample.monotonic_nanos);
  const auto is_under_pressure = [this] {
    return widened_interval() != 0 || records_.LedgerLacksRecords();
  };
  // Records::SumOfTotals needs all that is live in a lane to count as
  // allocated.
  const bool suits_lane = PeakJudge::IsCertain(sample.weight) &&
                          sample.allocated.bytes >= sample.weight.bytes;
  const Lane lane = suits_lane && !is_under_pressure()
                        ? OwnShard::LaneForCertainSample(birth.tick)
                        : 0;
  const Ref ref = sites_.Pin(stack, sample.size, sample.labels, lane);
  v2::SiteRecord& site = sites_.At(ref);
  uint8_t doublings = 0;
  Handle slot = is_under_pressure() ? 0 : samples_.TakeSlot(lane);
  if (slot == 0) [[unlikely]] {
    slot = TakeSlotUnderPressure(site, sample.weight, doublings);
  }
  // First, so that a point holds only what was born before its tick.
  if (slot != 0) history_.NoteTime(birth.tick, ref);
  const uint64_t serial = CountAllocation(
      site, sample,
      slot != 0 ? v2::SlotWeight(sample.size, sample.weight.objects, doublings)
                : Weight{});
  if (slot == 0) [[unlikely]] {
    sites_.Unpin(ref);
    return {nullptr, lane};
  }
  // The pin is now the sample's.
  v2::SampleSlot& filled = samples_.Fill(
      slot, {.address = sample.address,
             .size = sample.size,
             .objects = sample.weight.objects,
             .birth = birth,
             .state = {.site = ref,
                       .doublings = doublings,
                       .detached = 0,
                       .filter_level = 0,
                       .version =
                           static_cast<uint32_t>(serial % PeakJudge::kSerials)},
             .age_at_birth =
                 birth.tick -
                 std::min(birth.tick, sample.first_tick.value_or(birth.tick)),
             .fine_birth = FineTickAt(sample.monotonic_nanos),
             .home = sample.home});
  records_.CatchUp();
  return {&filled, lane};
}

void HeapTables::NoteFailure(size_t size, int64_t monotonic_nanos,
                             const StackTrace& stack) {
  const Ref site = sites_.PinForRegion(stack, v2::SiteKind::kFailure);
  v2::Notices& notices = header().notices;
  ++Atomic(notices.failed_allocations);
  Store(notices.last_failure_size, size);
  Store(notices.last_failure_monotonic_nanos, monotonic_nanos);
  Store(notices.last_failure_site, Load(sites_.At(site).id));
  records_.HeaderChanged(notices);
  if (const Ref earlier = failure_site_.exchange(site)) sites_.Unpin(earlier);
}

[[gnu::always_inline]] inline bool HeapTables::TryRemoveInline(
    SampleTable::Seen seen, const BlockEnd* end) {
  // First, since the slot may be used again as soon as it is free.
  const size_t lifetime =
      end != nullptr ? LifetimeOf(*seen.place.slot, *end) : 0;
  if (!samples_.TryRemove(seen)) return false;
  const Weight weight = seen.weight();
  v2::SiteRecord& site = sites_.At(seen.state.site);
  const Lane lane = site.place.lane;
  ChangeLive(site, {0 - weight.objects, 0 - weight.bytes});
  v2::SiteCounters& counters = site.counters;
  if (end != nullptr) {
    uint64_t* counts = SiteTable::LifetimesOf(site).counts;
    uint64_t& temporary = counts[v2::SiteLifetimes::kTemporary];
    Atomic(counts[lifetime]).fetch_add(weight.objects);
    if (end->is_temporary) Atomic(temporary).fetch_add(weight.objects);
    SiteTable::NoteEnd(site);
    records_.Changed(site.record, counters.live, counters.at_peak,
                     counters.peak_mark, counts[lifetime], temporary);
  } else {
    records_.Changed(site.record, counters);
  }
  ChangeTotal(lane, 0 - weight.bytes);
  if (lane == 0) [[likely]] {
    peak_.NoteFree(weight, seen.size, seen.state.version,
                   Load(header().totals.samples, std::memory_order_relaxed));
  }
  RecordUsers(site.record).Remove();
  // To count the samples is slow, so it is seldom done while there are many.
  if (const size_t threshold = narrow_below_.load(std::memory_order_relaxed);
      threshold != 0 && (threshold < 1024 || seen.state.version % 16 == 0))
      [[unlikely]] {
    Narrow();
  }
  return true;
}

[[gnu::noinline]] bool HeapTables::TryRemove(const SampleTable::Seen& seen,
                                             const BlockEnd* end) {
  return TryRemoveInline(seen, end);
}

void HeapTables::AddWeight(v2::SiteRecord& site, Weight gain) {
  ChangeLive(site, gain);
  records_.Changed(site.record, site.counters);
  ChangeTotal(site.place.lane, gain.bytes);
}

bool HeapTables::Remove(uintptr_t address) {
  while (const std::optional<SampleTable::Seen> seen = samples_.Find(address)) {
    if (TryRemove(*seen)) return true;
  }
  return false;
}

bool HeapTables::Free(uintptr_t address, absl::FunctionRef<BlockEnd()> end) {
  while (const std::optional<SampleTable::Seen> seen = samples_.Find(address)) {
    const BlockEnd now = end();
    if (TryRemoveInline(*seen, &now)) return true;
  }
  return false;
}

Handle HeapTables::Detach(uintptr_t address, int64_t monotonic_nanos,
                          size_t largest) {
  while (const std::optional<SampleTable::Seen> seen = samples_.Find(address)) {
    if (seen->size > largest) break;
    SampleTable::State detached = seen->state;
    detached.detached = 1;
    if (!samples_.TryChange(*seen, detached)) continue;
    // A buffer that is alone counts for nothing when its next sample comes.
    history_.NoteTime(BirthAt(monotonic_nanos).tick, seen->state.site);
    return seen->slot;
  }
  return 0;
}

FirstTick HeapTables::Release(Handle slot, const BlockEnd& end) {
  const uint32_t first_tick = FirstTickOf(samples_.Read(slot));
  while (!TryRemove(samples_.Read(slot), &end)) {
  }
  return first_tick;
}

void HeapTables::Reattach(Handle slot) {
  while (true) {
    const SampleTable::Seen seen = samples_.Read(slot);
    SampleTable::State attached = seen.state;
    attached.detached = 0;
    if (samples_.TryChange(seen, attached)) return;
  }
}

FirstTick HeapTables::Supersede(uintptr_t address, SampleTable::State state,
                                int64_t monotonic_nanos) {
  if (!sites_.TryPin(state.site)) return std::nullopt;
  FirstTick first_tick;
  history_.NoteTime(BirthAt(monotonic_nanos).tick, state.site);
  while (const std::optional<SampleTable::Seen> seen = samples_.Find(address)) {
    if (seen->state.version != state.version || seen->state.site != state.site)
      break;
    // First, since the slot may be used again as soon as it is free.
    const uint32_t tick = FirstTickOf(*seen);
    if (TryRemove(*seen)) {
      first_tick = tick;
      break;
    }
  }
  sites_.Unpin(state.site);
  return first_tick;
}

HeapTotals HeapTables::totals() const {
  const ScopedDefaultFloatingPoint floating_point;
  return DecodeTotals(records_.SumOfTotals(), Load(header().peak_offset));
}

uint64_t HeapTables::uncertain_bytes() const {
  const uint64_t common = WholeBytes(Load(header().totals.live_bytes));
  return common - std::min(common, peak_.certain_bytes());
}

}  // namespace heapsift

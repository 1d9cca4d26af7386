#include "profiler/tables/kernel_records.h"

#include <algorithm>

#include "base/arch.h"
#include "base/atomic_words.h"
#include "base/system.h"
#include "profiler/tables/history_points.h"

namespace heapsift {
namespace {

bool IsVacant(const v2::Record& record) {
  return Load(record.header.type) == v2::RecordType::kVacant;
}

}  // namespace

template <typename T>
T* KernelRecords::PlaceOf(Ref& ref) {
  if (ref != 0 && !IsVacant(records_->At<v2::Record>(ref))) {
    return &records_->At<T>(ref);
  }
  if (records_->LedgerIsCramped()) return nullptr;
  if (ref == 0) ref = records_->Reserve(sizeof(T));
  return ref != 0 ? &records_->At<T>(ref) : nullptr;
}

void KernelRecords::AddLook(const Look& look) {
  v2::Kernel& kernel = figures();
  Store(kernel.resident, look.resident);
  Store(kernel.held, look.held);
  Store(kernel.anonymous, look.anonymous);
  // The kernel's own mark is approximate, and a program may reset it.
  RaiseTo(kernel.peak_resident, std::max(look.peak_resident, look.resident));
  Store(kernel.heap, look.heap);
  Store(kernel.threads, look.threads);
  Store(kernel.look_monotonic_nanos, look.monotonic_nanos);
  ShowHeapPeak(look);
  records_->HeaderChanged(kernel);

  // Within one tick, the later look takes the earlier one's place.
  const auto tick = static_cast<uint32_t>(look.monotonic_nanos / kNanosPerTick);
  if (tick != tick_) index_ = HistoryPoints::IndexOf(tick, tick_);
  tick_ = tick;
  AddPoint(resident_history_, v2::HistoryRecord::kResident, look.resident);
  AddPoint(held_history_, v2::HistoryRecord::kHeld, look.held);
  AddPoint(anonymous_history_, v2::HistoryRecord::kAnonymous, look.anonymous);
}

// The first look that finds the heap at its peak sees the pages of the last
// blocks, which the look before the peak did not.
void KernelRecords::ShowHeapPeak(const Look& look) {
  constexpr int64_t kSoon = 2 * kNanosPerSecond;
  constexpr uint64_t kNearPart = 16;
  const v2::Totals& totals = records_->header().totals;
  const uint64_t peak = Load(totals.peak_bytes);
  if (peak == shown_peak_ ||
      look.heap < (peak - peak / kNearPart) / Weight::kOne) {
    return;
  }
  shown_peak_ = peak;
  uint64_t& at_peak = figures().resident_at_heap_peak;
  if (Load(at_peak) == 0 ||
      look.monotonic_nanos - Load(totals.peak_monotonic_nanos) < kSoon) {
    Store(at_peak, look.resident);
  }
}

void KernelRecords::NoteHeapPeak(bool last_look_is_fresh) {
  known_peak_.store(Load(records_->header().totals.peak_bytes),
                    std::memory_order_relaxed);
  v2::Kernel& kernel = figures();
  const uint64_t resident = last_look_is_fresh ? Load(kernel.resident) : 0;
  if (Load(kernel.resident_at_heap_peak) == resident) return;
  Store(kernel.resident_at_heap_peak, resident);
  records_->HeaderChanged(kernel.resident_at_heap_peak);
}

void KernelRecords::AddPoint(Ref& history, uint64_t id, uint64_t bytes) {
  auto* stored = PlaceOf<HistoryPoints>(history);
  if (stored == nullptr) return;
  v2::Record& record = stored->head.record;
  if (IsVacant(record)) {
    // It may have been the parent's.
    for (v2::HistoryRecord::Point& point : stored->points) Store(point, {});
    Store(stored->head.site, id);
    Store(stored->head.extent, {HistoryPoints::kCount, 0});
    records_->Publish(record, v2::RecordType::kHistory);
  }
  const ScopedDefaultFloatingPoint floating_point;
  Store(stored->points[index_],
        {tick_, static_cast<float>(static_cast<int64_t>(bytes))});
  records_->Changed(record, stored->points[index_]);
}

void KernelRecords::SetCgroup(std::string_view lines, uint64_t limit,
                              std::optional<uint64_t> oom_kills) {
  v2::Kernel& kernel = figures();
  Store(kernel.limit, limit);
  Store(kernel.oom_kills_plus_one, oom_kills ? *oom_kills + 1 : 0);
  records_->HeaderChanged(kernel);

  char text[sizeof Cgroup::text] = {};
  // A part of a path would name another cgroup.
  if (lines.size() > sizeof text) lines = {};
  auto* stored = PlaceOf<Cgroup>(cgroup_);
  if (stored == nullptr) return;
  v2::Record& record = stored->head.record;
  if (!IsVacant(record)) {
    if (lines == std::string_view(stored->text, stored->head.size)) return;
    records_->Withdraw(record);
  }
  std::ranges::copy(lines, text);
  StoreWords(stored->text, text, sizeof text);
  Store(stored->head.size, lines.size());
  records_->Publish(record, v2::RecordType::kCgroup);
}

void KernelRecords::Forget() {
  constexpr v2::Kernel kUnknown = {};
  StoreWords(&figures(), &kUnknown, sizeof kUnknown);
  for (const Ref ref :
       {resident_history_, held_history_, anonymous_history_, cgroup_}) {
    if (ref != 0) records_->Withdraw(records_->At<v2::Record>(ref));
  }
  // The RSS at an inherited peak stays unknown.
  shown_peak_ = Load(records_->header().totals.peak_bytes);
  known_peak_.store(shown_peak_);
}

}  // namespace heapsift

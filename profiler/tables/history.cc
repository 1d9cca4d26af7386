#include "profiler/tables/history.h"

#include <algorithm>
#include <span>

#include "base/arch.h"
#include "base/atomic_words.h"
#include "base/stack_trace.h"
#include "base/system.h"

namespace heapsift {
namespace {

// Whether `site` has the stack of `earlier`, which holds nothing any more.
bool IsSuccessor(const v2::SiteRecord& site, const v2::SiteRecord& earlier) {
  if (Load(earlier.counters.live.objects) != 0) return false;
  const size_t size = Load(site.record.header.size);
  v2::SiteRecord::Shape shape = Load(earlier.shape);
  shape.size_class = Load(site.shape).size_class;
  if (shape != Load(site.shape) || Load(earlier.record.header.size) != size ||
      sizeof site + shape.depth * sizeof(Frame) > size) {
    return false;
  }
  const auto* frames = reinterpret_cast<const Frame*>(&site + 1);
  return std::equal(
      frames, frames + shape.depth,
      reinterpret_cast<const Frame*>(&earlier + 1),
      [](const Frame& a, const Frame& b) { return Load(a) == Load(b); });
}

}  // namespace

size_t History::Initialize(Records& records, size_t budget) {
  records_ = &records;
  const size_t cost = records.CostOf(sizeof(Stored));
  track_count_ = std::min(budget / cost, kMostTracks);
  return track_count_ * cost;
}

[[gnu::noinline]] void History::TakeStep(uint32_t tick, Ref site) {
  const uint32_t step = tick / kTicksPerStep;
  uint32_t last = last_step_.load();
  if (step <= last || !last_step_.compare_exchange_strong(last, step)) return;
  // Most processes are gone by then, and need no history.
  constexpr int64_t kYoung = kNanosPerSecond / 2;
  if (track_count_ < 2 ||
      tick * kNanosPerTick <
          Load(records_->header().process.start_monotonic_nanos) + kYoung)
    return;
  const ScopedDefaultFloatingPoint floating_point;
  AdmitLargeSites(tick, site);
  const size_t index = Stored::IndexOf(step, last);
  for (Track& track : std::span(tracks_, track_count_))
    AddPoint(track, index, tick);
}

History::Track& History::Weakest() {
  return *std::ranges::min_element(
      std::span(tracks_ + 1, track_count_ - 1), {},
      [](const Track& track) { return track.highest.load(); });
}

void History::AdmitLargeSites(uint32_t tick, Ref grown) {
  // Fewer samples than this show nothing. A new site must be well ahead of the
  // one that it displaces, or two would take turns.
  const uint64_t least = std::max<uint64_t>(
      4 * Load(records_->header().settings.interval), 64 << 10);
  if (tracks_[0].record.load() == 0) {
    if (WholeBytes(records_->Live()) >= least) Assign(tracks_[0], 0, 0, tick);
  }
  uint64_t threshold = std::max(least, Weakest().highest.load() * 3 / 2);
  const auto consider = [&](Ref site, v2::Record& record) {
    if (Load(record.header.type) != v2::RecordType::kSite) return true;
    const v2::SiteRecord& large = records_->At<v2::SiteRecord>(site);
    const uint64_t bytes = WholeBytes(Load(large.counters.live.bytes));
    if (bytes < least || IsTracked(site) || TakeOverTrack(site) ||
        bytes < threshold)
      return true;
    Track& track = Weakest();
    track.highest.store(bytes);
    Assign(track, site, Load(large.id), tick);
    threshold = std::max(least, Weakest().highest.load() * 3 / 2);
    return true;
  };
  consider(grown, records_->At<v2::Record>(grown));
  constexpr size_t kMostLooks = 256;
  records_->Sweep(cursor_, kMostLooks, consider);
}

bool History::IsCurrent(const Track& track) const {
  const Ref site = track.site.load();
  return site != 0 &&
         Load(records_->At<v2::SiteRecord>(site).id) ==
             Load(records_->At<Stored>(track.record.load()).head.site);
}

bool History::IsTracked(Ref site) const {
  return std::ranges::any_of(
      std::span(tracks_, track_count_), [&](const Track& track) {
        return track.site.load() == site && IsCurrent(track);
      });
}

// A buffer that grows by realloc moves to the site of the next size class.
bool History::TakeOverTrack(Ref site) {
  const v2::SiteRecord& record = records_->At<v2::SiteRecord>(site);
  for (Track& track : std::span(tracks_, track_count_)) {
    const Ref earlier = track.site.load();
    if (earlier == 0 ||
        !IsSuccessor(record, records_->At<v2::SiteRecord>(earlier)) ||
        !IsCurrent(track))
      continue;
    v2::HistoryRecord& head = records_->At<Stored>(track.record.load()).head;
    Store(head.site, Load(record.id));
    records_->Changed(head.record, head.site);
    track.site.store(site);
    return true;
  }
  return false;
}

void History::Assign(Track& track, Ref site, uint64_t id, uint32_t tick) {
  const Ref old = track.record.load();
  // In a cramped ledger, samples are worth more than further histories.
  constexpr ptrdiff_t kFewestTracks = 3;
  if (old == 0 && &track - tracks_ >= kFewestTracks &&
      records_->LedgerIsCramped()) {
    return;
  }
  const Ref ref = old != 0 ? old : records_->Reserve(sizeof(Stored));
  if (ref == 0) return;
  v2::HistoryRecord& head = records_->At<Stored>(ref).head;
  // In this order, so that no reader gives the old points to the new site.
  Store(head.extent, {Stored::kCount, tick});
  if (old != 0) records_->Changed(head.record, head.extent);
  Store(head.site, id);
  if (old != 0) {
    records_->Changed(head.record, head.site);
  } else {
    records_->Publish(head.record, v2::RecordType::kHistory);
  }
  track.record.store(ref);
  track.site.store(site);
}

void History::AddPoint(Track& track, size_t index, uint32_t tick) {
  const Ref ref = track.record.load();
  if (ref == 0) return;
  Stored& stored = records_->At<Stored>(ref);
  uint64_t live = records_->Live();
  if (const Ref site = track.site.load()) {
    const v2::SiteRecord& record = records_->At<v2::SiteRecord>(site);
    if (Load(record.id) != Load(stored.head.site))
      return track.highest.store(0);
    live = Load(record.counters.live.bytes);
  }
  const uint64_t bytes = WholeBytes(live);
  // What was large once fades, by half in some minutes.
  const uint64_t highest = track.highest.load();
  track.highest.store(std::max(bytes, highest - highest / 2048));
  Store(stored.points[index],
        {tick, static_cast<float>(static_cast<int64_t>(bytes))});
  // A child's ledger needs no history of what it has only inherited.
  if (track.latest.exchange(bytes) != bytes ||
      records_->IsInLedger(stored.head.record)) {
    records_->Changed(stored.head.record, stored.points[index]);
  }
}

}  // namespace heapsift

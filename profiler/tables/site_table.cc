#include "profiler/tables/site_table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/atomic_words.h"
#include "base/check.h"
#include "base/hash.h"
#include "base/options.h"
#include "unwind/process/loaded_code.h"

namespace heapsift {
namespace {

using Shape = v2::SiteRecord::Shape;

// Lengths step by 4 frames up to 32, and then by a quarter.
constexpr size_t FramesIn(size_t length_class) {
  return length_class < 8 ? 4 * length_class
                          : (4 + length_class % 4) << (length_class / 4 + 1);
}

constexpr size_t LengthClassFor(size_t depth) {
  size_t length_class = 0;
  while (FramesIn(length_class) < depth) ++length_class;
  return length_class;
}

// A site has them wherever its frames end, and its record has room for that.
constexpr size_t kSizeWithoutFrames =
    sizeof(v2::SiteRecord) + sizeof(v2::SiteLifetimes);

Shape ShapeOf(const StackTrace& trace, uint32_t size_class,
              uint32_t labels = 0) {
  Shape shape{};
  shape.labels = labels;
  shape.depth = trace.frames.size();
  shape.end = static_cast<uint8_t>(trace.end);
  shape.size_class = size_class;
  shape.has_lifetimes = 1;
  return shape;
}

absl::Span<const Frame> FramesOf(const v2::SiteRecord& site) {
  return {reinterpret_cast<const Frame*>(&site + 1), site.shape.depth};
}

bool HasGeneratedCode(absl::Span<const Frame> frames) {
  return std::ranges::any_of(
      frames, [](Frame frame) { return FrameModule(frame) == kNoModule; });
}

}  // namespace

[[gnu::always_inline]] inline SiteTable::Key::Key(
    Shape site_shape, absl::Span<const Frame> site_frames, Lane site_lane)
    : shape(site_shape),
      frames(site_frames),
      lane(site_lane),
      hash(HashManyWords(
          frames, std::bit_cast<uint64_t>(shape) ^ uint64_t{lane} << 56)) {}

void SiteTable::Initialize(Records& records, size_t budget) {
  static_assert(LengthClassFor(kMaxDepthLimit + 64 / sizeof(Frame)) <
                kLengthClasses);
  records_ = &records;
  budget_.Add(budget);
  reserve_ = budget / 4;
  modules_.Initialize(records, budget_);
  // It is in no index, and keeps this pin for good.
  overflow_site_ = records.Reserve(kSizeWithoutFrames);
  v2::SiteRecord& site = At(overflow_site_);
  site.record.users = 1;
  site.id = ++records.header().last_site_id;
  site.place.number = overflow_site_;
  site.shape = ShapeOf({{}, StackEnd::kOverflow}, kAnySizeClass);
  records.Publish(site.record, v2::RecordType::kSite);
}

SiteTable::Key SiteTable::KeyOf(Ref site) const {
  return {At(site).shape, FramesOf(At(site)), At(site).place.lane};
}

[[gnu::always_inline]] inline bool SiteTable::TryPinAs(Ref site,
                                                       const Key& key) {
  v2::SiteRecord& record = At(site);
  const RecordUsers users(record.record);
  // Only a pin keeps its frames from changing under us.
  if (!users.TryAdd()) return false;
  if (std::bit_cast<uint64_t>(record.shape) ==
          std::bit_cast<uint64_t>(key.shape) &&
      record.place.lane == key.lane &&
      std::equal(key.frames.begin(), key.frames.end(),
                 FramesOf(record).begin())) {
    return true;
  }
  users.Remove();
  return false;
}

[[gnu::noinline]] Ref SiteTable::FindAndPin(const Key& key) {
  Ref found = 0;
  index_.Find(key.hash, [&](Handle site) {
    if (TryPinAs(site, key)) found = site;
    return found != 0;
  });
  return found;
}

[[gnu::always_inline]] inline Ref SiteTable::PinWithShape(
    const StackTrace& trace, Shape shape, Lane lane) {
  Ref site = 0;
  if (trace.end != StackEnd::kOverflow) [[likely]] {
    const Key key(shape, trace.frames, lane);
    site = index_.Guess(key.hash);
    if (site == 0 || !TryPinAs(site, key)) site = FindAndPin(key);
    if (site == 0) site = Add(key);
  }
  if (site == 0) {
    site = overflow_site_;
    TryPin(site);
  }
  if (records_->LedgerLacksRecords()) [[unlikely]] {
    records_->FindPlaceInLedger(At(site).record);
  }
  return site;
}

Ref SiteTable::Pin(const StackTrace& trace, size_t size, uint32_t labels,
                   Lane lane) {
  return PinWithShape(
      trace, ShapeOf(trace, size <= 1 ? 0 : std::bit_width(size - 1), labels),
      lane);
}

Ref SiteTable::PinForRegion(const StackTrace& trace, v2::SiteKind kind,
                            uint32_t labels) {
  Shape shape = ShapeOf(trace, kAnySizeClass, labels);
  shape.kind = static_cast<uint8_t>(kind);
  return PinWithShape(trace, shape, 0);
}

[[gnu::noinline]] Ref SiteTable::Add(const Key& key) {
  const std::optional<uint64_t> module_stamps = modules_.Intern(key.frames);
  // Before any site retires, and takes with it a name that this one needs.
  if (!module_stamps || !frames_.Hold(key.frames)) return 0;
  // Or a lane's counts could share a cache line with the next record.
  const size_t padding = key.lane != 0 ? 64 / sizeof(Frame) : 0;
  const size_t length_class = LengthClassFor(key.frames.size() + padding);
  Ref ref = TakeRetiredRecord(length_class);
  if (ref == 0 && budget_.remaining() < reserve_) {
    RetireSome(Spare::kAllBusy);
    ref = TakeRetiredRecord(length_class);
  }
  // A record never grows, so the last ones are long enough for later stacks.
  if (ref == 0 && budget_.remaining() < reserve_ / 2) {
    ref = NewRecord(std::max(length_class, LengthClassFor(kDefaultMaxDepth)));
  }
  if (ref == 0) ref = NewRecord(length_class);
  if (ref == 0) {
    RetireSome(Spare::kMajorCallers);
    ref = TakeRetiredRecord(length_class);
  }
  if (ref == 0) {
    frames_.Release(key.frames);
    return 0;
  }

  v2::SiteRecord& site = At(ref);
  const v2::SiteCounters zeroes{};
  const v2::SiteLifetimes no_lifetimes{};
  uint64_t& last_id = records_->header().last_site_id;
  Store(site.id, ++Atomic(last_id));
  records_->HeaderChanged(last_id);
  Store(site.module_stamps, *module_stamps);
  Store(site.shape, key.shape);
  StoreWords(&site.counters, &zeroes, sizeof zeroes);
  StoreWords(&site + 1, key.frames.data(), key.frames.size() * sizeof(Frame));
  StoreWords(&LifetimesOf(site), &no_lifetimes, sizeof no_lifetimes);
  Store(site.place.recent_ends, 0);
  Store(site.place.lane, key.lane);
  records_->OpenLane(key.lane);
  HoldModules(key.frames);
  RecordUsers(site.record).Reopen(1);
  records_->Publish(site.record, v2::RecordType::kSite);
  index_.Insert(site.place.index_level, key.hash, ref);
  if (HasGeneratedCode(key.frames)) {
    generated_bytes_ += records_->CostOf(Load(site.record.header.size));
  }
  return ref;
}

// Like a retired one, it comes claimed.
Ref SiteTable::NewRecord(size_t length_class) {
  const size_t size =
      kSizeWithoutFrames + FramesIn(length_class) * sizeof(Frame);
  const size_t cost = records_->CostOf(size);
  if (!budget_.Spend(cost)) return 0;
  const std::optional<HashIndex::Level> level = index_.Enrol(1, cost, budget_);
  const Ref ref = level ? records_->Reserve(size) : 0;
  if (ref == 0) {
    budget_.Add(cost);
    return 0;
  }
  Store(At(ref).place, {ref, *level, 0, 0});
  RecordUsers(At(ref).record).TryClaim();
  return ref;
}

Ref SiteTable::TakeRetiredRecord(size_t length_class) {
  const auto link_of = [this](Handle site) -> uint64_t& {
    return At(site).module_stamps;
  };
  for (; length_class < kLengthClasses; ++length_class) {
    if (const Handle site = retired_[length_class].Pop(link_of)) return site;
  }
  return 0;
}

void SiteTable::RetireSome(Spare spare) {
  constexpr size_t kMostLooks = 64;
  records_->Sweep(sweep_cursor_, kMostLooks, [&](Ref ref, v2::Record& record) {
    if (Load(record.header.type) == v2::RecordType::kSite)
      RetireIfIdle(ref, spare);
    return true;
  });
}

void SiteTable::ReclaimSomeModules() {
  constexpr size_t kMostLooks = 256;
  records_->Sweep(module_cursor_, kMostLooks,
                  [this](Ref ref, v2::Record& record) {
                    if (Load(record.header.type) == v2::RecordType::kSite) {
                      RetireIfIdleIn(ref, Spare::kNone, [](ModuleId id) {
                        return IsLoadedModule(id) && IsUnloaded(id);
                      });
                    }
                    return true;
                  });
  ReclaimModuleIds([this](ModuleId id) { modules_.Forget(id); });
}

void SiteTable::ReclaimNames(size_t looks) {
  records_->Sweep(name_cursor_, looks, [this](Ref ref, v2::Record& record) {
    const v2::RecordType type = Load(record.header.type);
    if (type == v2::RecordType::kSyntheticFrame) frames_.RetireIfUnused(ref);
    if (type == v2::RecordType::kSite) {
      RetireIfIdleIn(ref, Spare::kAllBusy,
                     [](ModuleId id) { return id == kSyntheticModule; });
    }
    return true;
  });
}

void SiteTable::RetireIfIdleIn(Ref site, Spare spare,
                               bool (*matches)(ModuleId)) {
  if (Load(At(site).record.users) != 0 || !TryPin(site)) return;
  ModuleId previous = kNoModule;
  const bool found = std::ranges::any_of(FramesOf(At(site)), [&](Frame frame) {
    return std::exchange(previous, FrameModule(frame)) != FrameModule(frame) &&
           matches(previous);
  });
  Unpin(site);
  if (found) RetireIfIdle(site, spare);
}

void SiteTable::RetireIfIdle(Ref ref, Spare spare) {
  v2::SiteRecord& site = At(ref);
  if (!IsIdle(site, records_->header())) return;
  const bool is_busy =
      Atomic(site.place.recent_ends).exchange(0) == kEndsOfBusySite;
  if ((is_busy && spare == Spare::kAllBusy) ||
      (spare != Spare::kNone && records_->IsMajorCaller(site)))
    return;
  if (RecordUsers(site.record).TryClaim()) Retire(ref);
}

void SiteTable::Retire(Ref ref) {
  v2::SiteRecord& site = At(ref);
  HEAPSIFT_DCHECK(ref != overflow_site_);
  // First, so that a reader that misses the site looks for its totals.
  v2::Losses& losses = records_->header().losses;
  ++Atomic(losses.retired_sites);
  records_->HeaderChanged(losses);
  records_->Withdraw(site.record);
  const Key key = KeyOf(ref);
  index_.Erase(site.place.index_level, key.hash, ref);
  ReleaseModules(key.frames);
  frames_.Release(key.frames);
  const size_t frames =
      (Load(site.record.header.size) - kSizeWithoutFrames) / sizeof(Frame);
  retired_[LengthClassFor(frames)].Push(ref, site.module_stamps);
}

}  // namespace heapsift

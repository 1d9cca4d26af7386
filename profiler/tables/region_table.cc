#include "profiler/tables/region_table.h"

#include <algorithm>
#include <bit>

#include "base/atomic_words.h"
#include "base/hash.h"

namespace heapsift {
namespace {

bool IsThread(const Region& region) {
  return (region.detail.flags & v2::RegionSlot::kThread) != 0;
}

bool IsReserved(const Region& region) {
  return (region.detail.flags &
          (v2::RegionSlot::kInaccessible | v2::RegionSlot::kCommitted)) != 0;
}

// The even exponent of the least power of four that is at least `size`.
int ScaleOf(uint64_t size) {
  return std::min(static_cast<int>(std::bit_width(size - 1) + 1) & ~1, 62);
}

uint64_t CellHash(int scale, uint64_t cell) { return Mix(cell * 64 + scale); }
// No scale is odd.
uint64_t ThreadHash(uint64_t address) { return CellHash(1, address); }

uint64_t HashOf(const Region& region) {
  if (IsThread(region)) return ThreadHash(region.address);
  const int scale = ScaleOf(region.size);
  return CellHash(scale, region.address >> scale);
}

// 0 for those that no call of the program's own has made.
uint64_t CountedSize(const Region& region) {
  using Slot = v2::RegionSlot;
  if ((region.detail.flags & (Slot::kOfAllocator | Slot::kDetachment)) != 0) {
    return 0;
  }
  // Sanitizers and runtimes reserve terabytes, whose sum would overflow.
  return IsThread(region) ? Slot::kUsualStackSize
                          : std::min(region.size, uint64_t{1} << 36);
}

}  // namespace

void RegionTable::Initialize(Records& records, SiteTable& sites,
                             size_t budget) {
  records_ = &records;
  sites_ = &sites;
  pool_.Initialize(records, budget);
  most_reserved_ = budget / 2 / records.CostOf(sizeof(v2::RegionSlot) + 16);
}

RegionTable::Seen RegionTable::Read(Handle handle) const {
  const v2::RegionSlot& slot = pool_.At(handle).slot;
  // The state first: if it is still the same later, so are the others.
  return {handle,
          Load(slot.state),
          {Load(slot.address), Load(slot.size), Load(slot.detail),
           Load(slot.birth)}};
}

void RegionTable::ForEach(Visitor visit) const {
  const size_t blocks = pool_.block_count();
  for (size_t number = 0; number < blocks; ++number) {
    const Handle slots = pool_.FirstSlotOfBlock(number);
    for (size_t i = 0; slots != 0 && i < Pool::kSlotsPerBlock; ++i) {
      if (const Seen seen = Read(slots + i); seen.state.site != 0) visit(seen);
    }
  }
}

void RegionTable::ForEachWithHash(uint64_t hash, Visitor visit) const {
  pool_.index().Find(hash, [&](Handle slot) {
    if (const Seen seen = Read(slot); seen.state.site != 0) visit(seen);
    return false;
  });
}

void RegionTable::CountMissed() {
  v2::Host& host = records_->header().host;
  ++Atomic(host.missed_regions);
  records_->HeaderChanged(host);
}

void RegionTable::Count(const Region& region, Ref ref, Change change) {
  v2::SiteRecord& site = sites_->At(ref);
  const uint64_t size = CountedSize(region);
  // The overflow site's totals are of blocks.
  if (size == 0 ||
      Load(site.shape).kind == static_cast<uint8_t>(v2::SiteKind::kMalloc)) {
    return;
  }
  const uint64_t one =
      change == Change::kGone ? 0 - Weight::kOne : Weight::kOne;
  Atomic(site.counters.live.objects).fetch_add(one);
  Atomic(site.counters.live.bytes).fetch_add(size * one);
  if (change == Change::kNew) {
    Atomic(site.counters.allocated_objects).fetch_add(1);
    Atomic(site.counters.allocated_bytes)
        .fetch_add(static_cast<double>(static_cast<int64_t>(size)));
  }
  records_->Changed(site.record, site.counters);
}

RegionTable::Seen RegionTable::Insert(const Region& region, Ref site,
                                      Change change) {
  Handle handle = pool_.TakeFree();
  if (handle == 0) handle = pool_.TakeFromNewBlock();
  if (handle == 0) [[unlikely]] {
    sites_->Unpin(site);
    CountMissed();
    return {};
  }
  const auto note_scale = [&](std::atomic<uint64_t>& scales) {
    const uint64_t bit = uint64_t{1} << ScaleOf(region.size);
    if ((scales.load() & bit) == 0) scales |= bit;
  };
  if (!IsThread(region)) note_scale(scales_);
  if (IsReserved(region)) {
    note_scale(reserved_scales_);
    ++reserved_count_;
  }
  Count(region, site, change);
  const Pool::Place place = pool_.At(handle);
  State state{};
  state.site = site;
  state.version = Load(place.slot.state).version + 1U;
  static_assert(sizeof region == offsetof(v2::RegionSlot, state));
  StoreWords(&place.slot, &region, sizeof region);
  pool_.index().Insert(place.index_level(), HashOf(region), handle);
  Atomic(place.slot.state).store(state);
  records_->Changed(place.block, place.slot);
  return {handle, state, region};
}

bool RegionTable::TryRemove(const Seen& seen) {
  const Pool::Place place = pool_.At(seen.slot);
  State expected = seen.state;
  State free{};
  free.version = seen.state.version;
  if (!Atomic(place.slot.state).compare_exchange_strong(expected, free)) {
    return false;
  }
  records_->Changed(place.block, place.slot.state);
  // Read again, since the version may have come round meanwhile.
  pool_.index().Erase(place.index_level(), HashOf(Read(seen.slot).region),
                      seen.slot);
  pool_.GiveBack(seen.slot);
  if (IsReserved(seen.region)) --reserved_count_;
  Count(seen.region, seen.state.site, Change::kGone);
  sites_->Unpin(seen.state.site);
  return true;
}

// The remnants go in first, so that a thread that is cutting elsewhere in the
// same mapping finds either them or the whole.
[[gnu::noinline]] bool RegionTable::TrySplit(const Seen& seen, const Cut& cut) {
  const Ref site = seen.state.site;
  const auto keep = [&](uint64_t address, uint64_t end) -> Seen {
    if (address >= end || !sites_->TryPin(site)) return {};
    if (std::bit_cast<uint64_t>(Read(seen.slot).state) !=
        std::bit_cast<uint64_t>(seen.state)) {
      sites_->Unpin(site);
      return {};
    }
    return Insert(
        {address, end - address, seen.region.detail, seen.region.birth}, site,
        Change::kRemnant);
  };
  const Seen below = keep(seen.region.address, cut.address);
  const Seen above = keep(cut.end, seen.region.end());
  ++splits_;
  if (TryRemove(seen)) return true;
  if (below.slot != 0) TryRemove(below);
  if (above.slot != 0) TryRemove(above);
  return false;
}

void RegionTable::CutFrom(const Seen& seen, Cut& cut) {
  const Region& region = seen.region;
  const uint64_t from = std::max(region.address, cut.address);
  const uint64_t to = std::min(region.end(), cut.end);
  if (from >= to || IsThread(region) || region.detail.order > cut.newest ||
      (region.detail.flags & cut.required_flags) != cut.required_flags) {
    return;
  }
  if (to - from == region.size ? TryRemove(seen) : TrySplit(seen, cut)) {
    cut.removed_bytes += to - from;
    cut.flags = region.detail.flags;
  }
}

void RegionTable::CutAtScale(int scale, Cut& cut) {
  const uint64_t first = std::max<uint64_t>(cut.address >> scale, 1) - 1;
  for (uint64_t cell = first; cell <= (cut.end - 1) >> scale; ++cell) {
    ForEachWithHash(CellHash(scale, cell),
                    [&](const Seen& seen) { CutFrom(seen, cut); });
  }
}

void RegionTable::CutAtLargerScales(uint64_t scales, Cut& cut) {
  const uint64_t size = cut.end - cut.address;
  for (uint64_t rest = scales & (~uint64_t{0} << ScaleOf(size));
       rest != 0 && cut.removed_bytes < size; rest &= rest - 1) {
    CutAtScale(std::countr_zero(rest), cut);
  }
}

[[gnu::noinline]] void RegionTable::CutAtEveryScale(
    const std::atomic<uint64_t>& all_scales, Cut& cut) {
  const uint64_t size = cut.end - cut.address;
  // Another thread's split can move a part to where we have looked already.
  constexpr int kMostPasses = 8;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const uint64_t splits = splits_.load();
    const uint64_t scales = all_scales.load();
    if (scales == 0) return;
    if (size >> std::countr_zero(scales) >
        pool_.block_count() * Pool::kSlotsPerBlock / 4) {
      ForEach([&](const Seen& seen) { CutFrom(seen, cut); });
    } else {
      for (uint64_t rest = scales; rest != 0; rest &= rest - 1) {
        CutAtScale(std::countr_zero(rest), cut);
      }
    }
    if (cut.removed_bytes >= size || splits_.load() == splits) return;
  }
}

uint16_t RegionTable::RemoveMappings(uint64_t address, uint64_t size,
                                     uint64_t newest) {
  if (size == 0) return 0;
  Cut cut = {address, address + size, newest};
  // Most calls undo or trim exactly one other.
  CutAtLargerScales(scales_.load(), cut);
  if (cut.removed_bytes < size) CutAtEveryScale(scales_, cut);
  return cut.flags;
}

uint16_t RegionTable::RemoveReserved(uint64_t address, uint64_t size,
                                     uint16_t flag) {
  if (size == 0 || reserved_count_.load() == 0) return 0;
  if (reserved_count_.load() > most_reserved_) {
    CountMissed();
    return 0;
  }
  Cut cut = {address, address + size, last_order(), flag};
  CutAtLargerScales(reserved_scales_.load(), cut);
  if (cut.removed_bytes < size) CutAtEveryScale(reserved_scales_, cut);
  return cut.flags;
}

void RegionTable::AddMapping(const Region& mapping, Ref site,
                             bool may_replace) {
  const uint64_t older = mapping.detail.order - 1;
  if (may_replace) {
    RemoveMappings(mapping.address, mapping.size, older);
  } else {
    // Anything here was unmapped unseen. Clearing one scale is enough to keep
    // such regions from piling up.
    Cut cut = {mapping.address, mapping.end(), older};
    CutAtScale(ScaleOf(mapping.size), cut);
  }
  Insert(mapping, site, Change::kNew);
}

void RegionTable::AddThread(const Region& thread, Ref site) {
  // A detachment replaces only its like. Those of threads whose creation was
  // not seen would pile up otherwise, all under one hash.
  RemoveThread(thread.address, thread.detail.order,
               thread.detail.flags & v2::RegionSlot::kDetachment);
  Insert(thread, site, Change::kNew);
}

void RegionTable::RemoveThread(uint64_t address, uint64_t newest,
                               uint16_t flags) {
  ForEachWithHash(ThreadHash(address), [&](const Seen& seen) {
    if (IsThread(seen.region) && seen.region.address == address &&
        seen.region.detail.order <= newest &&
        (seen.region.detail.flags & flags) == flags) {
      TryRemove(seen);
    }
  });
}

}  // namespace heapsift

#include "profiler/tables/region_table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/align.h"
#include "base/atomic_words.h"
#include "base/hash.h"

namespace heapsift {
namespace {

bool IsThread(const Region& region) {
  return (region.detail.flags & v2::RegionSlot::kThread) != 0;
}

// One of the two flags of reserved addresses, or 0.
uint16_t ReservationOf(const Region& region) {
  return region.detail.flags &
         (v2::RegionSlot::kInaccessible | v2::RegionSlot::kCommitted);
}

bool IsReserved(const Region& region) { return ReservationOf(region) != 0; }

// A mapping that overlaps `address` starts no lower than this.
uint64_t LowestStart(uint64_t address, int scale) {
  return address - std::min(address, uint64_t{1} << scale);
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
  occupancy_.Initialize(pool_.budget());
  most_reserved_ = budget / 2 / records.CostOf(sizeof(v2::RegionSlot) + 16);
}

RegionTable::Seen RegionTable::Read(Handle handle) const {
  const v2::RegionSlot& slot = *pool_.At(handle).slot;
  // The state first: if it is still the same later, so are the others.
  return {handle,
          Load(slot.state),
          {Load(slot.address), Load(slot.size), Load(slot.detail),
           Load(slot.birth)}};
}

void RegionTable::ForEach(Visitor visit) const {
  const size_t blocks = pool_.block_count();
  for (size_t number = 0; number < blocks; ++number) {
    ForEachInBlock(pool_.FirstSlotOfBlock(number), visit);
  }
}

void RegionTable::ForEachInBlock(Handle first_slot, Visitor visit) const {
  for (size_t i = 0; first_slot != 0 && i < Pool::kSlotsPerBlock; ++i) {
    if (const Seen seen = Read(first_slot + i); seen.state.site != 0)
      visit(seen);
  }
}

void RegionTable::CountInOccupancy(const Region& region, Handle slot,
                                   int change) {
  Handle first = first_block_.load();
  if (first == 0)
    first_block_.compare_exchange_strong(first, Pool::FirstSlotBeside(slot));
  if (IsThread(region) || Pool::FirstSlotBeside(slot) == first_block_.load())
    return;
  const int scale = ScaleOf(region.size);
  occupancy_.Count(0, region.address, scale, change);
  if (IsReserved(region)) {
    occupancy_.Count(ReservationOf(region), region.address, scale, change);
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
  CountInOccupancy(region, handle, 1);
  const Pool::Place place = pool_.At(handle);
  State state{};
  state.site = site;
  state.version = Load(place.slot->state).version + 1U;
  static_assert(sizeof region == offsetof(v2::RegionSlot, state));
  StoreWords(place.slot, &region, sizeof region);
  pool_.index().Insert(place.index_level(), HashOf(region), handle);
  Atomic(place.slot->state).store(state);
  records_->Changed(*place.block, *place.slot);
  return {handle, state, region};
}

bool RegionTable::TryRemove(const Seen& seen) {
  const Pool::Place place = pool_.At(seen.slot);
  State expected = seen.state;
  State free{};
  free.version = seen.state.version;
  if (!Atomic(place.slot->state).compare_exchange_strong(expected, free)) {
    return false;
  }
  records_->Changed(*place.block, place.slot->state);
  // Read again, since the version may have come round meanwhile.
  const Region region = Read(seen.slot).region;
  pool_.index().Erase(place.index_level(), HashOf(region), seen.slot);
  CountInOccupancy(region, seen.slot, -1);
  pool_.GiveBack(seen.slot, *place.slot);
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

bool RegionTable::CutFrom(const Seen& seen, Cut& cut) {
  const Region& region = seen.region;
  const uint64_t from = std::max(region.address, cut.address);
  const uint64_t to = std::min(region.end(), cut.end);
  if (from >= to || IsThread(region) || region.detail.order > cut.newest ||
      (region.detail.flags & cut.required_flags) != cut.required_flags) {
    return true;
  }
  if (!(to - from == region.size ? TryRemove(seen) : TrySplit(seen, cut))) {
    return false;
  }
  cut.flags = region.detail.flags;
  return true;
}

void RegionTable::CutInCells(int scale, uint64_t first, uint64_t last,
                             Cut& cut) {
  for (uint64_t cell = first >> scale; cell <= last >> scale; ++cell) {
    ForEachWithHash(CellHash(scale, cell),
                    [&](const Seen& seen) { CutFrom(seen, cut); });
  }
}

void RegionTable::CutAtScale(int scale, Cut& cut) {
  CutInCells(scale, LowestStart(cut.address, scale), cut.end - 1, cut);
}

bool RegionTable::CutFirst(uint64_t scales, Cut& cut) {
  uint64_t reached = cut.address;
  const auto cut_if_first = [&](const Seen& seen) {
    const Region& region = seen.region;
    if (!IsThread(region) && region.detail.order <= cut.newest &&
        region.address <= cut.address && cut.address < region.end() &&
        CutFrom(seen, cut)) {
      reached = std::max(reached, region.end());
    }
  };
  // From its own scale up, since most calls undo or trim exactly one other.
  const int own = ScaleOf(cut.end - cut.address);
  for (uint64_t rest = std::rotr(scales, own);
       rest != 0 && reached == cut.address; rest &= rest - 1) {
    const int scale = (own + std::countr_zero(rest)) % 64;
    for (uint64_t cell = LowestStart(cut.address, scale) >> scale;
         cell <= cut.address >> scale; ++cell) {
      ForEachWithHash(CellHash(scale, cell), cut_if_first);
    }
  }
  return std::exchange(cut.address, reached) != reached;
}

// A walk down the tree of cells, which enters only those that may hold one.
bool RegionTable::CutOccupiedCells(uint64_t scales, int top_level, Cut& cut) {
  constexpr int kStep = Occupancy::kLevelStep;
  // Where the counters are mostly shared, the slots are the shorter way.
  size_t cells_left = pool_.block_count() * Pool::kSlotsPerBlock / 16;
  int level = top_level;
  for (uint64_t at = cut.address; at < cut.end;) {
    const uint64_t last = at | ((uint64_t{1} << level) - 1);
    if (occupancy_.MayHold(cut.required_flags, level, at)) {
      if (cells_left-- == 0) return false;
      for (const int scale : {level - 2, level - kStep}) {
        if ((scales >> scale & 1) == 0) continue;
        CutInCells(scale, at, std::min(last, cut.end - 1), cut);
      }
      if (std::countr_zero(scales) < level - kStep) {
        level -= kStep;
        continue;
      }
    }
    at = last + 1;
    level = std::min(top_level, std::countr_zero(at) / kStep * kStep);
  }
  return true;
}

[[gnu::noinline]] void RegionTable::CutBySearch(uint64_t scales, Cut& cut) {
  const auto cut_from = [&](const Seen& seen) { CutFrom(seen, cut); };
  if (pool_.block_count() > 1) {
    const int top_level = static_cast<int>(
        std::min<uint64_t>(RoundUp(std::max(ScaleOf(cut.end - cut.address), 1),
                                   Occupancy::kLevelStep),
                           Occupancy::kTopLevel));
    if (!occupancy_.is_complete() ||
        !CutOccupiedCells(scales, top_level, cut)) {
      return ForEach(cut_from);
    }
    for (uint64_t rest = scales; rest != 0; rest &= rest - 1) {
      const int scale = std::countr_zero(rest);
      CutInCells(scale, LowestStart(cut.address, scale),
                 scale < top_level ? cut.address : cut.end - 1, cut);
    }
  }
  ForEachInBlock(first_block_.load(), cut_from);
}

uint16_t RegionTable::Remove(const std::atomic<uint64_t>& scales, Cut cut) {
  // An mprotect may cover a great many that it leaves as they are.
  for (int steps = 8; steps > 0 && CutFirst(scales.load(), cut); --steps) {
    if (cut.address >= cut.end) return cut.flags;
  }
  // Another thread's split can move a part to where we have looked already.
  constexpr int kMostPasses = 8;
  for (int pass = 0; pass < kMostPasses && scales.load() != 0; ++pass) {
    const uint64_t splits = splits_.load();
    CutBySearch(scales.load(), cut);
    if (splits_.load() == splits) break;
  }
  return cut.flags;
}

uint16_t RegionTable::RemoveMappings(uint64_t address, uint64_t size,
                                     uint64_t newest) {
  return size != 0 ? Remove(scales_, {address, address + size, newest}) : 0;
}

uint16_t RegionTable::RemoveReserved(uint64_t address, uint64_t size,
                                     uint16_t flag) {
  if (size == 0 || reserved_count_.load() == 0) return 0;
  if (reserved_count_.load() > most_reserved_) {
    CountMissed();
    return 0;
  }
  return Remove(reserved_scales_,
                {address, address + size, last_order(), flag});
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

// The host's mappings and threads, with no lock.
//
// An unmapping can cut any part out of any mapping, so mappings must be found
// by overlap. Each has a scale, the power of four that its size reaches, and is
// indexed by the cell of that width in which it starts. Whatever overlaps an
// address thus starts in one of two cells at each scale. A removal goes from
// each mapping to the one at its end. Past a gap it must search, and there the
// occupancy keeps its cost from growing with the number of other mappings.
//
// Calls are recorded after the kernel has carried them out, when another thread
// may have been given the same addresses. So each region has its place in one
// order, and a removal spares those that came after its call began.
//
// As among samples, a slot's state word decides every race. A lost race or an
// unseen call can leave a region that is no longer there; readers hold the
// regions against the kernel's map.

#ifndef HEAPSIFT_PROFILER_TABLES_REGION_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_REGION_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "profiler/format/version2.h"
#include "profiler/tables/occupancy.h"
#include "profiler/tables/records.h"
#include "profiler/tables/site_table.h"
#include "profiler/tables/slot_pool.h"

namespace heapsift {

struct Region {
  uint64_t end() const { return address + size; }

  uint64_t address;
  uint64_t size;
  v2::RegionSlot::Detail detail;
  v2::SampleSlot::Birth birth;
};

class RegionTable {
 public:
  constexpr RegionTable() = default;

  void Initialize(Records& records, SiteTable& sites, size_t budget);

  // A place in the order, after all that have been taken.
  uint64_t TakeOrder() { return ++last_order_; }
  uint64_t last_order() const { return last_order_.load(); }

  // Takes over a pin on `site`. `may_replace` is for a fixed mapping.
  void AddMapping(const Region& mapping, Ref site, bool may_replace);
  // Cuts the range out of the mappings whose order is at most `newest`. Returns
  // the flags of one of them.
  uint16_t RemoveMappings(uint64_t address, uint64_t size, uint64_t newest);

  // Cuts the range out of the mappings that have `flag`, which is kInaccessible
  // or kCommitted. Returns the flags of one of them, or 0. Those may take only
  // part of the table, since a program can change them page by page.
  uint16_t RemoveReserved(uint64_t address, uint64_t size, uint16_t flag);

  void CountMissed();

  void AddThread(const Region& thread, Ref site);
  // Only the records that have all of `flags`.
  void RemoveThread(uint64_t address, uint64_t newest, uint16_t flags = 0);

 private:
  friend class TablesValidator;

  using Pool = SlotPool<v2::RegionSlot, v2::RecordType::kRegionBlock>;
  using State = v2::SampleSlot::State;

  struct Seen {
    Handle slot;
    State state;
    Region region;
  };
  using Visitor = absl::FunctionRef<void(const Seen&)>;

  // A removal, and how far it has come.
  struct Cut {
    uint64_t address;
    uint64_t end;
    uint64_t newest;
    uint16_t required_flags = 0;
    uint16_t flags = 0;
  };

  Seen Read(Handle slot) const;
  // These pass over free slots.
  void ForEach(Visitor visit) const;
  void ForEachInBlock(Handle first_slot, Visitor visit) const;
  void ForEachWithHash(uint64_t hash, Visitor visit) const;

  // Keeps the site's totals, from which its history is made. Only kNew uses
  // floating point.
  enum class Change : uint8_t { kNew, kRemnant, kGone };
  void Count(const Region& region, Ref site, Change change);

  // Its slot is 0 if there was no room.
  Seen Insert(const Region& region, Ref site, Change change);
  bool TryRemove(const Seen& seen);

  void CountInOccupancy(const Region& region, Handle slot, int change);

  // `scales` has a bit for each that a mapping of interest may have.
  uint16_t Remove(const std::atomic<uint64_t>& scales, Cut cut);
  // Deals with the mapping at the start of the cut, and moves that start past
  // it. False if it found none.
  bool CutFirst(uint64_t scales, Cut& cut);
  void CutBySearch(uint64_t scales, Cut& cut);
  // From those that start in the range. False if it gave up.
  bool CutOccupiedCells(uint64_t scales, int top_level, Cut& cut);
  // From those that start in the cells from that of `first` to that of `last`.
  void CutInCells(int scale, uint64_t first, uint64_t last, Cut& cut);
  void CutAtScale(int scale, Cut& cut);
  // False if it lost a race for the mapping.
  bool CutFrom(const Seen& seen, Cut& cut);
  bool TrySplit(const Seen& seen, const Cut& cut);

  Records* records_ = nullptr;
  SiteTable* sites_ = nullptr;
  // A bit for each scale that a mapping has ever had.
  std::atomic<uint64_t> scales_ = 0;
  std::atomic<uint64_t> reserved_scales_ = 0;
  std::atomic<size_t> reserved_count_ = 0;
  size_t most_reserved_ = 0;
  std::atomic<uint64_t> splits_ = 0;
  Pool pool_;
  // Most processes need only one block. It is searched slot by slot, which
  // spares them the occupancy.
  std::atomic<Handle> first_block_ = 0;
  Occupancy occupancy_;
  std::atomic<uint64_t> last_order_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_REGION_TABLE_H_

// Finds or makes the record of a stack and size class, with no lock.
//
// A site is pinned by each of its live samples or regions, and by each thread
// that is working on it. Once three quarters of the budget are gone, sites that
// are neither pinned nor part of the peak retire, a few at a time, and their
// records go to new sites. Their totals stay in the header's.
//
// A site that churns is idle nearly all the time. So one that has freed several
// samples since its last turn is passed over while there is other room, and one
// with a large share of all calls or bytes is passed over always.

#ifndef HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_
#define HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/stack_trace.h"
#include "profiler/tables/frame_table.h"
#include "profiler/tables/free_list.h"
#include "profiler/tables/hash_index.h"
#include "profiler/tables/memory_budget.h"
#include "profiler/tables/module_table.h"
#include "profiler/tables/records.h"

namespace heapsift {

class SiteTable {
 public:
  constexpr SiteTable() = default;

  void Initialize(Records& records, size_t budget);

  // Never fails: what does not fit goes to the overflow site.
  Ref Pin(const StackTrace& trace, size_t size, uint32_t labels = 0,
          Lane lane = 0);
  Ref PinForRegion(const StackTrace& trace, v2::SiteKind kind,
                   uint32_t labels = 0);
  // For a site that may have retired since `site` was read.
  bool TryPin(Ref site) { return RecordUsers(At(site).record).TryAdd(); }
  void Unpin(Ref site) { RecordUsers(At(site).record).Remove(); }

  // For a pinned site, when one of its samples is freed.
  static void NoteEnd(v2::SiteRecord& site) {
    // A race may lose one, which is only a hint.
    const uint16_t ends =
        Load(site.place.recent_ends, std::memory_order_relaxed);
    if (ends < kEndsOfBusySite) Store(site.place.recent_ends, ends + 1);
  }
  static v2::SiteLifetimes& LifetimesOf(v2::SiteRecord& site) {
    return *reinterpret_cast<v2::SiteLifetimes*>(
        reinterpret_cast<Frame*>(&site + 1) + site.shape.depth);
  }

  // A step towards reusing the ids of unloaded modules. Sites in those retire
  // if they are idle.
  void ReclaimSomeModules();
  // Likewise for the names of frames, if they are short of room. Not between
  // interning a stack's frames and pinning its site.
  void ReclaimSomeNames() {
    if (const size_t looks = frames_.TakeLooks()) [[unlikely]] {
      ReclaimNames(looks);
    }
  }

  v2::SiteRecord& At(Ref site) const {
    return records_->At<v2::SiteRecord>(site);
  }
  ModuleTable& modules() { return modules_; }
  FrameTable& frames() { return frames_; }

  // What stacks with a frame in no module have taken of the budget.
  uint64_t generated_bytes() const {
    return generated_bytes_.load(std::memory_order_relaxed);
  }

 private:
  friend class TablesValidator;

  // Records come in this many lengths, so that one can serve another stack.
  static constexpr size_t kLengthClasses = 32;

  // One would spare every site that was ever sampled.
  static constexpr uint16_t kEndsOfBusySite = 2;

  // Which idle sites stay.
  enum class Spare : uint8_t { kNone, kMajorCallers, kAllBusy };

  struct Key {
    Key(v2::SiteRecord::Shape site_shape, absl::Span<const Frame> site_frames,
        Lane site_lane);

    v2::SiteRecord::Shape shape;
    absl::Span<const Frame> frames;
    Lane lane;
    uint64_t hash;
  };

  // The site must be pinned or claimed.
  Key KeyOf(Ref site) const;
  Ref PinWithShape(const StackTrace& trace, v2::SiteRecord::Shape shape,
                   Lane lane);
  bool TryPinAs(Ref site, const Key& key);
  Ref FindAndPin(const Key& key);
  Ref Add(const Key& key);
  Ref NewRecord(size_t length_class);
  Ref TakeRetiredRecord(size_t length_class);
  void ReclaimNames(size_t looks);
  void RetireSome(Spare spare);
  // Retires it if it is idle, and `matches` one of its frames' modules.
  void RetireIfIdleIn(Ref site, Spare spare, bool (*matches)(ModuleId));
  void RetireIfIdle(Ref site, Spare spare);
  void Retire(Ref site);

  ModuleTable modules_;  // First: see HeapTables.
  Records* records_ = nullptr;
  MemoryBudget budget_;
  size_t reserve_ = 0;  // The last quarter of the budget.
  Ref overflow_site_ = 0;
  HashIndex index_;
  FreeList retired_[kLengthClasses];
  std::atomic<Ref> sweep_cursor_ = 0;
  std::atomic<Ref> module_cursor_ = 0;
  std::atomic<Ref> name_cursor_ = 0;
  std::atomic<uint64_t> generated_bytes_ = 0;
  FrameTable frames_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_

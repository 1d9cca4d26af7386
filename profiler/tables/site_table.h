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
  Ref Pin(const StackTrace& trace, size_t size, uint32_t labels = 0);
  Ref PinForRegion(const StackTrace& trace, v2::SiteKind kind,
                   uint32_t labels = 0);
  // For a site that may have retired since `site` was read.
  bool TryPin(Ref site) { return RecordUsers(At(site).record).TryAdd(); }
  void Unpin(Ref site) { RecordUsers(At(site).record).Remove(); }

  // Of a pinned site. `lifetime` is a position in its SiteLifetimes.
  void CountEnd(Ref site, size_t lifetime, bool is_temporary, uint64_t objects);

  // A step towards reusing the ids of unloaded modules. Sites in those retire
  // if they are idle.
  void ReclaimSomeModules();
  // Likewise for the names of frames, if they are short of room. Not between
  // interning a stack's frames and pinning its site.
  void ReclaimSomeNames();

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

  // Which idle sites stay.
  enum class Spare : uint8_t { kNone, kMajorCallers, kAllBusy };

  struct Key {
    Key(v2::SiteRecord::Shape site_shape, absl::Span<const Frame> site_frames);

    v2::SiteRecord::Shape shape;
    absl::Span<const Frame> frames;
    uint64_t hash;
  };

  // The site must be pinned or claimed.
  Key KeyOf(Ref site) const;
  Ref PinWithShape(const StackTrace& trace, v2::SiteRecord::Shape shape);
  Ref FindAndPin(const Key& key);
  Ref Add(const Key& key);
  Ref NewRecord(size_t length_class);
  Ref TakeRetiredRecord(size_t length_class);
  void RetireSome(Spare spare);
  // Retires it if it is idle, and `matches` one of its frames' modules.
  void RetireIfIdleIn(Ref site, Spare spare, bool (*matches)(ModuleId));
  void RetireIfIdle(Ref site, Spare spare);
  void Retire(Ref site);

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
  ModuleTable modules_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_SITE_TABLE_H_

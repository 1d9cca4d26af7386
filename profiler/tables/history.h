// How the whole heap and its largest sites have changed, in bounded space.

#ifndef HEAPSIFT_PROFILER_TABLES_HISTORY_H_
#define HEAPSIFT_PROFILER_TABLES_HISTORY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "profiler/tables/history_points.h"
#include "profiler/tables/records.h"

namespace heapsift {

// Lock-free. One thread takes each step. Should it stall into a later one,
// then at worst a point is wrong or a site has two records.
class History {
 public:
  constexpr History() = default;

  // Returns the part of `budget` that it may take.
  size_t Initialize(Records& records, size_t budget);

  // `site` is one that has just grown, and is pinned.
  void NoteTime(uint32_t tick, Ref site) {
    if (tick / kTicksPerStep > last_step_.load(std::memory_order_relaxed))
        [[unlikely]] {
      TakeStep(tick, site);
    }
  }

 private:
  using Stored = HistoryPoints;

  static constexpr uint32_t kTicksPerStep = 2;
  static constexpr size_t kMostTracks = 65;  // The first is the whole heap's.

  struct Track {
    std::atomic<Ref> record = 0;
    std::atomic<Ref> site = 0;
    std::atomic<uint64_t> latest = 0;  // In bytes, as is the next.
    std::atomic<uint64_t> highest = 0;
  };

  void TakeStep(uint32_t tick, Ref site);
  void AdmitLargeSites(uint32_t tick, Ref grown);
  // Whether its site has not retired.
  bool IsCurrent(const Track& track) const;
  bool IsTracked(Ref site) const;
  bool TakeOverTrack(Ref site);
  void Assign(Track& track, Ref site, uint64_t id, uint32_t tick);
  void AddPoint(Track& track, size_t index, uint32_t tick);
  Track& Weakest();

  Records* records_ = nullptr;
  size_t track_count_ = 0;
  std::atomic<uint32_t> last_step_ = 0;
  std::atomic<Ref> cursor_ = 0;
  Track tracks_[kMostTracks];
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_HISTORY_H_

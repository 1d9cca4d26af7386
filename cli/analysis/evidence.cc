#include "cli/analysis/evidence.h"

#include <algorithm>
#include <cstddef>
#include <functional>

#include "base/system.h"

namespace heapsift::cli {
namespace {

using Birth = Evidence::Birth;
using Level = Evidence::Level;
using Slot = v2::RegionSlot;

constexpr size_t kMostTracks = 32;
constexpr size_t kMostPoints = 512;

Evidence::Track TrackOf(const std::vector<Level>& history,
                        const std::vector<Birth>& births, double now) {
  Evidence::Track track;
  double survivors = 0;
  auto birth = births.begin();
  for (const Level& level : history) {
    for (; birth != births.end() && birth->time < level.time; ++birth)
      survivors += birth->bytes;
    track.held.push_back(level);
    // A float has rounded the level.
    const double lost = level.bytes - survivors;
    track.lost.push_back({level.time, lost > level.bytes * 1e-6 ? lost : 0});
  }
  for (; birth != births.end(); ++birth) survivors += birth->bytes;
  now = std::max(now, history.back().time);
  track.held.push_back({now, survivors});
  track.lost.push_back({now, 0});
  return track;
}

// Workers that come and go would each add their start-up data anew. So what a
// descendant allocated before this moment counts as there from the beginning.
int64_t EndOfStartUp(const Capture& capture, const Process& process) {
  if (&process == &capture.root()) return 0;
  const int64_t start = std::clamp<int64_t>(
      process.header.process.start_monotonic_nanos, 0, capture.now_nanos);
  return start + std::max(kNanosPerSecond, (capture.now_nanos - start) / 10);
}

// In order.
std::vector<Birth> BirthsOf(const Capture& capture, const Row& row,
                            Evidence& evidence) {
  const int64_t started = EndOfStartUp(capture, *row.process);
  std::vector<Birth> births;
  const auto add = [&](int64_t nanos, double bytes, double variance,
                       double size) {
    const double time = nanos < started ? 0 : capture.SecondsAfterStart(nanos);
    births.push_back({std::min(time, evidence.now), bytes, variance, 1});
    evidence.largest_block = std::max(evidence.largest_block, size);
  };
  for (const Snapshot::Sample& sample : row.detail().samples) {
    const auto size = static_cast<double>(sample.size);
    add(sample.birth_monotonic_nanos, BytesOf(sample), VarianceOf(sample, size),
        size);
  }
  for (const Snapshot::Region& region : row.detail().regions) {
    if (!CountsAsHeld(*row.process, region)) continue;
    const auto size = static_cast<double>(
        region.Is(Slot::kThread) ? Slot::kUsualStackSize : region.size);
    add(region.birth_monotonic_nanos, size, 0, size);
  }
  std::ranges::sort(births, {}, &Birth::time);
  return births;
}

// Verdicts take time with the square of the tracks, of which a service or a
// damaged ledger has any number.
std::vector<const Row*> RowsToTrack(std::span<const Row> rows) {
  std::vector<const Row*> tracked;
  for (const Row& row : rows) {
    if (!row.detail().history.empty()) tracked.push_back(&row);
  }
  std::ranges::stable_sort(tracked, std::greater(), [](const Row* row) {
    return row->site->live.bytes;
  });
  tracked.resize(std::min(tracked.size(), kMostTracks));
  return tracked;
}

}  // namespace

bool CountsAsHeld(const Process& process, const Snapshot::Region& region) {
  return process.accounts ||
         !(region.Is(Slot::kOfAllocator) || region.Is(Slot::kInaccessible) ||
           region.Is(Slot::kDetached) ||
           (region.Is(Slot::kThread) &&
            region.generation < process.header.process.first_generation));
}

double LevelAt(std::span<const Level> levels, double time) {
  const auto after = std::ranges::upper_bound(levels, time, {}, &Level::time);
  if (after == levels.begin()) return after->bytes;
  const Level& before = *(after - 1);
  if (after == levels.end()) return before.bytes;
  return before.bytes + (after->bytes - before.bytes) * (time - before.time) /
                            (after->time - before.time);
}

double Evidence::SurvivorsBefore(double time) const {
  const auto count =
      std::ranges::lower_bound(births, time, {}, &Birth::time) - births.begin();
  return count == 0 ? 0 : sums[count - 1];
}

double Evidence::LostAt(double time) const {
  double lost = 0;
  for (const Track& track : tracks) {
    // A site gets its history when it becomes large.
    if (time >= track.lost.front().time) lost += LevelAt(track.lost, time);
  }
  return lost;
}

std::vector<Level> LevelsOf(const Capture& capture,
                            std::span<const Snapshot::HistoryPoint> history) {
  std::vector<Level> levels;
  for (const Snapshot::HistoryPoint& point : history) {
    const double time = capture.SecondsAfterStart(point.monotonic_nanos);
    if (time > 0 && time <= capture.SecondsLived() &&
        levels.size() < kMostPoints)
      levels.push_back({time, static_cast<double>(point.live_bytes)});
  }
  std::ranges::sort(levels, {}, &Level::time);
  return levels;
}

Evidence EvidenceOf(const Capture& capture, std::span<const Row> rows) {
  Evidence evidence;
  evidence.now = capture.SecondsLived();
  const std::vector<const Row*> tracked = RowsToTrack(rows);
  std::vector<Birth> births;
  for (const Row& row : rows) {
    if (row.is_malloc()) {
      evidence.interval = std::max(
          evidence.interval,
          static_cast<double>(row.process->header.settings.coarser_interval()));
    }
    const std::vector<Birth> own = BirthsOf(capture, row, evidence);
    births.insert(births.end(), own.begin(), own.end());
    auto freed = static_cast<double>(row.site->allocated.bytes);
    for (const Birth& birth : own) freed -= birth.bytes;
    freed = std::max(freed, 0.0);
    evidence.freed += freed;
    if (std::ranges::count(tracked, &row) == 0) continue;
    const std::vector<Level> history = LevelsOf(capture, row.detail().history);
    if (history.empty()) continue;
    evidence.tracks.push_back(TrackOf(history, own, evidence.now));
    evidence.tracks.back().freed = freed;
  }

  std::ranges::sort(births, {}, &Birth::time);
  for (const Birth& birth : births) {
    if (evidence.births.empty() || evidence.births.back().time != birth.time) {
      evidence.births.push_back({birth.time});
      evidence.sums.push_back(evidence.sums.empty() ? 0 : evidence.sums.back());
    }
    Birth& sum = evidence.births.back();
    sum.bytes += birth.bytes;
    sum.variance += birth.variance;
    sum.samples += birth.samples;
    evidence.sums.back() += birth.bytes;
  }
  return evidence;
}

}  // namespace heapsift::cli

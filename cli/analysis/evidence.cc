#include "cli/analysis/evidence.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "base/system.h"
#include "cli/accounting/blocks_in_use.h"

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

}  // namespace

bool CountsAsHeld(const Reading& reading, const Snapshot::Region& region) {
  return reading.accounts ||
         !(region.Is(Slot::kOfAllocator) || region.Is(Slot::kInaccessible) ||
           region.Is(Slot::kDetached) ||
           (region.Is(Slot::kThread) && reading.processes == 1 &&
            region.generation <
                reading.snapshot.header.process.first_generation));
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

EvidenceIndex::EvidenceIndex(const Reading& reading)
    : reading_(reading),
      births_(reading.snapshot.sites.size()),
      histories_(births_.size()),
      largest_blocks_(births_.size()) {
  const Snapshot& snapshot = reading.snapshot;
  const double now = SecondsAt(reading.now_nanos);
  const auto add = [&](uint32_t site, int64_t nanos, double bytes,
                       double variance, double size) {
    // Workers that come and go would each add their start-up data anew.
    const bool is_start_up =
        site < reading.site_starts.size() && nanos < reading.site_starts[site];
    births_[site].push_back({is_start_up ? 0 : std::min(SecondsAt(nanos), now),
                             bytes, variance, 1});
    largest_blocks_[site] = std::max(largest_blocks_[site], size);
  };
  for (const Snapshot::Sample& sample : snapshot.samples) {
    const auto size = static_cast<double>(sample.size);
    add(sample.site, sample.birth_monotonic_nanos,
        static_cast<double>(sample.weight.bytes) / Weight::kOne,
        VarianceOf(sample, size), size);
  }
  for (const Snapshot::Region& region : snapshot.regions) {
    if (snapshot.sites[region.site].kind == SiteKind::kMalloc ||
        !CountsAsHeld(reading, region))
      continue;
    const auto size = static_cast<double>(
        region.Is(Slot::kThread) ? Slot::kUsualStackSize : region.size);
    add(region.site, region.birth_monotonic_nanos, size, 0, size);
  }
  for (std::vector<Birth>& births : births_)
    std::ranges::sort(births, {}, &Birth::time);

  std::unordered_map<uint64_t, std::vector<Level>> by_id;
  for (const Snapshot::HistoryPoint& point : snapshot.history) {
    const double time = SecondsAt(point.monotonic_nanos);
    if (time > 0 && time <= now && by_id[point.site_id].size() < kMostPoints)
      by_id[point.site_id].push_back(
          {time, static_cast<double>(point.live_bytes)});
  }
  for (auto& [id, levels] : by_id) std::ranges::sort(levels, {}, &Level::time);
  for (size_t i = 0; i < histories_.size() && !by_id.empty(); ++i) {
    if (auto found = by_id.extract(snapshot.sites[i].id))
      histories_[i] = std::move(found.mapped());
  }
  heap_ = std::move(by_id[0]);
}

Evidence EvidenceIndex::Of(std::span<const uint32_t> sites) const {
  const SamplingSettings& settings = reading_.snapshot.header.settings;
  Evidence evidence;
  evidence.now = SecondsAt(reading_.now_nanos);
  // Verdicts take time with the square of the tracks, of which a service or a
  // damaged ledger has any number.
  std::vector<uint32_t> tracked;
  std::ranges::copy_if(sites, std::back_inserter(tracked), [&](uint32_t site) {
    return !histories_[site].empty();
  });
  std::ranges::stable_sort(tracked, std::greater(), [&](uint32_t site) {
    return reading_.snapshot.sites[site].live.bytes;
  });
  tracked.resize(std::min(tracked.size(), kMostTracks));
  std::vector<Birth> births;
  for (const uint32_t site : sites) {
    if (reading_.snapshot.sites[site].kind == SiteKind::kMalloc) {
      evidence.interval = static_cast<double>(settings.coarser_interval());
    }
    births.insert(births.end(), births_[site].begin(), births_[site].end());
    auto freed =
        static_cast<double>(reading_.snapshot.sites[site].allocated.bytes);
    for (const Birth& birth : births_[site]) freed -= birth.bytes;
    freed = std::max(freed, 0.0);
    evidence.freed += freed;
    evidence.largest_block =
        std::max(evidence.largest_block, largest_blocks_[site]);
    if (std::ranges::count(tracked, site) == 0) continue;
    evidence.tracks.push_back(
        TrackOf(histories_[site], births_[site], evidence.now));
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

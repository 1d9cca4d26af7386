#include "cli/analysis/kernel_curve.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "cli/analysis/evidence.h"
#include "cli/analysis/rise.h"
#include "cli/analysis/trend.h"

namespace heapsift::cli {
namespace {

using Points = std::span<const Curve::Point>;

// Readings are further apart than this only where nothing was sampled. A
// history thins out with age, to one point in a sixteenth of it.
constexpr double kLongestPause = 1.5;
constexpr double kLongestShareOfAge = 1.0 / 6;
// Between gaps that are parts of one rise, such as those between scrapes.
constexpr double kMostChangeOfPace = 3;
constexpr Tolerance kOfAWatch = {kLeastRiseInWatch, 0};

// So many intervals pass without a sample about once in a thousand gaps.
constexpr double kMostUnsampledIntervals = 7;

// Whether the blocks and mappings born just after `time` come to about `rise`.
// Were they much more, the process could be touching them still. A rise that
// `may_go_on` needs more than a few samples that allow for it.
bool IsExplainedByBirths(const Capture& capture, const Process& process,
                         double time, double rise, bool may_go_on) {
  double born = 0;
  double variance = 0;
  const auto is_near = [&](int64_t nanos) {
    const double after = capture.SecondsAfterStart(nanos) - time;
    return after > -1.5 * kNanosPerTick / 1e9 && after < kLongestPause;
  };
  for (const SiteDetail& detail : process.details) {
    for (const Snapshot::Sample& sample : detail.samples) {
      if (!is_near(sample.birth_monotonic_nanos)) continue;
      born += BytesOf(sample);
      variance += VarianceOf(sample, static_cast<double>(sample.size));
    }
    for (const Snapshot::Region& region : detail.regions) {
      if (is_near(region.birth_monotonic_nanos) &&
          !region.Is(v2::RegionSlot::kOfAllocator) &&
          !region.Is(v2::RegionSlot::kInaccessible))
        born += static_cast<double>(region.size);
    }
  }
  // Headers and rounding may add half, and some was resident before `time`.
  constexpr double kMostOverhead = 1.5;
  constexpr double kLeastTouched = 0.8;
  const double noise = 2 * std::sqrt(variance);
  if (may_go_on && born - noise < rise / 2) return false;
  double resident = rise;
  for (const KernelReading& reading : process.readings) {
    if (is_near(reading.monotonic_nanos)) {
      resident = process.readings.back().resident - reading.resident;
      break;
    }
  }
  return rise < kMostOverhead * born + noise &&
         resident > kLeastTouched * born - noise;
}

// The pace of some readings that have no gap. 0 unless they show growth.
double PaceOf(Points points) {
  Curve watched;
  for (const Curve::Point& point : points)
    watched.points.push_back({point.time - points.front().time, point.level});
  // A few seconds cannot tell a step from a change of pace, so a rise that goes
  // on through all of them has its mean pace.
  constexpr int kParts = 4;
  const double rise = watched.level() - watched.points.front().level;
  double least_gain = rise;
  for (int i = 0; i < kParts; ++i) {
    least_gain = std::min(least_gain,
                          watched.At(watched.now() * (i + 1) / kParts).level -
                              watched.At(watched.now() * i / kParts).level);
  }
  if (watched.now() >= ShortestRise(0) && rise >= kOfAWatch.least_rise &&
      kMostChangeOfPace * kParts * least_gain > rise)
    return rise / watched.now();
  const Trend trend = JudgeTrend(watched, kOfAWatch);
  return trend.is_growing() ? trend.bytes_per_second : 0;
}

// What a forked child's figures repeat of its parent's.
double InheritedBytes(const Capture& capture, const StartUps& start_ups,
                      const Process& child) {
  const uint64_t parent_pid = child.header.process.parent_pid;
  const auto parent = std::ranges::find(
      capture.processes, parent_pid,
      [](const Process& one) { return one.header.process.pid; });
  if (parent_pid == 0 || parent == capture.processes.end() ||
      parent->readings.empty() || child.readings.empty())
    return 0;
  const auto after =
      std::ranges::find_if(parent->readings, [&](const KernelReading& reading) {
        return capture.SecondsAfterStart(reading.monotonic_nanos) >=
               start_ups.StartOf(child);
      });
  return std::min(
      (after != parent->readings.end() ? *after : parent->readings.back())
          .anonymous,
      child.readings.front().anonymous);
}

// Empty unless its last reading still holds.
std::optional<Curve> CurveOfProcess(const Capture& capture,
                                    const Process& process,
                                    KernelFigure figure) {
  if (process.readings.empty() || !process.has_ledger()) return std::nullopt;
  // A dead descendant may simply have ended earlier.
  if ((process.live || &process == &capture.root()) &&
      !HasPresentReading(capture, process))
    return std::nullopt;
  const double now = capture.SecondsLived();
  // Before its first reading, it held anything from nothing to that.
  std::vector<Curve::Point> read = {{std::min(
      capture.SecondsAfterStart(process.header.process.start_monotonic_nanos),
      now)}};
  for (const KernelReading& reading : process.readings) {
    read.push_back(
        {std::clamp(capture.SecondsAfterStart(reading.monotonic_nanos),
                    read.back().time, now),
         reading.*figure});
  }
  const auto ends_gap = [&](size_t i) {
    return i == 1 || EndsGap(Points(read).subspan(1), i - 1, now);
  };
  size_t last_gap = read.size() - 1;
  while (!ends_gap(last_gap)) --last_gap;
  const bool is_watched =
      read.back().time - read[last_gap].time >= kLongestPause / 2;

  const auto pace_before = [&](size_t i) {
    return (read[i].level - read[i - 1].level) /
           std::max(read[i].time - read[i - 1].time, kLongestPause);
  };
  // Whether the three gaps from the one that ends at `i` rose alike, and began
  // with readings of our own, which no allocation has timed.
  const double last_look =
      capture.SecondsAfterStart(process.header.kernel.look_monotonic_nanos);
  const auto begins_run = [&](size_t i) {
    if (i < 2 || i + 2 >= read.size() || read[i - 1].time <= last_look ||
        !ends_gap(i) || !ends_gap(i + 1) || !ends_gap(i + 2))
      return false;
    const auto [low, high] =
        std::minmax({pace_before(i), pace_before(i + 1), pace_before(i + 2)});
    return low > 0 && high < kMostChangeOfPace * low;
  };
  // A rise that goes on after a gap has been going on within it.
  const auto pace_within = [&](size_t i) {
    if (begins_run(i) || begins_run(i - 1) || (i > 2 && begins_run(i - 2)))
      return pace_before(i);
    if (begins_run(i + 1)) return pace_before(i + 1);
    return i == last_gap ? PaceOf(Points(read).subspan(i)) : 0;
  };

  Curve curve;
  for (size_t i = 1; i < read.size(); ++i) {
    const Curve::Point& before = read[i - 1];
    const double rise = read[i].level - before.level;
    if (ends_gap(i) && rise < 0)
      curve.points.push_back({before.time, read[i].level});
    if (ends_gap(i) && rise > 0) {
      const double gap = read[i].time - before.time;
      const double pace = pace_within(i);
      const double seconds = pace > 0 ? std::min(rise / pace, gap) : 0;
      curve.points.push_back({before.time, read[i].level - pace * seconds});
      curve.points.push_back(
          {read[i].time - seconds, read[i].level - pace * seconds});
      // It may be an even rise that no sample has hit, which a watch would
      // show.
      const bool may_go_on =
          !is_watched &&
          rise < kMostUnsampledIntervals *
                     static_cast<double>(process.header.settings.interval) &&
          rise / gap * kLongestPause > kOfAWatch.least_rise;
      if (read[i].time > now / 2 && gap > kLongestPause &&
          !(rise > kOfAWatch.least_rise &&
            IsExplainedByBirths(capture, process, before.time, rise,
                                may_go_on)))
        curve.guessed_bytes += rise;
    }
    curve.points.push_back(read[i]);
  }
  curve.points.push_back({now, read.back().level});
  return curve;
}

}  // namespace

bool EndsGap(std::span<const Curve::Point> read, size_t i, double now) {
  const double gap = read[i].time - read[i - 1].time;
  return gap > kLongestPause &&
         (gap > kLongestShareOfAge * (now - read[i].time) ||
          (i > 1 && IsPause(gap, read[i - 1].time - read[i - 2].time)));
}

bool HasPresentReading(const Capture& capture, const Process& process) {
  if (process.readings.empty()) return false;
  if (process.resident_bytes) return true;
  const double now = capture.SecondsLived();
  const double age =
      now - capture.SecondsAfterStart(process.readings.back().monotonic_nanos);
  // No free causes a look.
  constexpr double kLeastFreed = 8 << 20;
  const auto then = static_cast<double>(process.header.kernel.heap);
  const double freed =
      then - static_cast<double>(process.header.totals.live_bytes);
  const bool was_read_at_kill = process.oom_kill && process.oom_kill->resident;
  return was_read_at_kill ||
         (age <= std::max(kLongestPause, ShortestRise(now)) &&
          freed <= std::max(kLeastFreed, process.readings.back().resident / 2));
}

Trend WatchedTrendOf(const Capture& capture, KernelFigure figure) {
  Trend trend;
  for (const Process& process : capture.processes) {
    if (process.has_ledger()) continue;
    std::vector<Curve::Point> points;
    for (const KernelReading& reading : process.readings) {
      points.push_back(
          {capture.SecondsAfterStart(reading.monotonic_nanos),
           &process == &capture.root() ? reading.*figure : reading.anonymous});
    }
    if (points.size() > 1) trend.bytes_per_second += PaceOf(points);
  }
  if (!capture.watch || trend.bytes_per_second <= 0) return {};
  trend.verdict = Verdict::kGrowing;
  trend.error = trend.bytes_per_second / kMostChangeOfPace;
  trend.seconds = capture.watch->seconds;
  return trend;
}

std::optional<Curve> KernelCurveOf(const Capture& capture,
                                   KernelFigure figure) {
  // A dead process was last read a little before it was last seen.
  double end = 0;
  for (const Process& process : capture.processes) {
    if (!process.readings.empty())
      end = std::max(end, capture.SecondsAfterStart(
                              process.readings.back().monotonic_nanos));
  }
  Curve sum;
  sum.is_of_kernel = true;
  for (const double time : MomentsUntil(std::min(end, capture.SecondsLived())))
    sum.points.push_back({time});
  bool is_known = false;
  const StartUps start_ups(capture);
  for (const Process& process : capture.processes) {
    const bool is_root = &process == &capture.root();
    // What a dead descendant held is no part of a live service.
    if (!process.live && capture.root().live) continue;
    const std::optional<Curve> own = CurveOfProcess(
        capture, process, is_root ? figure : &KernelReading::anonymous);
    const double inherited =
        is_root ? 0 : InheritedBytes(capture, start_ups, process);
    const double added =
        process.readings.empty()
            ? 0
            : std::max(process.readings.back().anonymous - inherited, 0.0);
    // Then it has not been seen to be steady.
    if (!own || start_ups.IsInDoubt(process)) sum.guessed_bytes += added;
    if (!own) continue;
    is_known = true;
    const double start = start_ups.StartOf(process);
    const double started = start_ups.EndOf(process);
    for (Curve::Point& point : sum.points) {
      if (started > 0 || point.time >= start)
        point.level += std::max(
            own->At(std::max(point.time, started)).level - inherited, 0.0);
    }
    sum.guessed_bytes += own->guessed_bytes;
  }
  return is_known ? std::optional(sum) : std::nullopt;
}

}  // namespace heapsift::cli

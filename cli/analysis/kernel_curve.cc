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
// The least that counts in the few seconds of a watch.
constexpr Tolerance kOfAWatch = {128 << 10, 0};

// Whether the blocks and mappings born just after `time` come to about `rise`.
// Were they much more, the process could be touching them still.
bool IsExplainedByBirths(const Capture& capture, const Process& process,
                         double time, double rise) {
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
  const Trend trend = JudgeTrend(watched, kOfAWatch);
  return trend.is_growing() ? trend.bytes_per_second : 0;
}

}  // namespace

std::optional<Curve> KernelCurveOf(const Capture& capture,
                                   const Process& process,
                                   KernelFigure figure) {
  if (process.readings.empty() || !process.has_ledger()) return std::nullopt;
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
    return i == 1 || read[i].time - read[i - 1].time >
                         std::max(kLongestPause,
                                  kLongestShareOfAge * (now - read[i].time));
  };
  size_t last_gap = read.size() - 1;
  while (!ends_gap(last_gap)) --last_gap;

  Curve curve;
  for (size_t i = 1; i < read.size(); ++i) {
    const Curve::Point& before = read[i - 1];
    const double rise = read[i].level - before.level;
    if (ends_gap(i) && rise < 0)
      curve.points.push_back({before.time, read[i].level});
    if (ends_gap(i) && rise > 0) {
      // A rise that goes on after the gap has been going on within it.
      const double pace = i == last_gap ? PaceOf(Points(read).subspan(i)) : 0;
      const double gap = read[i].time - before.time;
      const double seconds = pace > 0 ? std::min(rise / pace, gap) : 0;
      curve.points.push_back({before.time, read[i].level - pace * seconds});
      curve.points.push_back(
          {read[i].time - seconds, read[i].level - pace * seconds});
      if (read[i].time > now / 2 && gap > kLongestPause &&
          !(rise > kOfAWatch.least_rise &&
            IsExplainedByBirths(capture, process, before.time, rise)))
        curve.guessed_bytes += rise;
    }
    curve.points.push_back(read[i]);
  }
  // It may have lived on unseen, as under a filter of its own.
  if (now - read.back().time > std::max(kLongestPause, ShortestRise(now)) &&
      (process.live || &process == &capture.root()))
    return std::nullopt;
  curve.points.push_back({now, read.back().level});
  return curve;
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
  for (const Process& process : capture.processes) {
    const bool is_root = &process == &capture.root();
    // What a dead descendant held is no part of a live service.
    if (!process.live && capture.root().live) continue;
    const std::optional<Curve> own = KernelCurveOf(
        capture, process, is_root ? figure : &KernelReading::anonymous);
    if (!own) {
      // It has not been seen to be steady, if it is large enough to matter.
      if (!process.readings.empty())
        sum.guessed_bytes += process.readings.back().anonymous;
      continue;
    }
    is_known = true;
    const double started = EndOfStartUp(capture, process);
    for (Curve::Point& point : sum.points)
      point.level += own->At(std::max(point.time, started)).level;
    sum.guessed_bytes += own->guessed_bytes;
  }
  return is_known ? std::optional(sum) : std::nullopt;
}

}  // namespace heapsift::cli

#include "cli/analysis/trend.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace heapsift::cli {
namespace {

using Birth = Evidence::Birth;
using Level = Evidence::Level;

constexpr double kShortestSeconds = 1.5;
constexpr double kLeastRise = 32 << 10;
// Where nothing was ever freed, each sample is proof of growth at its time.
constexpr uint64_t kFewestIfNoneFreed = 6;
constexpr uint64_t kFewest = 16;
constexpr double kSamplesThatSettle = 40;
// How far a real leak's pace may stray from even, as a share of its total.
constexpr double kUnevenness = 0.18;

// Anything shorter may be one task that has yet to finish.
double ShortestGrowth(const Evidence& evidence) {
  return std::clamp(evidence.now / 10, kShortestSeconds, 300.0);
}

// The births from one moment to another.
struct Window {
  double length() const { return end - start; }
  double rate() const { return bytes / length(); }

  double start = 0;
  double end = 0;
  double bytes = 0;
  double variance = 0;
  uint64_t samples = 0;
  // The mean gap at a random moment. For bursts, it is their period.
  double usual_gap = 0;
  double longest_gap = 0;
  double last_gap = 0;
  // The furthest that its sum lies from a straight line, as a share of all.
  double deviation = 0;
};

std::optional<Window> Measure(std::span<const Birth> births, double end) {
  if (births.size() < 4) return std::nullopt;
  Window window = {.end = end, .last_gap = end - births.back().time};
  double previous = births.front().time;
  for (const Birth& birth : births) {
    window.bytes += birth.bytes;
    window.variance += birth.variance;
    window.samples += birth.samples;
    const double gap = birth.time - std::exchange(previous, birth.time);
    window.usual_gap += gap * gap / (births.back().time - births.front().time);
    window.longest_gap = std::max(window.longest_gap, gap);
  }
  if (window.bytes < kLeastRise) return std::nullopt;
  // On average, the onset lies that far before the first birth.
  window.start = std::max(births.front().time - window.usual_gap / 2, 0.0);
  double sum = 0;
  for (const Birth& birth : births) {
    const double even = (birth.time - window.start) / window.length();
    const double before = std::exchange(sum, sum + birth.bytes / window.bytes);
    window.deviation = std::max({window.deviation, even - before, sum - even});
  }
  return window;
}

// Whether blocks were born throughout the window, and up to its end.
bool IsSustained(const Window& window, const Evidence& evidence) {
  const double length = window.length();
  const double noise = std::sqrt(window.variance) / window.bytes;
  const double burstiness = window.usual_gap / length;
  if (length < ShortestGrowth(evidence) || burstiness > 0.34 ||
      window.last_gap >
          std::min(2.5 * window.longest_gap + 0.3, 0.35 * length) ||
      window.deviation > std::hypot(kUnevenness, 1.5 * noise, burstiness)) {
    return false;
  }
  // A cache that is nearly full still takes some, but ever less.
  const double in_last_third =
      window.bytes + evidence.SurvivorsBefore(window.start) -
      evidence.SurvivorsBefore(window.end - length / 3);
  return in_last_third / window.bytes >
         1.0 / 3 - std::max({0.08, 1.15 * noise, 0.7 * burstiness});
}

// A window that leaves out much of the life must begin where the pace rose.
// Otherwise it is only the tail of something that is slowing down.
bool BeginsAtOnset(const Window& window, const Evidence& evidence) {
  if (evidence.now - window.start > 0.8 * evidence.now) return true;
  const double from = std::max(window.start - window.length(),
                               std::min(evidence.now / 10, window.start / 2));
  const double before =
      evidence.SurvivorsBefore(window.start) - evidence.SurvivorsBefore(from);
  return before < 0.6 * window.rate() * (window.start - from);
}

// Of the sites that no history has covered since some time.
struct Unwatched {
  double freed;
  double held;
};

Unwatched UnwatchedSince(double time, const Evidence& evidence) {
  Unwatched rest = {evidence.freed, evidence.sums.back()};
  for (const Evidence::Track& track : evidence.tracks) {
    if (track.held.front().time > time) continue;
    rest.freed -= track.freed;
    rest.held -= track.held.back().bytes;
  }
  return rest;
}

// Whether the memory held has risen as the births suggest.
bool LevelHasRisen(const Window& window, const Evidence& evidence) {
  const double total = evidence.sums.back();
  const double span = evidence.now - window.start;
  const Unwatched unwatched = UnwatchedSince(window.start + span / 2, evidence);
  // Without a history: a cache that had turned over that often would have no
  // old blocks left.
  if (unwatched.freed > window.bytes / 5 &&
      (unwatched.freed < 5 * unwatched.held || span < 0.8 * evidence.now))
    return false;
  double young = 0;  // The working set, which the present level includes.
  if (window.end < evidence.now)
    young = std::max(total - evidence.SurvivorsBefore(window.end) -
                         window.rate() * (evidence.now - window.end),
                     0.0);
  struct Test {
    double part_of_span, least_share, deviations;
  };
  for (const Test test :
       {Test{0.9, 0.4, 1.5}, {0.5, 0.3, 1.5}, {0.25, 0.4, -1}}) {
    const double time = evidence.now - test.part_of_span * span;
    const double born = total - evidence.SurvivorsBefore(time);
    const double lost = evidence.LostAt(time);
    const double noise = std::sqrt(evidence.interval * 2 * lost);
    if (born - lost - test.deviations * noise <
            test.least_share * (born - young) &&
        lost > 0)
      return false;
  }
  // A batch has been as high before.
  const double at_onset = evidence.HeldAt(window.start);
  for (const Evidence::Track& track : evidence.tracks) {
    for (const Level& level : track.held) {
      if (level.time > evidence.now / 20 && level.time < window.start &&
          evidence.HeldAt(level.time) > at_onset + 0.4 * (total - at_onset)) {
        return false;
      }
    }
  }
  return true;
}

// Positions of births to try as the first of a window: spread evenly by count,
// and by the logarithm of age.
std::vector<size_t> FirstBirths(const Evidence& evidence) {
  constexpr size_t kByCount = 32;
  const std::vector<Birth>& births = evidence.births;
  std::vector<size_t> firsts;
  for (size_t i = 0; i < kByCount; ++i) {
    firsts.push_back(i * births.size() / kByCount);
    firsts.push_back(std::min(i / 4, births.size()));
  }
  for (double age = evidence.now; age > ShortestGrowth(evidence) / 2;) {
    firsts.push_back(
        std::ranges::lower_bound(births, evidence.now - age, {}, &Birth::time) -
        births.begin());
    age *= 0.93;
  }
  std::ranges::sort(firsts);
  firsts.erase(std::unique(firsts.begin(), firsts.end()), firsts.end());
  return firsts;
}

bool IsGrowth(const Window& window, const Evidence& evidence) {
  const double total = evidence.sums.back();
  const bool is_simple =
      evidence.freed < total / 50 && total - window.bytes < window.bytes / 2;
  const double left_out = total - evidence.SurvivorsBefore(window.end);
  return window.samples >= (is_simple ? kFewestIfNoneFreed : kFewest) &&
         (window.end >= evidence.now ||
          left_out > window.rate() * (evidence.now - window.end)) &&
         IsSustained(window, evidence) && BeginsAtOnset(window, evidence) &&
         LevelHasRisen(window, evidence);
}

// The longest and most even one.
std::optional<Window> FindGrowth(const Evidence& evidence) {
  const std::span<const Birth> births = evidence.births;
  const auto score = [](const Window& window) {
    return window.length() * (1 - 2 * window.deviation);
  };
  std::optional<Window> best;
  for (const size_t first : FirstBirths(evidence)) {
    if (first == births.size()) continue;
    // The youngest blocks may be a working set on top of the leak.
    for (const double trim : {0.0, 0.03, 0.1, 0.25}) {
      if (trim > 0 && evidence.freed < evidence.sums.back() / 50) break;
      const double end =
          evidence.now - trim * (evidence.now - births[first].time);
      const auto last =
          trim > 0 ? std::ranges::lower_bound(births, end, {}, &Birth::time)
                   : births.end();
      const std::optional<Window> window =
          Measure({births.begin() + static_cast<ptrdiff_t>(first), last}, end);
      if (window && (!best || score(*window) > score(*best)) &&
          IsGrowth(*window, evidence))
        best = window;
    }
  }
  return best;
}

Trend TrendOf(const Window& window, const Evidence& evidence) {
  Trend trend = {Verdict::kGrowing, window.rate(), 0,
                 evidence.now - window.start};
  double variance = window.variance;
  // Part of what is born may only replace what is freed.
  const double from = window.start + window.length() / 5;
  const double lost = evidence.LostAt(from) + evidence.LostAt(window.end);
  const double replaced = evidence.LostAt(from) - evidence.LostAt(window.end);
  if (replaced > 3 * std::sqrt(evidence.interval * lost) &&
      replaced < 0.7 * window.bytes) {
    trend.bytes_per_second -= replaced / (window.end - from);
    variance += evidence.interval * lost;
  }
  trend.error = std::hypot(2 * std::sqrt(variance),
                           window.bytes * window.usual_gap / window.length()) /
                window.length();
  return trend;
}

// The moments at which the tracks together rose above all that they had been,
// never to fall back. A fall by half starts the list again.
//
// A sample makes a point just before it counts, and the next point may be long
// in coming. So a rise has the time of the last point that was without it.
std::vector<Level> Steps(const Evidence& evidence) {
  std::vector<double> times;
  for (const Evidence::Track& track : evidence.tracks) {
    for (const Level& level : track.held) times.push_back(level.time);
  }
  std::ranges::sort(times);
  std::vector<Level> steps;
  double highest = 0;
  double last_seen = 0;
  double previous = times.empty() ? 0 : times.front();
  for (const double time : times) {
    const double risen = std::exchange(previous, time);
    double held = 0;
    for (const Evidence::Track& track : evidence.tracks) {
      if (time >= track.held.front().time) held += LevelAt(track.held, time);
    }
    // After a move, the new block's site gets the history at a later point.
    if (time == times.back()) {
      held = std::max(held,
                      evidence.sums.back() - evidence.SurvivorsBefore(risen));
    }
    if (held > 0) last_seen = time;
    if (held < highest / 2 &&
        (held > 0 || time - last_seen > evidence.now / 20))
      steps.clear();
    while (held > 0 && !steps.empty() && steps.back().bytes > 1.01 * held)
      steps.pop_back();
    if (held > (steps.empty() ? highest : steps.back().bytes) * 1.001) {
      if (!steps.empty() && steps.back().time == risen) steps.pop_back();
      steps.push_back({risen, held});
    }
    highest = std::max(highest, held);
  }
  return steps;
}

std::optional<Trend> FindGrowingBuffer(const Evidence& evidence,
                                       double variance) {
  // The level of many small blocks is too noisy to be followed step by step.
  const double total = evidence.sums.back();
  if (evidence.largest_block < total / 8 &&
      (evidence.largest_block < 4 * evidence.interval ||
       std::sqrt(variance) > total / 30))
    return std::nullopt;
  std::vector<Level> steps = Steps(evidence);
  if (steps.size() < 3) return std::nullopt;
  const Level first = steps.front();
  const Level before = steps[steps.size() - 2];
  const Level last = steps.back();
  const double span = last.time - first.time;
  const double rate = (last.bytes - first.bytes) / span;
  // A buffer that doubles takes ever longer for a step.
  const double next_step =
      (last.bytes - before.bytes) * last.bytes / before.bytes;
  const double middle = LevelAt(steps, first.time + span / 2);
  if (span < ShortestGrowth(evidence) || last.bytes < 1.5 * first.bytes ||
      evidence.sums.back() < 0.99 * last.bytes ||
      last.bytes - first.bytes < 8 * evidence.interval ||
      evidence.now - last.time > std::max(1.2 * next_step / rate, span / 10) ||
      std::abs((middle - first.bytes) / (last.bytes - first.bytes) - 0.5) >
          0.25) {
    return std::nullopt;
  }
  // At each step, such a buffer holds only what fitted into it before.
  const bool grows_by_factor =
      last.bytes - before.bytes >
      1.1 * (before.bytes - steps[steps.size() - 3].bytes);
  const double filled = grows_by_factor ? before.bytes / last.bytes : 1;
  return Trend{
      .verdict = Verdict::kGrowing,
      .bytes_per_second = filled * rate,
      .error = filled * rate *
               std::clamp((last.time - before.time) / span / 2, 0.05, 0.3),
      .seconds = std::min(evidence.now - first.time + first.bytes / rate,
                          evidence.now),
      .filled_share = filled};
}

// Judges the site as it was at its last birth.
std::optional<PastGrowth> FindPastGrowth(const Evidence& evidence) {
  const double pause = evidence.now - evidence.births.back().time;
  if (pause < evidence.now / 50 || pause > evidence.now / 2)
    return std::nullopt;
  Evidence earlier = evidence;
  earlier.now -= pause;
  const std::optional<Window> window = FindGrowth(earlier);
  if (!window || window->length() < pause) return std::nullopt;
  const Trend trend = TrendOf(*window, earlier);
  return PastGrowth{trend.bytes_per_second, trend.seconds, pause};
}

// Whether the level is known to be no higher than it was a while ago.
bool IsSteady(const Evidence& evidence, double variance) {
  const double total = evidence.sums.back();
  const double time = 0.8 * evidence.now;
  const double born = total - evidence.SurvivorsBefore(time);
  const double lost = evidence.LostAt(time);
  if (born < total / 20 ||
      born - lost < total / 20 + 3 * std::sqrt(2 * variance / total * lost))
    return true;
  // Turned over many times, or no higher than it has been before.
  if (evidence.tracks.empty() && evidence.freed > 10 * total &&
      evidence.SurvivorsBefore(time) < total / 20 &&
      evidence.largest_block <
          std::min(total / 8, 4 * evidence.interval + (64 << 10)))
    return true;
  return std::ranges::any_of(
      evidence.tracks, [&](const Evidence::Track& track) {
        return std::ranges::any_of(track.held, [&](const Level& level) {
          return level.time < time && evidence.HeldAt(level.time) >
                                          0.95 * total - std::sqrt(variance);
        });
      });
}

}  // namespace

Trend JudgeTrend(const Evidence& evidence) {
  if (evidence.births.empty()) return {};
  if (const std::optional<Window> window = FindGrowth(evidence))
    return TrendOf(*window, evidence);
  const double total = evidence.sums.back();
  double variance = 0;
  for (const Birth& birth : evidence.births) variance += birth.variance;
  if (const std::optional<Trend> trend = FindGrowingBuffer(evidence, variance))
    return *trend;
  const bool has_few_samples = variance * kFewest > total * total;
  // Even a few samples settle it if all of them are old.
  const bool is_old = evidence.births.back().time < evidence.now / 10 &&
                      variance * 3 < total * total;
  Trend trend = {.past = FindPastGrowth(evidence)};
  if (evidence.now >= kShortestSeconds &&
      (has_few_samples ? is_old : IsSteady(evidence, variance))) {
    trend.verdict = Verdict::kSteady;
  } else if (variance * kSamplesThatSettle > total * total) {
    trend.wanted_interval = std::bit_floor(static_cast<uint64_t>(
        std::clamp(total / kSamplesThatSettle, 1.0, 0x1p40)));
  }
  return trend;
}

}  // namespace heapsift::cli

#include "cli/analysis/growth_facts.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "cli/analysis/evidence.h"
#include "cli/analysis/holders.h"

namespace heapsift::cli {
namespace {

using enum FactId;

// A site with less of the memory, or of its growth, is not the story.
constexpr double kMajorShare = 0.1;

Fact Rising(FactId id, const Capture& capture, const Trend& trend) {
  return Fact{
      id,
      {{"rate", trend.bytes_per_second},
       {"error_share", trend.error / std::max(trend.bytes_per_second, 1.0)},
       {"for", trend.seconds},
       {"onset", capture.SecondsLived() - trend.seconds}}}
      .AddIf(trend.mean_per_second > 0, "mean_rate", trend.mean_per_second);
}

Fact Stopped(FactId id, const PastGrowth& past) {
  return {id,
          {{"rate", past.bytes_per_second},
           {"for", past.seconds},
           {"ago", past.seconds_ago}}};
}

// The one that grew fastest, since a pause in the load also pauses a leak.
const Finding* FindStopped(const Explanation& explanation) {
  const double least = kNotableShare * explanation.RequestedIn(kMallocInUse);
  const Finding* fastest = nullptr;
  for (const Finding& finding : explanation.findings) {
    if (finding.trend.past && finding.kind == SiteKind::kMalloc &&
        finding.requested >= least &&
        (fastest == nullptr || finding.trend.past->bytes_per_second >
                                   fastest->trend.past->bytes_per_second))
      fastest = &finding;
  }
  return fastest;
}

void TellSites(const Explanation& explanation, Facts& facts) {
  const std::vector<const Finding*> growing = explanation.Growing();
  const Finding* stopped = FindStopped(explanation);
  // A thinly sampled leak takes longer to be seen to stop, and must not take
  // the lead meanwhile.
  if (stopped != nullptr &&
      (growing.empty() || stopped->trend.past->bytes_per_second >
                              growing.front()->CostPerSecond())) {
    facts.push_back(Stopped(kGrewAndStopped, *stopped->trend.past));
    facts.back().values["site"] = &stopped->lead.call();
  }
  if (growing.empty()) return;
  const Finding& fastest = *growing.front();
  const Trend cost = fastest.TrendOfCost();
  const double requested = fastest.trend.bytes_per_second;
  const bool is_block = fastest.kind == SiteKind::kMalloc;
  const bool is_recycled = MayBeRecycled(fastest);
  Fact fact = Rising(fastest.is_being_touched ? kBeingTouched : kGrowing,
                     explanation.capture, cost);
  fact.values["site"] = &fastest.lead.call();
  facts.push_back(
      fact.AddIf(!is_block && !fastest.resident, "of_addresses", 1.0)
          .AddIf(is_block && requested > 2 * cost.bytes_per_second, "requested",
                 requested)
          .AddIf(is_recycled, "recycled", 1.0)
          .AddIf(fastest.ruby_memory == RubyMemory::kPages, "of_pages", 1.0));
  if (const HolderShares holders =
          HoldersOfGrowth(explanation.capture, fastest);
      !holders.empty())
    facts.push_back({kHoldersOfGrowth, {{"holders", holders}}});
  if (is_recycled) facts.push_back({kRecycled});
  if (growing.size() > 1)
    facts.push_back(
        {kOthersGrow, {{"count", static_cast<double>(growing.size() - 1)}}});
}

void TellReplacements(const Explanation& explanation, Facts& facts) {
  const Finding* fastest = nullptr;
  double count = 0;
  for (const Finding& finding : explanation.findings) {
    if (finding.hindrance != Finding::kMayReplace) continue;
    ++count;
    if (fastest == nullptr ||
        finding.trend.bytes_per_second > fastest->trend.bytes_per_second)
      fastest = &finding;
  }
  if (fastest == nullptr) return;
  facts.push_back(Fact{kMayReplace,
                       {{"site", &fastest->lead.call()},
                        {"rate", fastest->trend.bytes_per_second}}}
                      .AddIf(count > 1, "count", count));
}

void TellGrowthOfWhole(const Explanation& explanation, Facts& facts) {
  const Capture& capture = explanation.capture;
  const Growth& growth = explanation.growth;
  const Trend& kernel = growth.of_kernel();
  if (kernel.is_growing() && !capture.first_recorded().has_ledger()) {
    const std::optional<Part> part = growth.remainder->part;
    facts.push_back(
        Fact{kRoseInWatch,
             {{"rate", kernel.bytes_per_second}, {"for", kernel.seconds}}}
            .AddIf(part.has_value(), "part",
                   static_cast<double>(part.value_or(kUnexplained))));
    return;
  }
  if (kernel.is_growing())
    facts.push_back(Rising(growth.rss.is_growing() ? kRssGrowing : kHeldGrowing,
                           capture, kernel));
  if (const std::optional<Spread>& spread = growth.spread) {
    facts.push_back(Rising(kHeapGrowing, capture, growth.heap));
    if (spread->lines > 0) {
      facts.push_back(
          Fact{spread->is_one_line ? kLikelySite : kSpread,
               {{"rate", spread->bytes_per_second},
                {"count", static_cast<double>(spread->lines)}}}
              .AddIf(spread->caller != nullptr, "site", spread->caller));
    }
  }
  if (const std::optional<Remainder>& rest = growth.remainder) {
    facts.push_back(Fact{kNotInSites, {{"rate", rest->bytes_per_second}}}.AddIf(
        rest->part.has_value(), "part",
        static_cast<double>(rest->part.value_or(kUnexplained))));
  } else if (growth.sites_per_second - growth.sites_error >
                 (1 + 3 * kMajorShare) *
                     std::max(kernel.bytes_per_second + kernel.error, 0.0) &&
             kernel.verdict != Verdict::kUnknown) {
    facts.push_back({kFasterThanRss, {{"rate", growth.sites_per_second}}});
  }
}

void TellLimit(const Explanation& explanation, Facts& facts) {
  const Capture& capture = explanation.capture;
  Fact unseen = {kGrowthUnseen};
  for (const Process& process : capture.processes) {
    if (process.is_paused()) unseen.pids.push_back(process.pid);
  }
  if (!unseen.pids.empty()) {
    if (unseen.pids.size() == capture.processes.size()) unseen.pids.clear();
    facts.push_back(std::move(unseen));
  }
  if (const std::optional<double> seconds = explanation.SecondsToLimit()) {
    facts.push_back({!capture.is_limited_by_cgroup ? kRunsOutOfMemory
                     : capture.cgroup && capture.cgroup->limit_throttles
                         ? kReachesThrottle
                         : kReachesCgroupLimit,
                     {{"in", *seconds}}});
  }
}

// Of RSS, when that is not growing.
Fact DescribeRss(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  const Trend& rss = explanation.growth.rss;
  const std::optional<Curve>& curve = explanation.growth.rss_curve;
  if (rss.past) return Stopped(kRssStopped, *rss.past);
  if (!rss.is_steady() && rss.doubt == Trend::kTooYoung) return {kTooYoung};
  if (!rss.is_steady() && rss.doubt == Trend::kUnseen) {
    const StartUps start_ups(capture);
    const auto young =
        std::ranges::count_if(capture.processes, [&](const Process& process) {
          return process.live && process.has_ledger() &&
                 !process.header.is_itself_attached() &&
                 start_ups.IsInDoubt(process);
        });
    if (curve && young != 0)
      return {kNewDescendants, {{"count", static_cast<double>(young)}}};
    // Each process's own figure has the pages that they share.
    const double most = capture.accounts ? capture.accounts->total() : HUGE_VAL;
    Fact fact = curve ? Fact{kRssRoseUnseen,
                             {{"size", std::min(curve->guessed_bytes, most)}}}
                : capture.root().header.kernel.resident != 0 &&
                        !capture.root().resident_bytes
                    ? Fact{kRssOutOfDate}
                    : Fact{kRssUnrecorded};
    if (curve && capture.processes.size() > 1) fact.values["at_most"] = 1.0;
    if (capture.watch) {
      fact.values["watched"] = capture.watch->seconds;
      fact.values["change"] = capture.watch->change;
    }
    return fact;
  }
  if (explanation.growth.has_unseen_peak) return {kRssPeaksUnseen};
  constexpr double kPage = 4096;
  double lowest = curve->level();
  double highest = lowest;
  for (const Curve::Point& point : curve->points) {
    if (point.time < curve->now() - rss.seconds) continue;
    lowest = std::min(lowest, point.level);
    highest = std::max(highest, point.level);
  }
  const bool is_level =
      rss.is_steady() || explanation.growth.is_level_but_for_copies;
  return {is_level ? kRssSteady : kRssUneven,
          {{"range", std::max({highest - lowest, curve->guessed_bytes, kPage})},
           {"for", rss.seconds}}};
}

// A finer interval does nothing for blocks that have been allocated already.
bool StillAllocates(const Capture& capture, const Finding& finding) {
  for (const Row& row : finding.rows) {
    for (const Snapshot::Sample& sample : row.detail().samples) {
      if (2 * capture.SecondsAfterStart(sample.birth_monotonic_nanos) >
          capture.SecondsLived())
        return true;
    }
  }
  return false;
}

}  // namespace

Facts GrowthOfWhole(const Explanation& explanation) {
  if (explanation.capture.profile || explanation.query.figure != Figure::kInUse)
    return {};
  Facts facts;
  if (!explanation.growth.of_kernel().is_growing())
    facts.push_back(DescribeRss(explanation));
  TellGrowthOfWhole(explanation, facts);
  if (const double rate = explanation.growth.unrecorded_per_second; rate > 0) {
    facts.push_back(
        Fact{kOthersRoseInWatch,
             {{"rate", rate}, {"for", explanation.capture.watch->seconds}}}
            .AddIf(explanation.growth.of_kernel().is_growing(), "apart", 1.0));
  }
  if (const double rate = explanation.growth.copied_per_second; rate > 0) {
    facts.push_back(
        {kCopiedInWatch,
         {{"rate", rate}, {"for", explanation.capture.watch->seconds}}});
  }
  // A watch of seconds is no ground for a forecast.
  if (explanation.verdict() == Verdict::kGrowing &&
      explanation.capture.first_recorded().has_ledger())
    TellLimit(explanation, facts);
  return facts;
}

Facts GrowthOf(const Explanation& explanation) {
  Facts facts = GrowthOfWhole(explanation);
  if (facts.empty()) return facts;
  const Growth& growth = explanation.growth;
  Facts sites;
  TellSites(explanation, sites);
  // Without a history of RSS, the heap is all that can be shown to be steady.
  const bool is_still = growth.rss_curve
                            ? explanation.verdict() == Verdict::kSteady
                            : growth.heap.is_steady();
  if (sites.empty() && is_still && !growth.spread &&
      explanation.capture.first_recorded().has_ledger() &&
      std::ranges::none_of(explanation.findings, &Finding::hindrance) &&
      std::ranges::none_of(explanation.capture.processes, &Process::is_paused))
    sites.push_back({kNoGrowth});
  // Sites that are a small part of the growth come after the whole.
  const double whole =
      std::max(growth.remainder ? growth.remainder->bytes_per_second : 0,
               growth.spread ? growth.spread->resident_per_second : 0);
  facts.insert(whole > growth.sites_per_second && growth.sites_per_second > 0
                   ? std::ranges::find_if(facts,
                                          [](const Fact& fact) {
                                            return fact.id >= kGrowthUnseen;
                                          })
                   : facts.begin(),
               sites.begin(), sites.end());
  TellReplacements(explanation, facts);
  return facts;
}

std::optional<Fact> UnsettledOf(const Explanation& explanation) {
  const std::vector<const Finding*> growing = explanation.Growing();
  const Growth& growth = explanation.growth;
  const bool is_explained =
      growth.of_kernel().is_growing() && !growth.remainder && !growth.spread;
  if (growth.rss.is_steady() || is_explained) return std::nullopt;
  const double least =
      kMajorShare * std::max(explanation.RequestedIn(kMallocInUse),
                             explanation.capture.ResidentBytes().value_or(0));
  for (const Finding& finding : explanation.findings) {
    const uint64_t wanted = finding.WantedInterval();
    if (wanted == 0 || finding.requested < least ||
        !StillAllocates(explanation.capture, finding))
      continue;
    const Process& process =
        *std::ranges::max(finding.rows, {}, [](const Row& row) {
           return row.held.bytes;
         }).process;
    const SamplingSettings& settings = process.header.settings;
    // In the second case, its samples date from before the interval was
    // changed.
    const FactId id = settings.is_widened()         ? kUnsettledForRoom
                      : !process.live               ? kUnsettledWhenDead
                      : settings.interval <= wanted ? kUnsettledForTime
                                                    : kUnsettled;
    const Call& lead = finding.lead.call();
    // Or it would seem to take back the verdict on its namesake.
    const bool namesake_grows =
        std::ranges::any_of(growing, [&](const Finding* other) {
          return other->lead.call().function == lead.function &&
                 other->lead.call().line == lead.line;
        });
    return Fact{id,
                {{"site", &lead},
                 {"interval", static_cast<double>(wanted)},
                 {"pid", static_cast<double>(process.pid)}}}
        .AddIf(namesake_grows, "namesake_grows", 1.0);
  }
  return std::nullopt;
}

}  // namespace heapsift::cli

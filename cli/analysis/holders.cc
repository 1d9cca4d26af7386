#include "cli/analysis/holders.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/system.h"

namespace heapsift::cli {
namespace {

// A path with less is joined into a shorter one.
constexpr double kShareOfOwnPath = 0.05;
constexpr double kShareWorthAdvice = 0.15;
constexpr size_t kMostAdvisedHolders = 3;

struct Tally {
  void Add(const Tally& other) {
    bytes += other.bytes;
    blocks += other.blocks;
    samples += other.samples;
    for (const auto& [type, more] : other.by_type) by_type[type] += more;
  }

  double bytes = 0;
  double blocks = 0;
  uint64_t samples = 0;
  std::map<std::string, double> by_type = {};
};
// The keys have no type.
using Tallies = std::map<Holder, Tally>;

double BytesIn(const Tallies& tallies) {
  double bytes = 0;
  for (const auto& [holder, tally] : tallies) bytes += tally.bytes;
  return bytes;
}

using TalliesByAddress = std::map<const Holder*, Tally>;

void AddSample(const Process& process, const HeldSample& sample,
               TalliesByAddress& tallies) {
  tallies[&process.holders[sample.holder]].Add(
      {sample.bytes, sample.blocks, 1});
}

Tallies JoinTypes(const TalliesByAddress& by_address) {
  Tallies tallies;
  for (const auto& [holder, tally] : by_address) {
    Holder key = *holder;
    const std::string type = std::exchange(key.type, "");
    tallies[key].Add(tally);
    tallies[key].by_type[type] += tally.bytes;
  }
  return tallies;
}

// What a row that was not scanned holds is left out.
Tallies TallyBorn(const Finding& finding, int64_t from, int64_t until) {
  TalliesByAddress tallies;
  for (const Row& row : finding.rows) {
    for (const HeldSample& sample : row.detail().held) {
      if (sample.birth_monotonic_nanos >= from &&
          sample.birth_monotonic_nanos <= until)
        AddSample(*row.process, sample, tallies);
    }
  }
  return JoinTypes(tallies);
}

// Only where that makes fewer of them.
Tallies JoinSmallPaths(Tallies tallies) {
  const double least = kShareOfOwnPath * BytesIn(tallies);
  size_t longest = 0;
  for (const auto& [holder, tally] : tallies)
    longest = std::max(longest, holder.steps.size());
  for (size_t length = longest; length-- > 1;) {
    std::map<Holder, std::vector<Tallies::iterator>> by_start;
    for (auto entry = tallies.begin(); entry != tallies.end(); ++entry) {
      if (entry->second.bytes >= least || entry->first.steps.size() <= length)
        continue;
      Holder start = entry->first;
      start.steps.resize(length);
      by_start[start].push_back(entry);
    }
    for (const auto& [start, entries] : by_start) {
      if (entries.size() == 1 && !tallies.contains(start)) continue;
      for (const Tallies::iterator entry : entries) {
        tallies[start].Add(entry->second);
        tallies.erase(entry);
      }
    }
  }
  return tallies;
}

// The scan came a moment after the capture, and has samples of its own. So they
// are scaled to `scanned`, which is part of a whole of `bytes` and `blocks`.
HolderShares SharesOf(const Tallies& tallies, double scanned, double bytes,
                      double blocks) {
  const double total = BytesIn(tallies);
  HolderShares shares;
  if (total <= 0 || scanned <= 0) return shares;
  for (const auto& [holder, tally] : tallies) {
    const double scale = scanned / total;
    shares.push_back({holder, scale * tally.bytes, scale * tally.blocks,
                      scale * tally.bytes / bytes, tally.samples});
    const auto most = std::ranges::max_element(
        tally.by_type, {}, [](const auto& type) { return type.second; });
    if (most->second > tally.bytes / 2) shares.back().holder.type = most->first;
  }
  if (const double rest = bytes - scanned; rest >= 1) {
    shares.push_back({{.doubt = Holder::kUnscanned},
                      rest,
                      blocks * rest / bytes,
                      rest / bytes,
                      0});
  }
  std::ranges::stable_sort(shares, std::greater(), &HolderShare::bytes);
  return shares;
}

HolderShares SharesOf(const Tallies& tallies, const Finding& finding) {
  double scanned = 0;
  for (const Row& row : finding.rows) {
    if (!row.process->holders.empty())
      scanned += static_cast<double>(row.held.bytes);
  }
  return SharesOf(tallies, scanned, finding.requested, finding.count);
}

// What is in the same elements of one container needs the same remedy.
HolderShares JoinWithinContainers(const HolderShares& shares) {
  HolderShares joined;
  for (const HolderShare& share : shares) {
    const std::vector<std::string>& steps = share.holder.steps;
    const auto shared_steps = [&](const HolderShare& other) {
      return std::span(steps.begin(),
                       std::ranges::mismatch(steps, other.holder.steps).in1);
    };
    const auto same =
        std::ranges::find_if(joined, [&](const HolderShare& other) {
          return share.share >= kShareOfOwnPath &&
                 other.holder.state == share.holder.state &&
                 std::ranges::count(shared_steps(other), "[*]") != 0;
        });
    if (same == joined.end()) {
      joined.push_back(share);
      continue;
    }
    same->holder.steps.resize(shared_steps(*same).size());
    same->share += share.share;
  }
  std::ranges::stable_sort(joined, std::greater(), &HolderShare::share);
  return joined;
}

// Of a dict and its first table, a list, a float, or a tuple of up to twenty.
// From 3.14, also of an int of one digit.
bool HasSizeOfRecycled(uint64_t size, uint64_t version) {
  constexpr uint64_t kInt = 28;
  if (version >= RuntimeVersion(3, 14) && (size == kInt || size == kInt + 4))
    return true;
  constexpr uint64_t kFloat = 24;
  constexpr uint64_t kShortestTuple = 48;
  constexpr uint64_t kLongestTuple = 208;
  return size == kFloat || (size % sizeof(uint64_t) == 0 &&
                            size >= kShortestTuple && size <= kLongestTuple);
}

}  // namespace

HolderShares EveryHolderOf(const Finding& finding) {
  return SharesOf(TallyBorn(finding, INT64_MIN, INT64_MAX), finding);
}

HolderShares HoldersOf(const Finding& finding) {
  return SharesOf(JoinSmallPaths(TallyBorn(finding, INT64_MIN, INT64_MAX)),
                  finding);
}

HolderShares HoldersOfHeap(const Capture& capture) {
  if (!capture.accounts) return {};
  TalliesByAddress tallies;
  double scanned = 0;
  double picked = 0;
  for (const Process& process : capture.processes) {
    std::vector<HeldSample> samples = process.held_picks;
    if (samples.empty()) {
      for (const SiteDetail& detail : process.details)
        samples.insert(samples.end(), detail.held.begin(), detail.held.end());
    }
    double bytes = 0;
    for (const HeldSample& sample : samples) bytes += sample.bytes;
    if (bytes <= 0 || !process.accounts) continue;
    // It may share most of the blocks that its samples stand for.
    const double own = process.accounts->parts[kMallocInUse];
    if (own <= 0) continue;
    for (HeldSample& sample : samples) {
      sample.bytes *= own / bytes;
      sample.blocks *= own / bytes;
      AddSample(process, sample, tallies);
    }
    scanned += own;
    if (!process.held_picks.empty()) picked += own;
  }
  const double in_use = capture.accounts->parts[kMallocInUse];
  if (picked <= kShareOfOwnPath * in_use) return {};
  return SharesOf(JoinSmallPaths(JoinTypes(tallies)), scanned, in_use, 0);
}

HolderShares HoldersOfGrowth(const Capture& capture, const Finding& finding) {
  constexpr double kFrom = 0.1;
  constexpr double kUntil = 0.5;
  constexpr uint64_t kFewestSamples = 12;
  const Trend& trend = finding.trend;
  const auto moment = [&](double share) {
    return capture.now_nanos -
           static_cast<int64_t>(
               std::min((1 - share) * trend.seconds * kNanosPerSecond, 0x1p61));
  };
  const Tallies early = TallyBorn(finding, moment(kFrom), moment(kUntil));
  uint64_t samples = 0;
  for (const auto& [holder, tally] : early) samples += tally.samples;
  // A table whose entries are rewritten keeps few old blocks, however it grows.
  const double expected = (kUntil - kFrom) * trend.seconds *
                          (trend.mean_per_second > 0 ? trend.mean_per_second
                                                     : trend.bytes_per_second);
  if (!finding.is_growing() || samples < kFewestSamples ||
      BytesIn(early) < expected / 2)
    return {};
  return SharesOf(JoinSmallPaths(early), finding);
}

bool MayBeRecycled(const Finding& finding) {
  if (finding.kind != SiteKind::kMalloc ||
      finding.lead.call().language != Language::kPython)
    return false;
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"dict", "list", "tuple", "float", "int"});
  double recycled = 0;
  double total = 0;
  for (const Row& row : finding.rows) {
    const SiteDetail& detail = row.detail();
    double fitting = 0;
    double sampled = 0;
    for (const Snapshot::Sample& sample : detail.samples) {
      sampled += BytesOf(sample);
      fitting +=
          HasSizeOfRecycled(sample.size,
                            row.process->header.reports[kPythonId].version)
              ? BytesOf(sample)
              : 0;
    }
    // A scan has also seen their types.
    double of_other_types = 0;
    for (const HeldSample& sample : detail.held) {
      const std::string& type = row.process->holders[sample.holder].type;
      if (!type.empty() && std::ranges::count(kTypes, type) == 0)
        of_other_types += sample.bytes;
    }
    recycled += std::clamp(sampled - of_other_types, 0.0, fitting);
    total += sampled;
  }
  return recycled > total / 2;
}

Facts AdviseOnHolders(const Capture& capture, const Finding& finding) {
  HolderShares shares = HoldersOfGrowth(capture, finding);
  const bool is_of_growth = !shares.empty();
  if (!is_of_growth) shares = HoldersOf(finding);
  // Where much may be lost, a doubtful path is probably one of stale pointers.
  double maybe_lost = 0;
  for (const HolderShare& share : shares) {
    if (share.holder.state == Holder::kLost ||
        share.holder.doubt == Holder::kStray)
      maybe_lost += share.share;
  }
  Facts advice;
  for (const HolderShare& share : JoinWithinContainers(shares)) {
    const Holder& holder = share.holder;
    if (share.share < kShareWorthAdvice || advice.size() == kMostAdvisedHolders)
      break;
    if (holder.state == Holder::kUnknown &&
        (holder.root == Holder::kNoRoot || holder.root == Holder::kCollector ||
         share.share < maybe_lost))
      continue;
    using enum FactId;
    if (holder.root == Holder::kRuby) {
      if (advice.empty())
        advice.push_back(
            {kLookAtRubyObjects,
             {{"site", &finding.lead.call()},
              {finding.is_growing() ? "grows" : "is_large", 1.0}}});
      continue;
    }
    const FactId id = holder.state == Holder::kUnknown ? kLookAtLikelyHolder
                      : holder.state == Holder::kHeld  ? kLookAtHolder
                      : holder.is_counted_cycle        ? kBreakCycle
                                                       : kFreeLost;
    Fact fact = {id,
                 {{"holders", HolderShares{share}}, {"share", share.share}}};
    // The first says what the share is of.
    fact.AddIf(advice.empty(), is_of_growth ? "of_growth" : "of_blocks", 1.0);
    advice.push_back(fact.AddIf(advice.empty(),
                                MayBeRecycled(finding) ? "made_by" : "site",
                                &finding.lead.call()));
  }
  return advice;
}

}  // namespace heapsift::cli

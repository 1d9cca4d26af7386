#include "cli/analysis/findings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/accounting/blocks_in_use.h"
#include "cli/analysis/plumbing.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

using Slot = v2::RegionSlot;

// Callers tell apart the users of a wrapper that we do not know.
constexpr size_t kCallersInGroup = 3;

// From the lead outwards. Only start-up code is left after main.
Calls LeadAndCallers(const Calls& calls) {
  Calls shown = {calls[LeadOf(calls)]};
  const Standing least = std::clamp(shown[0]->standing, Standing::kNative,
                                    Standing::kRuntimeLibrary);
  for (size_t i = LeadOf(calls) + 1;
       i < calls.size() && shown.size() <= kCallersInGroup &&
       shown.back()->function != "main";
       ++i) {
    if (calls[i]->standing >= least &&
        calls[i]->function != shown.back()->function)
      shown.push_back(calls[i]);
  }
  return shown;
}

std::string GroupKey(const Calls& calls) {
  Calls shown = LeadAndCallers(calls);
  // A JIT's tiers inline different callers.
  if (shown[0]->is_generated && shown[0]->standing > Standing::kNative)
    shown.resize(1);
  std::string key = absl::StrCat(shown[0]->file, ":", shown[0]->line);
  for (const Call* call : shown) absl::StrAppend(&key, "\n", call->function);
  return key;
}

std::string Via(const Calls& calls) {
  const size_t lead = LeadOf(calls);
  for (size_t i = lead; i-- > 0;) {
    // What an interpreter does for a line tells nothing about it.
    if (calls[lead]->standing <= Standing::kNative ||
        calls[i]->standing > Standing::kNative ||
        (calls[i]->standing == Standing::kNative && calls[i]->is_named &&
         !IsInterpreter(calls[i]->module))) {
      return " via " + calls[i]->function;
    }
  }
  return "";
}

struct SiteFigures {
  Part part = kMallocInUse;
  double requested = 0;
  double count = 0;
  double variance = 0;
  uint64_t samples = 0;
  double sampled = 0;  // The bytes that its samples stand for.
};

Part PartOf(const Snapshot::Region& region) {
  if (region.Is(Slot::kThread)) return kThreadStacks;
  if (region.Is(Slot::kOfFile)) return kFiles;
  return region.Is(Slot::kShared) ? kShared : kMappings;
}

std::vector<SiteFigures> MeasureSites(const Reading& reading) {
  const Snapshot& snapshot = reading.snapshot;
  std::vector<SiteFigures> figures(snapshot.sites.size());
  for (size_t i = 0; i < figures.size(); ++i) {
    const Snapshot::Site& site = snapshot.sites[i];
    if (site.kind != SiteKind::kMalloc) {
      figures[i].part =
          site.kind == SiteKind::kThread ? kThreadStacks : kMappings;
      continue;
    }
    const Amount& held = reading.HeldBy(site);
    figures[i].requested =
        static_cast<double>(std::max<int64_t>(held.bytes, 0));
    figures[i].count = static_cast<double>(std::max<int64_t>(held.objects, 0));
    // A profile has no samples. Blocks of its mean size stand in for them.
    const auto interval =
        static_cast<double>(snapshot.header.settings.interval);
    if (!(reading.is_profile || reading.shows_peak) || interval <= 1 ||
        figures[i].count == 0)
      continue;
    const double size = figures[i].requested / figures[i].count;
    if (size > 0)
      figures[i].variance =
          figures[i].requested * size / std::expm1(size / interval);
  }
  if (!reading.shows_peak) {
    for (const Snapshot::Sample& sample : snapshot.samples) {
      ++figures[sample.site].samples;
      figures[sample.site].sampled +=
          static_cast<double>(sample.weight.bytes) / Weight::kOne;
      figures[sample.site].variance +=
          VarianceOf(sample, static_cast<double>(sample.size));
    }
  }
  for (const Snapshot::Region& region : snapshot.regions) {
    if (snapshot.sites[region.site].kind == SiteKind::kMalloc ||
        !CountsAsHeld(reading, region))
      continue;
    SiteFigures& site = figures[region.site];
    site.part =
        reading.accounts && reading.site_uses[region.site].maps_shared_memory
            ? kShared
            : PartOf(region);
    site.requested += static_cast<double>(region.size);
    ++site.count;
    ++site.samples;
  }
  return figures;
}

class Grouper {
 public:
  Grouper(const Reading& reading, const CallTable& table,
          const EvidenceIndex& evidence, const LabelIndex& labels)
      : reading_(reading),
        table_(table),
        evidence_(evidence),
        labels_(labels),
        figures_(MeasureSites(reading)) {}

  std::vector<Finding> ByLineAndCallers() const;
  // One leak may be reached along many paths, each with too few samples.
  void UniteWhereThatShowsGrowth(std::vector<Finding>& findings) const;

 private:
  // The first string is the value of the dividing label.
  using Key = std::tuple<SiteKind, Part, std::string, std::string>;

  Calls CallsOf(uint32_t site, size_t most) const {
    const Snapshot& snapshot = reading_.snapshot;
    const Snapshot::Stack& stack = snapshot.stacks[snapshot.sites[site].stack];
    return table_.Of({snapshot.Frames(stack), stack.end}, most);
  }
  Finding Sum(const Key& key, std::vector<uint32_t> sites) const;

  const Reading& reading_;
  const CallTable& table_;
  const EvidenceIndex& evidence_;
  const LabelIndex& labels_;
  const std::vector<SiteFigures> figures_;
};

Finding Grouper::Sum(const Key& key, std::vector<uint32_t> sites) const {
  Finding finding;
  std::tie(finding.kind, finding.part, finding.label, std::ignore) = key;
  double variance = 0;
  double sampled = 0;
  for (const uint32_t site : sites) {
    sampled += figures_[site].sampled;
    finding.requested += figures_[site].requested;
    finding.count += figures_[site].count;
    finding.samples += figures_[site].samples;
    finding.allocated +=
        static_cast<double>(reading_.snapshot.sites[site].allocated.bytes);
    variance += figures_[site].variance;
    if (!reading_.accounts) continue;
    finding.resident =
        finding.resident.value_or(0) + reading_.site_uses[site].resident;
    finding.unjoined_threads += reading_.site_uses[site].unjoined_threads;
  }
  finding.error = 2 * std::sqrt(variance);
  const uint32_t largest = std::ranges::max(
      sites, {}, [&](uint32_t site) { return figures_[site].requested; });
  finding.calls = CallsOf(largest, SIZE_MAX);
  const Snapshot& snapshot = reading_.snapshot;
  // A profile has the mark as a frame.
  const auto ends_as = [&](StackEnd end) {
    const std::string_view mark = RootFrameName(end);
    return RootFrameName(snapshot.stacks[snapshot.sites[largest].stack].end) ==
               mark ||
           finding.calls.back()->function == mark;
  };
  finding.is_cut = ends_as(StackEnd::kNoTable);
  finding.is_truncated = ends_as(StackEnd::kTruncated);
  finding.sites = std::move(sites);
  // The newest are the ones that a full ledger lacks, so a leak looks steady.
  finding.lacks_samples =
      finding.kind == SiteKind::kMalloc &&
      (reading_.shows_peak ||
       (snapshot.header.missing_bytes != 0 && !snapshot.samples.empty() &&
        sampled < 0.9 * finding.requested));
  if (finding.samples == 0 || finding.lacks_samples ||
      (finding.kind == SiteKind::kMalloc && reading_.is_paused()))
    return finding;
  const Evidence evidence = evidence_.Of(finding.sites);
  finding.trend = JudgeTrend(evidence);
  if (finding.kind != SiteKind::kMalloc && finding.is_growing()) {
    const double scale = finding.bytes() / evidence.sums.back();
    finding.trend.bytes_per_second *= scale;
    finding.trend.error *= scale;
    if (scale == 0) finding.trend = {Verdict::kSteady};
  }
  return finding;
}

std::vector<Finding> Grouper::ByLineAndCallers() const {
  const Snapshot& snapshot = reading_.snapshot;
  std::vector<std::string> keys(snapshot.stacks.size());
  std::map<Key, std::vector<uint32_t>> groups;
  for (uint32_t i = 0; i < figures_.size(); ++i) {
    const Snapshot::Site& site = snapshot.sites[i];
    if (figures_[i].count == 0 && figures_[i].requested == 0 &&
        site.allocated.bytes == 0)
      continue;
    std::string& key = keys[site.stack];
    if (key.empty()) key = GroupKey(CallsOf(i, 4 * kCallersInGroup));
    const std::string& divider = reading_.dividing_label;
    groups[{site.kind, figures_[i].part,
            divider.empty() ? "" : labels_.ValueOf(i, divider), key}]
        .push_back(i);
  }
  std::vector<Finding> findings;
  findings.reserve(groups.size());
  for (auto& [key, sites] : groups)
    findings.push_back(Sum(key, std::move(sites)));
  return findings;
}

void Grouper::UniteWhereThatShowsGrowth(std::vector<Finding>& findings) const {
  std::map<Key, std::vector<Finding*>> by_line;
  for (Finding& finding : findings) {
    if (finding.trend.verdict == Verdict::kSteady) continue;
    by_line[{finding.kind, finding.part, finding.label,
             finding.lead().WithLine()}]
        .push_back(&finding);
  }
  for (const auto& [key, members] : by_line) {
    std::vector<uint32_t> sites;
    double growing = 0;
    for (const Finding* member : members) {
      sites.insert(sites.end(), member->sites.begin(), member->sites.end());
      growing += member->trend.bytes_per_second;
    }
    if (members.size() < 2) continue;
    Finding united = Sum(key, std::move(sites));
    if (!united.is_growing() || united.trend.bytes_per_second < 1.25 * growing)
      continue;
    united.has_many_callers = true;
    for (Finding* member : members) member->sites.clear();
    *members.front() = std::move(united);
  }
  std::erase_if(findings,
                [](const Finding& finding) { return finding.sites.empty(); });
}

}  // namespace

std::string Finding::Describe(size_t width) const {
  const Calls shown = LeadAndCallers(calls);
  std::string text = (label.empty() ? "" : label + ": ") + shown[0]->WithLine();
  const auto append = [&](const std::string& more) {
    const bool fits = text.size() + more.size() <= width;
    if (fits) text += more;
    return fits;
  };
  append(Via(calls));
  for (size_t i = 1; i < shown.size() && !has_many_callers; ++i) {
    if (!append(" <- " + shown[i]->function)) break;
  }
  return text;
}

std::string Finding::DescribeLead() const {
  return lead().WithLine() + Via(calls);
}

std::string Finding::DescribeCallers() const {
  const Calls shown = LeadAndCallers(calls);
  return absl::StrJoin(
      shown.begin() + 1, shown.end(), " <- ",
      [](std::string* out, const Call* call) { *out += call->function; });
}

std::string Finding::DescribeCount() const {
  if (kind == SiteKind::kMalloc) return FormatCount(count, "block");
  return FormatCount(count, kind == SiteKind::kThread ? "thread" : "mapping");
}

std::vector<Finding> GroupSites(const Reading& reading, const CallTable& table,
                                const EvidenceIndex& evidence,
                                const LabelIndex& labels) {
  const Grouper grouper(reading, table, evidence, labels);
  std::vector<Finding> findings = grouper.ByLineAndCallers();
  grouper.UniteWhereThatShowsGrowth(findings);
  std::ranges::stable_sort(
      findings, std::greater(), [](const Finding& finding) {
        return std::pair(finding.cost(), finding.requested);
      });
  return findings;
}

}  // namespace heapsift::cli

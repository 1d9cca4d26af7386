#include "cli/analysis/findings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "cli/accounting/blocks_in_use.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using Slot = v2::RegionSlot;

// Callers tell apart the users of a wrapper that we do not know.
constexpr size_t kCallersInGroup = 3;

// From the lead outwards. Only start-up code is left after main.
Calls LeadAndCallers(const Calls& calls) {
  Calls shown = {calls[LeadOf(calls)]};
  for (size_t i = LeadOf(calls) + 1;
       i < calls.size() && shown.size() <= kCallersInGroup &&
       shown.back()->function != "main";
       ++i) {
    if (!calls[i]->is_plumbing && calls[i]->function != shown.back()->function)
      shown.push_back(calls[i]);
  }
  return shown;
}

std::string GroupKey(const Calls& calls) {
  const Calls shown = LeadAndCallers(calls);
  std::string key = absl::StrCat(shown[0]->file, ":", shown[0]->line);
  for (const Call* call : shown) absl::StrAppend(&key, "\n", call->function);
  return key;
}

struct SiteFigures {
  Part part = kMallocInUse;
  double requested = 0;
  double count = 0;
  double variance = 0;
  uint64_t samples = 0;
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
    if (site.kind != SiteKind::kMalloc) continue;
    figures[i].requested =
        static_cast<double>(std::max<int64_t>(site.live.bytes, 0));
    figures[i].count =
        static_cast<double>(std::max<int64_t>(site.live.objects, 0));
  }
  for (const Snapshot::Sample& sample : snapshot.samples) {
    ++figures[sample.site].samples;
    figures[sample.site].variance +=
        VarianceOf(sample, static_cast<double>(sample.size));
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

}  // namespace

bool CountsAsHeld(const Reading& reading, const Snapshot::Region& region) {
  return reading.accounts ||
         !(region.Is(Slot::kOfAllocator) || region.Is(Slot::kInaccessible) ||
           region.Is(Slot::kDetached) ||
           (region.Is(Slot::kThread) && reading.processes == 1 &&
            region.generation <
                reading.snapshot.header.process.first_generation));
}

std::string Finding::Describe(size_t width) const {
  const Calls shown = LeadAndCallers(calls);
  std::string text = shown[0]->WithLine();
  const auto append = [&](const std::string& more) {
    const bool fits = text.size() + more.size() <= width;
    if (fits) text += more;
    return fits;
  };
  if (const size_t lead = LeadOf(calls); lead > 0)
    append(" via " + calls[lead - 1]->function);
  for (size_t i = 1; i < shown.size(); ++i) {
    if (!append(" <- " + shown[i]->function)) break;
  }
  return text;
}

std::string Finding::DescribeCount() const {
  if (kind == SiteKind::kMalloc) return FormatCount(count, "block");
  return FormatCount(count, kind == SiteKind::kThread ? "thread" : "mapping");
}

std::vector<Finding> GroupSites(const Reading& reading,
                                const CallTable& table) {
  const Snapshot& snapshot = reading.snapshot;
  const std::vector<SiteFigures> figures = MeasureSites(reading);
  const auto calls_of = [&](uint32_t site, size_t most) {
    const Snapshot::Stack& stack = snapshot.stacks[snapshot.sites[site].stack];
    return table.Of({snapshot.Frames(stack), stack.end}, most);
  };
  std::map<std::tuple<SiteKind, Part, std::string>, std::vector<uint32_t>>
      groups;
  for (uint32_t i = 0; i < figures.size(); ++i) {
    const Snapshot::Site& site = snapshot.sites[i];
    if (figures[i].count == 0 && figures[i].requested == 0 &&
        site.allocated.bytes == 0)
      continue;
    groups[{site.kind, figures[i].part,
            GroupKey(calls_of(i, 4 * kCallersInGroup))}]
        .push_back(i);
  }
  std::vector<Finding> findings;
  for (auto& [key, sites] : groups) {
    Finding& finding = findings.emplace_back();
    std::tie(finding.kind, finding.part, std::ignore) = key;
    double variance = 0;
    for (const uint32_t site : sites) {
      finding.requested += figures[site].requested;
      finding.count += figures[site].count;
      finding.samples += figures[site].samples;
      finding.allocated +=
          static_cast<double>(snapshot.sites[site].allocated.bytes);
      variance += figures[site].variance;
      if (!reading.accounts) continue;
      finding.resident =
          finding.resident.value_or(0) + reading.site_uses[site].resident;
      finding.unjoined_threads += reading.site_uses[site].unjoined_threads;
    }
    finding.error = 2 * std::sqrt(variance);
    finding.calls = calls_of(
        std::ranges::max(
            sites, {}, [&](uint32_t site) { return figures[site].requested; }),
        SIZE_MAX);
    finding.sites = std::move(sites);
  }
  std::ranges::stable_sort(
      findings, std::greater(), [](const Finding& finding) {
        return std::pair(finding.cost(), finding.requested);
      });
  return findings;
}

}  // namespace heapsift::cli

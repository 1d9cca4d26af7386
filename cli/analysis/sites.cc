#include "cli/analysis/sites.h"

#include <algorithm>
#include <cstdint>
#include <map>

namespace heapsift::cli {
namespace {

enum class Negatives { kIgnore, kCount };

std::map<SiteName, double> SumByName(const Snapshot& snapshot,
                                     const SiteNames& names,
                                     Amount Snapshot::Site::*column,
                                     Negatives negatives) {
  std::map<SiteName, double> sums;
  for (const Snapshot::Site& site : snapshot.sites) {
    const int64_t bytes = (site.*column).bytes;
    if (bytes == 0 || (bytes < 0 && negatives == Negatives::kIgnore)) continue;
    const Snapshot::Stack& stack = snapshot.stacks[site.stack];
    sums[names.Of({snapshot.Frames(stack), stack.end})] +=
        static_cast<double>(bytes);
  }
  return sums;
}

bool IsLarger(const Site& a, const Site& b) { return a.bytes > b.bytes; }

// What a Baseline needs, since it subtracts in place.
Snapshot CopySitesAndStacks(const Snapshot& snapshot) {
  Snapshot copy;
  copy.header = snapshot.header;
  copy.sites.Append(snapshot.sites);
  copy.stacks.Append(snapshot.stacks);
  copy.frames.Append(snapshot.frames);
  return copy;
}

}  // namespace

SiteRanking RankSites(const Snapshot& snapshot, const SiteNames& names,
                      Amount Snapshot::Site::*column, size_t max_sites) {
  SiteRanking ranking;
  std::vector<Site> sites;
  for (const auto& [name, bytes] :
       SumByName(snapshot, names, column, Negatives::kIgnore)) {
    ranking.total_bytes += bytes;
    sites.push_back({name, bytes});
  }
  ranking.largest.resize(std::min(max_sites, sites.size()));
  std::partial_sort_copy(sites.begin(), sites.end(), ranking.largest.begin(),
                         ranking.largest.end(), IsLarger);
  return ranking;
}

absl::StatusOr<std::vector<Site>> RankGrowth(const Snapshot& snapshot,
                                             const SiteNames& names,
                                             const Baseline& baseline) {
  Snapshot change = CopySitesAndStacks(snapshot);
  if (change.failed() || !baseline.SubtractLive(change)) {
    return absl::ResourceExhaustedError("out of memory while comparing");
  }
  std::map<SiteName, double> growth =
      SumByName(change, names, &Snapshot::Site::live, Negatives::kCount);
  // In order of size, which decides between equal growth.
  std::vector<Site> sites =
      RankSites(snapshot, names, &Snapshot::Site::live, SIZE_MAX).largest;
  for (Site& site : sites) site.bytes = growth[site.frames];
  std::erase_if(sites, [](const Site& site) { return site.bytes <= 0; });
  std::stable_sort(sites.begin(), sites.end(), IsLarger);
  return sites;
}

}  // namespace heapsift::cli

#include "cli/analysis/explanation.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <utility>

namespace heapsift::cli {

Explanation::Explanation(const Capture& capture, Query query)
    : capture(capture),
      query(std::move(query)),
      rows(Select(capture, this->query)),
      findings(GroupSites(capture, this->query, rows)) {}

const Finding* Explanation::LargestIn(Part part) const {
  const auto found = std::ranges::find(findings, part, &Finding::part);
  return found != findings.end() && found->cost() != 0 ? &*found : nullptr;
}

double Explanation::RequestedIn(Part part) const {
  double bytes = 0;
  for (const Finding& finding : findings) {
    if (finding.part == part) bytes += finding.requested;
  }
  return bytes;
}

std::vector<const Finding*> Explanation::Growing() const {
  std::vector<const Finding*> growing;
  for (const Finding& finding : findings) {
    if (finding.is_growing()) growing.push_back(&finding);
  }
  std::ranges::stable_sort(growing, std::greater(), [](const Finding* finding) {
    return finding->CostPerSecond();
  });
  return growing;
}

double Explanation::GrowthPerSecond() const {
  double rate = 0;
  for (const Finding* finding : Growing())
    rate += finding->part != kFiles ? finding->CostPerSecond() : 0;
  return rate;
}

std::optional<double> Explanation::SecondsToLimit() const {
  // A paused process may be growing too, and how fast is not known.
  if (std::ranges::any_of(capture.processes, &Process::is_paused))
    return std::nullopt;
  const double rate = GrowthPerSecond();
  return capture.room_bytes && rate > 0
             ? std::optional(*capture.room_bytes / rate)
             : std::nullopt;
}

std::optional<double> Explanation::SecondsToLimit(
    const Finding& finding) const {
  const double rate = finding.CostPerSecond();
  return capture.room_bytes && rate > 0 && finding.part != kFiles
             ? std::optional(*capture.room_bytes / rate)
             : std::nullopt;
}

std::vector<Part> Explanation::RankedParts() const {
  std::vector<Part> parts;
  for (size_t part = 0; part < kPartCount; ++part)
    parts.push_back(static_cast<Part>(part));
  std::ranges::stable_sort(parts, std::greater(), [&](Part part) {
    if (capture.accounts) return capture.accounts->parts[part];
    return std::abs(RequestedIn(part)) * LikelyResidentShare(part);
  });
  return parts;
}

}  // namespace heapsift::cli

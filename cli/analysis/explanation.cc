#include "cli/analysis/explanation.h"

#include <algorithm>

namespace heapsift::cli {

Explanation::Explanation(const Reading& reading)
    : reading(reading),
      calls(reading.snapshot, *reading.names),
      findings(GroupSites(reading, calls)) {}

const Finding* Explanation::LargestIn(Part part) const {
  const auto found = std::ranges::find(findings, part, &Finding::part);
  return found != findings.end() && found->cost() > 0 ? &*found : nullptr;
}

double Explanation::RequestedIn(Part part) const {
  double bytes = 0;
  for (const Finding& finding : findings) {
    if (finding.part == part) bytes += finding.requested;
  }
  return bytes;
}

std::vector<Part> Explanation::RankedParts() const {
  std::vector<Part> parts;
  for (size_t part = 0; part < kPartCount; ++part)
    parts.push_back(static_cast<Part>(part));
  std::ranges::stable_sort(parts, std::greater(), [&](Part part) {
    if (reading.accounts) return reading.accounts->parts[part];
    // Few threads use much of their stacks, and a file's pages can be dropped.
    return RequestedIn(part) /
           (part == kThreadStacks || part == kFiles ? 64 : 1);
  });
  return parts;
}

std::string AllocatorName(const Reading& reading) {
  switch (reading.snapshot.header.host.allocator) {
    case AllocatorKind::kGlibc:
    case AllocatorKind::kGlibcDebug:
      return "glibc";
    case AllocatorKind::kJemalloc:
      return "jemalloc";
    case AllocatorKind::kTcmalloc:
      return "tcmalloc";
    case AllocatorKind::kMimalloc:
      return "mimalloc";
    case AllocatorKind::kOther:
      break;
  }
  return "the allocator";
}

}  // namespace heapsift::cli

#include "cli/model/ranges.h"

namespace heapsift::cli {

void RangeSet::Add(Range range) {
  if (range.empty()) return;
  auto next = starts_by_end_.lower_bound(range.start);
  while (next != starts_by_end_.end() && next->second <= range.end) {
    range = {std::min(range.start, next->second),
             std::max(range.end, next->first)};
    next = starts_by_end_.erase(next);
  }
  starts_by_end_.emplace_hint(next, range.end, range.start);
}

std::vector<Range> RangeSet::Take(Range range) {
  std::vector<Range> parts = Inside(range);
  for (const Range part : parts) {
    const auto whole = starts_by_end_.upper_bound(part.start);
    if (whole->second < part.start) {
      starts_by_end_.emplace_hint(whole, part.start, whole->second);
    }
    whole->second = part.end;
    if (whole->first == part.end) starts_by_end_.erase(whole);
  }
  return parts;
}

std::vector<Range> RangeSet::Inside(Range range) const {
  std::vector<Range> parts;
  if (range.empty()) return parts;
  for (auto next = starts_by_end_.upper_bound(range.start);
       next != starts_by_end_.end() && next->second < range.end; ++next) {
    parts.push_back(range.Within({next->second, next->first}));
  }
  return parts;
}

std::vector<Range> RangeSet::Outside(Range range) const {
  std::vector<Range> gaps;
  for (const Range part : Inside(range)) {
    if (range.start < part.start) gaps.push_back({range.start, part.start});
    range.start = part.end;
  }
  if (!range.empty()) gaps.push_back(range);
  return gaps;
}

Range RangeSet::Around(uint64_t address) const {
  const auto next = starts_by_end_.upper_bound(address);
  return next != starts_by_end_.end() && next->second <= address
             ? Range{next->second, next->first}
             : Range{};
}

}  // namespace heapsift::cli

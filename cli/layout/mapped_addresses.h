// Tells pointers from other numbers, by where a process has memory.

#ifndef HEAPSIFT_CLI_LAYOUT_MAPPED_ADDRESSES_H_
#define HEAPSIFT_CLI_LAYOUT_MAPPED_ADDRESSES_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "cli/layout/pointer_map.h"
#include "cli/system/process_image.h"

namespace heapsift::cli {

class MappedAddresses {
 public:
  explicit MappedAddresses(const ProcessImage& image) {
    constexpr uint64_t kMostGrowthOfBreak = 1 << 30;
    for (const Area& area : image.areas) {
      if (!area.accessible || area.range.end > kAddressMask) continue;
      if (ranges_.empty() || ranges_.back().end != area.range.start)
        ranges_.push_back(area.range);
      ranges_.back().end = area.range.end;
      if (area.kind == Area::kBreak)
        past_break_ = Range::Of(area.range.end, kMostGrowthOfBreak);
      for (uint64_t at = area.range.start / kRegion;
           at <= (area.range.end - 1) / kRegion; ++at)
        has_region_[at] = true;
    }
  }

  // 0 unless `word` points to something. It may have a tag in its top bits.
  uint64_t TargetOf(uint64_t word) const {
    const uint64_t target = word & kAddressMask;
    if (!has_region_[target / kRegion] || word == 0) return 0;
    if (last_.Holds(target)) return target;
    if (target < ranges_.front().start) return 0;
    const auto range = std::ranges::partition_point(
        ranges_, [&](Range other) { return other.end <= target; });
    if (range == ranges_.end() || !range->Holds(target))
      return word == target && MayBeNewer(target) ? target : 0;
    last_ = *range;
    return target;
  }

 private:
  static constexpr uint64_t kRegion = uint64_t{1} << 34;

  // A heap may grow after the image was read. New mappings lie beside the old,
  // and above the first region, where ordinary numbers are rare.
  bool MayBeNewer(uint64_t target) const {
    return target % kPointerSize == 0 &&
           (target >= kRegion || past_break_.Holds(target));
  }

  std::array<bool, kAddressMask / kRegion + 1> has_region_ = {};
  std::vector<Range> ranges_;
  Range past_break_;
  mutable Range last_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_MAPPED_ADDRESSES_H_

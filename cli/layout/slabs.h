// Runs of pages that an allocator has cut into blocks of one size.

#ifndef HEAPSIFT_CLI_LAYOUT_SLABS_H_
#define HEAPSIFT_CLI_LAYOUT_SLABS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "cli/model/ranges.h"

namespace heapsift::cli {

struct Slab {
  uint64_t count() const { return range.size() / block_size; }
  Range Block(uint64_t index) const {
    return Range::Of(range.start + index * block_size, block_size);
  }

  Range range;
  uint64_t block_size = 1;  // All of it, for a large block.
  size_t record = 0;        // The finder's own.
};

// The slab that holds `address`, among those that KeepBestReading has left.
inline const Slab* SlabAt(const std::vector<Slab>& slabs, uint64_t address) {
  const auto slab = std::ranges::partition_point(
      slabs, [&](const Slab& other) { return other.range.end <= address; });
  return slab != slabs.end() && slab->range.Holds(address) ? &*slab : nullptr;
}

// Each of `readings` has the slabs by one layout of the allocator's records.
// Returns the one under which most samples start a block, or else the one with
// most slabs, sorted and without overlaps. A record may be stale, and data may
// look like one.
inline std::vector<Slab> KeepBestReading(std::span<std::vector<Slab>> readings,
                                         std::span<const Range> samples) {
  std::vector<Slab> best;
  ptrdiff_t most = -1;
  for (std::vector<Slab>& slabs : readings) {
    std::ranges::stable_sort(slabs, {},
                             [](const Slab& slab) { return slab.range.start; });
    uint64_t end = 0;
    std::erase_if(slabs, [&](const Slab& slab) {
      if (slab.range.start < end) return true;
      end = slab.range.end;
      return false;
    });
    const ptrdiff_t explained =
        std::ranges::count_if(samples, [&](Range sample) {
          const Slab* slab = SlabAt(slabs, sample.start);
          return slab != nullptr && sample.size() <= slab->block_size &&
                 (sample.start - slab->range.start) % slab->block_size == 0;
        });
    if (std::pair(explained, slabs.size()) <= std::pair(most, best.size()))
      continue;
    most = explained;
    best = std::move(slabs);
  }
  return best;
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_SLABS_H_

#include "cli/layout/python_arenas.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/align.h"

namespace heapsift::cli {
namespace {

struct ArenaShape {
  uint64_t size;
  uint64_t pool_size;
};

// Until Python 3.9, and since.
constexpr auto kArenaShapes =
    std::to_array<ArenaShape>({{256 << 10, 4 << 10}, {1 << 20, 16 << 10}});

// A pool's header has its size class, and the offset of its last block.
bool StartsPool(HostWords& words, uint64_t pool, uint64_t pool_size) {
  constexpr uint64_t kSizeClassWord = 32;
  constexpr uint64_t kLastOffsetWord = 40;
  const uint64_t size_class = words.At(pool + kSizeClassWord).value_or(0) >> 32;
  const uint64_t last = words.At(pool + kLastOffsetWord).value_or(0) >> 32;
  return last + (size_class + 1) * kPythonObjectAlignment == pool_size;
}

}  // namespace

RangeSet FindPythonArenas(const Snapshot& snapshot, const RangeSet& held,
                          HostWords& words) {
  RangeSet arenas;
  if (snapshot.header.python() != PythonState::kHooked) return arenas;
  std::vector<uint64_t> from_malloc;
  for (const Snapshot::Sample& sample : snapshot.samples) {
    if (sample.size > kLargestPythonObject)
      from_malloc.push_back(sample.address);
  }
  std::ranges::sort(from_malloc);
  for (const Snapshot::Region& region : snapshot.regions) {
    const auto* shape =
        std::ranges::find(kArenaShapes, region.size, &ArenaShape::size);
    if (shape == kArenaShapes.end()) continue;
    const Range range = Range::Of(region.address, region.size);
    const auto block = std::ranges::lower_bound(from_malloc, range.start);
    if (block != from_malloc.end() && range.Holds(*block)) continue;
    if (words.permitted() &&
        !StartsPool(words, RoundUp(range.start, shape->pool_size),
                    shape->pool_size))
      continue;
    for (const Range part : held.Inside(range)) arenas.Add(part);
  }
  return arenas;
}

}  // namespace heapsift::cli

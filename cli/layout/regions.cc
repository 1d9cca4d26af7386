#include "cli/layout/regions.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "cli/model/ranges.h"

namespace heapsift::cli {
namespace {

using Region = Snapshot::Region;
using Slot = v2::RegionSlot;

// Stacks of the default size that were made in a row lie that far apart.
uint64_t DefaultStackSize(const Snapshot& snapshot) {
  std::set<uint64_t> addresses;
  for (const Region& region : snapshot.regions) {
    if (region.Is(Slot::kThread) && region.size == 0)
      addresses.insert(region.address);
  }
  uint64_t size = Slot::kUsualStackSize;
  uint64_t previous = 0;
  for (const uint64_t address : addresses) {
    size = std::min(size, address - previous);
    previous = address;
  }
  return size;
}

}  // namespace

void ResolveRegions(Snapshot& snapshot) {
  std::vector<Region> recorded(snapshot.regions.begin(),
                               snapshot.regions.end());
  std::ranges::stable_sort(recorded, std::greater(), &Region::order);
  const uint64_t default_stack_size = DefaultStackSize(snapshot);
  snapshot.regions.Resize(0);
  RangeSet mapped;
  std::set<uint64_t> threads;
  std::set<uint64_t> detached;
  for (Region region : recorded) {
    if (region.Is(Slot::kDetachment)) {
      detached.insert(region.address);
    } else if (!region.Is(Slot::kThread)) {
      const Range whole = Range::Of(region.address, region.size);
      for (const Range part : mapped.Outside(whole)) {
        region.address = part.start;
        region.size = part.size();
        snapshot.regions.push_back(region);
      }
      mapped.Add(whole);
    } else if (threads.insert(region.address).second) {
      if (detached.contains(region.address)) region.flags |= Slot::kDetached;
      if (region.size == 0) region.size = default_stack_size;
      snapshot.regions.push_back(region);
    }
  }
}

}  // namespace heapsift::cli

#include "cli/fuzz/made_host.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "cli/layout/regions.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {

MadeHost::MadeHost(std::vector<cli::Area> areas, AllocatorKind allocator,
                   std::string_view input) {
  snapshot_.header.host.allocator = allocator;
  snapshot_.header.settings.interval = 1 << 19;
  snapshot_.sites.push_back({});
  while (!input.empty()) Apply(Take<Step>(input));
  cli::ResolveRegions(snapshot_);
  image_.memory = {std::shared_ptr<void>(),
                   static_cast<const ByteSource*>(this)};
  image_.areas = std::move(areas);
  for (uint32_t i = 0; i < image_.areas.size(); ++i) {
    const cli::Range range = image_.areas[i].range;
    for (uint64_t page = range.start; page < range.end; page += kPage) {
      if (absent_pages_.contains(page / kPage)) continue;
      image_.runs.push_back(
          {cli::Range::Of(page, kPage), cli::PageRun::kProcess, i});
      image_.anonymous_bytes += kPage;
    }
  }
}

bool MadeHost::Read(uint64_t address, void* out, size_t size) const {
  Require(++reads_ < 1'000'000, "the work is bounded");
  if (size == 0) return true;
  const auto absent = absent_pages_.lower_bound(address / kPage);
  Require(allows_absent_pages_ || absent == absent_pages_.end() ||
              *absent > (address + size - 1) / kPage,
          "no page is brought in");
  std::memset(out, 0, size);
  for (auto word = words_.lower_bound(address);
       word != words_.end() && word->first - address < size; ++word) {
    const size_t offset = word->first - address;
    std::memcpy(static_cast<char*>(out) + offset, &word->second,
                std::min(sizeof word->second, size - offset));
  }
  return true;
}

void MadeHost::Apply(const Step& step) {
  switch (step.kind % 256 % Step::kKinds) {
    case Step::kStore:
      words_[step.address & ~uint64_t{7}] = step.value;
      break;
    case Step::kSample:
      snapshot_.samples.push_back(
          {.address = step.address,
           .size = step.value,
           .weight = {Weight::kOne * (1 + step.kind / 256 % 64), 0}});
      break;
    case Step::kRegion:
      snapshot_.regions.push_back(
          {.address = step.address,
           .size = step.value,
           .order = snapshot_.regions.size(),
           .flags = static_cast<uint16_t>(step.kind / 256)});
      break;
    default:
      absent_pages_.insert(step.address / kPage);
  }
}

}  // namespace heapsift::fuzz

#include "cli/accounting/resident_pages.h"

#include <algorithm>
#include <array>

namespace heapsift::cli {
namespace {

double Share(double part, double whole) {
  return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
}

}  // namespace

ResidentPages::ResidentPages(const ProcessImage& image, CountedPages* counted) {
  std::array<double, 3> found = {};
  for (const PageRun& run : image.runs) {
    found[run.owner] += static_cast<double>(run.range.size());
  }
  // A page can be present and yet not in RSS: the page of zeroes, or one of
  // a file in hugetlbfs. The kernel's totals say how many are.
  const auto anonymous = static_cast<double>(image.anonymous_bytes);
  const auto files = static_cast<double>(image.file_bytes);
  const std::array<double, 3> weights = {
      1, Share(anonymous - found[PageRun::kProcess], found[PageRun::kFamily]),
      Share(files, found[PageRun::kFile])};
  for (const PageRun& run :
       counted != nullptr ? counted->Count(image) : image.runs) {
    runs_.push_back({run.range, weights[run.owner], 0});
  }
  Spread(anonymous - found[PageRun::kProcess] - found[PageRun::kFamily],
         /*in_files=*/false, image, counted);
  Spread(files - found[PageRun::kFile], /*in_files=*/true, image, counted);
  std::ranges::sort(runs_, {}, [](const Run& run) { return run.range.start; });
  double below = 0;
  for (Run& run : runs_) {
    run.bytes_below = below;
    below += run.weight * static_cast<double>(run.range.size());
  }
}

void ResidentPages::Spread(double bytes, bool in_files,
                           const ProcessImage& image, CountedPages* counted) {
  if (bytes <= 0) return;
  const auto takes = [&](const Area& area) {
    return area.skipped && (area.kind >= Area::kFile) == in_files;
  };
  double room = 0;
  for (const Area& area : image.areas)
    room += takes(area) ? static_cast<double>(area.range.size()) : 0;
  if (room == 0) unlocated_bytes_ += bytes;
  for (const Area& area : image.areas) {
    if (takes(area) &&
        (!in_files || counted == nullptr || counted->CountArea(area))) {
      runs_.push_back({area.range, bytes / room, 0});
    }
  }
}

double ResidentPages::BytesBelow(uint64_t address) const {
  if (runs_.empty() || address <= runs_.front().range.start) return 0;
  const Run& run =
      address > runs_.back().range.start
          ? runs_.back()
          : *(std::ranges::partition_point(runs_,
                                           [&](const Run& other) {
                                             return other.range.start < address;
                                           }) -
              1);
  return run.bytes_below +
         run.weight *
             static_cast<double>(run.range.Within({0, address}).size());
}

}  // namespace heapsift::cli

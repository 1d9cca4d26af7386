#include "cli/accounting/resident_pages.h"

#include <algorithm>
#include <array>

namespace heapsift::cli {
namespace {

// The pages of `run` as `counted` knows them.
std::pair<RangeSet*, Range> Identify(const ProcessImage& image,
                                     const PageRun& run,
                                     CountedPages& counted) {
  if (run.owner != PageRun::kFile) return {&counted.inherited, run.range};
  const Area& area = image.areas[run.area];
  return {&counted.by_file[{area.device, area.inode}],
          Range::Of(area.offset + (run.range.start - area.range.start),
                    run.range.size())};
}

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
  unlocated_bytes_ = std::max(0.0, anonymous - found[PageRun::kProcess] -
                                       found[PageRun::kFamily]) +
                     std::max(0.0, files - found[PageRun::kFile]);

  for (const PageRun& run : image.runs) {
    if (counted == nullptr || run.owner == PageRun::kProcess) {
      Append(run.range, weights[run.owner]);
      continue;
    }
    const auto [set, known_as] = Identify(image, run, *counted);
    for (const Range fresh : set->Outside(known_as)) {
      Append(Range::Of(run.range.start + (fresh.start - known_as.start),
                       fresh.size()),
             weights[run.owner]);
    }
  }
  if (counted == nullptr) return;
  for (const PageRun& run : image.runs) {
    if (run.owner == PageRun::kProcess) continue;
    const auto [set, known_as] = Identify(image, run, *counted);
    set->Add(known_as);
  }
}

void ResidentPages::Append(Range range, double weight) {
  runs_.push_back({range, weight, BytesBelow(UINT64_MAX)});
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

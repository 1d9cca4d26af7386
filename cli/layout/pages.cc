#include "cli/layout/pages.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

namespace heapsift::cli {
namespace {

Range OffsetsOf(const Area& area, Range range) {
  return Range::Of(area.offset + (range.start - area.range.start),
                   range.size());
}

double Share(double part, double whole) {
  return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
}

}  // namespace

std::vector<Range> CountedPages::FreshInFile(const Area& area, Range range) {
  const Range offsets = OffsetsOf(area, range);
  std::vector<Range> fresh =
      by_file_[{area.device, area.inode}].Outside(offsets);
  for (Range& part : fresh)
    part = Range::Of(range.start + (part.start - offsets.start), part.size());
  return fresh;
}

std::vector<Range> CountedPages::FreshByFrame(
    Range range, std::span<const uint64_t> frames) {
  constexpr uint64_t kBlock = 1 << 15;
  std::vector<Range> fresh;
  for (size_t i = 0; i < frames.size(); ++i) {
    std::vector<bool>& block = frames_[frames[i] / kBlock];
    block.resize(kBlock);
    if (block[frames[i] % kBlock]) continue;
    block[frames[i] % kBlock] = true;
    const uint64_t page_size = range.size() / frames.size();
    const uint64_t start = range.start + i * page_size;
    if (fresh.empty() || fresh.back().end != start)
      fresh.push_back({start, start});
    fresh.back().end += page_size;
  }
  return fresh;
}

std::vector<Range> CountedPages::FreshByAddress(Range range) {
  by_process_[current_.pid].Add(range);
  std::vector<Range> not_in_parent =
      by_process_[current_.parent_pid].Outside(range);
  if (current_.has_children) return not_in_parent;
  RangeSet& of_siblings = of_childless_by_parent_[current_.parent_pid];
  std::vector<Range> fresh;
  for (const Range part : not_in_parent) {
    std::ranges::copy(of_siblings.Outside(part), std::back_inserter(fresh));
    of_siblings.Add(part);
    has_guessed_ = true;
  }
  return fresh;
}

std::vector<PageRun> CountedPages::Count(const ProcessImage& image) {
  std::vector<PageRun> runs;
  std::span<const uint64_t> frames = image.frames;
  for (const PageRun& run : image.runs) {
    const uint64_t pages = run.range.size() / image.page_size;
    std::vector<Range> fresh = {run.range};
    if (run.owner == PageRun::kFile) {
      fresh = FreshInFile(image.areas[run.area], run.range);
    } else if (run.owner == PageRun::kFamily && frames.size() >= pages) {
      fresh = FreshByFrame(run.range, frames.first(pages));
      frames = frames.subspan(pages);
    } else if (run.owner == PageRun::kFamily) {
      fresh = FreshByAddress(run.range);
    }
    for (const Range part : fresh) runs.push_back({part, run.owner, run.area});
  }
  // Afterwards, since RSS counts a page as often as one process maps it.
  for (const PageRun& run : image.runs) {
    if (run.owner != PageRun::kFile) continue;
    const Area& area = image.areas[run.area];
    by_file_[{area.device, area.inode}].Add(OffsetsOf(area, run.range));
  }
  return runs;
}

bool CountedPages::CountArea(const Area& area) {
  const bool is_new = !FreshInFile(area, area.range).empty();
  by_file_[{area.device, area.inode}].Add(OffsetsOf(area, area.range));
  return is_new;
}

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
  bytes_shared_since_fork_ =
      weights[PageRun::kFamily] * found[PageRun::kFamily];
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

bool HostWords::Load(uint64_t block) {
  const auto run = std::ranges::partition_point(
      image_.runs,
      [&](const PageRun& other) { return other.range.end <= block; });
  if (!permitted() || run == image_.runs.end() || !run->range.Holds(block) ||
      run->owner == PageRun::kFile) {
    return false;
  }
  ++reads_;
  const bool read = image_.memory->Read(block, words_.data(), kBlockSize);
  loaded_ = read ? block : kNothing;
  return read;
}

}  // namespace heapsift::cli

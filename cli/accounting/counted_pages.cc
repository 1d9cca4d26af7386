#include "cli/accounting/counted_pages.h"

#include <algorithm>
#include <iterator>

namespace heapsift::cli {
namespace {

Range OffsetsOf(const Area& area, Range range) {
  return Range::Of(area.offset + (range.start - area.range.start),
                   range.size());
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

}  // namespace heapsift::cli

#include "cli/layout/glibc_walk.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <random>
#include <utility>

#include "base/align.h"
#include "cli/layout/glibc_bins.h"
#include "cli/layout/glibc_chunk.h"

namespace heapsift::cli {
namespace {

// malloc_trim spares a free chunk's header and links.
constexpr uint64_t kFreeChunkHeader = 48;

struct Stretch {
  Range range;
  const GlibcHeap* heap;
  double resident;
};

// Lengthens `run` by the chunk that follows it.
void Extend(Range& run, Range chunk) {
  run = {run.empty() ? chunk.start : run.start, chunk.end};
}

// Sums the free chunks of a stretch, which it is given in order. One small
// chunk in a bin can part two large free ones, so that neither has a whole
// page. What counts is therefore the runs that they would merge into.
class FreeRuns {
 public:
  FreeRuns(const Stretch& stretch, const ResidentPages& pages,
           uint64_t page_size, HeapWalk& walk)
      : stretch_(stretch), pages_(pages), page_size_(page_size), walk_(walk) {}

  // malloc_trim begins by merging the fast bins, so those chunks come here too.
  void AddFree(Range chunk) {
    Extend(merged_, chunk);
    Extend(with_cached_, chunk);
  }
  void AddCached(Range chunk) {
    EndMerged(walk_.causes.trimmable);
    Extend(with_cached_, chunk);
  }
  void AddTop(Range chunk) {
    AddFree(chunk);
    if (stretch_.heap->arena == 0) return;
    // free leaves this much of a top, whatever the threshold.
    constexpr uint64_t kTopPad = 128 << 10;
    const Range spare = {merged_.start + kTopPad, merged_.end};
    const double top = WholePagesIn(spare.Within(chunk));
    walk_.causes.in_arena_tops += top;
    walk_.causes.behind_fast_bins += WholePagesIn(spare) - top;
    walk_.causes.unexamined -= WholePagesIn(spare);
    EndMerged(walk_.causes.unexamined);
  }
  // At a chunk in use, and after the last.
  void End() {
    if (with_cached_.empty()) return;
    EndMerged(walk_.causes.trimmable);
    walk_.free += pages_.BytesIn(with_cached_.Within(stretch_.range));
    walk_.causes.behind_thread_caches +=
        WholePagesIn(std::exchange(with_cached_, {})) -
        std::exchange(counted_, 0);
  }

 private:
  double WholePagesIn(Range run) const {
    return pages_.BytesIn(stretch_.range.Within(
        {RoundUp(run.start + kFreeChunkHeader, page_size_),
         RoundDown(run.end, page_size_)}));
  }
  void EndMerged(double& cause) {
    const double bytes = WholePagesIn(std::exchange(merged_, {}));
    cause += bytes;
    counted_ += bytes;
  }

  const Stretch& stretch_;
  const ResidentPages& pages_;
  uint64_t page_size_;
  HeapWalk& walk_;
  Range merged_;
  Range with_cached_;
  double counted_ = 0;  // Of `with_cached_`, under another cause.
};

class Walker {
 public:
  Walker(const ResidentPages& pages, uint64_t page_size, HostWords& words,
         GlibcBins& bins, uint64_t most_reads)
      : pages_(pages),
        page_size_(page_size),
        words_(words),
        bins_(bins),
        last_read_(words.reads() + most_reads) {}

  // Ends early at a chunk that makes no sense, or when the reads are used up.
  void Walk(const Stretch& stretch, HeapWalk& walk) {
    const uint64_t limit = stretch.heap->chunks.end;
    uint64_t at = stretch.range.start;
    FreeRuns runs(stretch, pages_, page_size_, walk);
    std::optional<GlibcChunk> chunk = GlibcChunkAt(words_, at, limit);
    while (chunk && chunk->size != 0 && at < stretch.range.end &&
           words_.reads() < last_read_) {
      const Range whole = {at, at + chunk->size};
      if (whole.end == limit) {
        // A piece of the main arena may end in a fence instead.
        if (whole.size() > kGlibcChunkHeader) runs.AddTop(whole);
        at = limit;
        break;
      }
      // First, while its page is at hand.
      const GlibcBin bin = bins_.BinOf(whole);
      chunk = GlibcChunkAt(words_, whole.end, limit);
      if (!chunk) break;
      if (!chunk->previous_in_use && words_.At(whole.end) != whole.size())
        break;
      if (!chunk->previous_in_use || bin == GlibcBin::kFast) {
        runs.AddFree(whole);
      } else if (bin == GlibcBin::kThreadCache) {
        runs.AddCached(whole);
      } else {
        runs.End();
      }
      at = whole.end;
    }
    runs.End();
    walk.walked += pages_.BytesIn(stretch.range.Within({0, at}));
  }

 private:
  const ResidentPages& pages_;
  uint64_t page_size_;
  HostWords& words_;
  GlibcBins& bins_;
  uint64_t last_read_;
};

std::vector<Stretch> CutIntoStretches(const std::vector<GlibcHeap>& heaps,
                                      const std::vector<uint64_t>& blocks,
                                      const ResidentPages& pages) {
  // Shorter ones would read the same pages again and again.
  constexpr uint64_t kShortest = 64 << 10;
  std::vector<Stretch> stretches;
  for (const GlibcHeap& heap : heaps) {
    Range rest = heap.chunks;
    const auto cut_at = [&](uint64_t end) {
      const Range range = {rest.start, end};
      const double resident = pages.BytesIn(range);
      if (resident > 0) stretches.push_back({range, &heap, resident});
      rest.start = end;
    };
    for (auto block = std::ranges::lower_bound(blocks, rest.start);
         block != blocks.end() && *block < rest.end; ++block) {
      if (*block - rest.start > kShortest) cut_at(*block - kGlibcChunkHeader);
    }
    cut_at(rest.end);
  }
  return stretches;
}

}  // namespace

HeapWalk WalkGlibcHeaps(const std::vector<GlibcHeap>& heaps,
                        const std::vector<uint64_t>& blocks,
                        const ResidentPages& pages, uint64_t page_size,
                        HostWords& words) {
  std::vector<Stretch> stretches = CutIntoStretches(heaps, blocks, pages);
  HeapWalk walk;
  for (const Stretch& stretch : stretches) walk.total += stretch.resident;
  RangeSet chunks;
  for (const GlibcHeap& heap : heaps) chunks.Add(heap.chunks);
  GlibcBins bins(std::move(chunks), blocks, words);
  // All of 256 MiB, and a sixteenth of the rest.
  Walker walker(pages, page_size, words, bins,
                (uint64_t{256 << 20} + static_cast<uint64_t>(walk.total) / 16) /
                    HostWords::kBlockSize);
  // A few huge free chunks must not be left to chance.
  std::ranges::sort(stretches, std::greater(), &Stretch::resident);
  const auto rest =
      stretches.begin() + std::min<ptrdiff_t>(std::ssize(stretches), 32);
  std::shuffle(rest, stretches.end(), std::minstd_rand(stretches.size()));
  for (auto next = stretches.begin(); next != rest; ++next)
    walker.Walk(*next, walk);
  const HeapWalk longest = walk;
  for (auto next = rest; next != stretches.end(); ++next)
    walker.Walk(*next, walk);
  const HeapWalk before = walk.walked > longest.walked ? longest : HeapWalk{};
  if (walk.walked > before.walked) {
    FreeMemory typical = walk.causes;
    typical.Add(before.causes, -1);
    walk.causes.Add(typical,
                    (walk.total - walk.walked) / (walk.walked - before.walked));
  }
  return walk;
}

}  // namespace heapsift::cli

#include "cli/layout/glibc_heap.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <random>

#include "base/align.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kPreviousInUse = 1;
constexpr uint64_t kMapped = 2;
constexpr uint64_t kFlags = 7;
// malloc_trim spares a free chunk's header and links.
constexpr uint64_t kFreeChunkHeader = 48;

struct Chunk {
  uint64_t size;
  bool previous_in_use;
};

std::optional<Chunk> ChunkAt(HostWords& words, uint64_t address,
                             uint64_t limit) {
  const std::optional<uint64_t> word = words.At(address + 8);
  if (!word || (*word & kMapped) != 0 || address > limit) return std::nullopt;
  const uint64_t size = *word & ~kFlags;
  if (size % kGlibcChunkHeader != 0 || size > limit - address)
    return std::nullopt;
  return Chunk{size, (*word & kPreviousInUse) != 0};
}

bool StartsChain(HostWords& words, uint64_t address, uint64_t limit) {
  constexpr int kLinks = 4;
  for (int link = 0; link < kLinks && address != limit; ++link) {
    const std::optional<Chunk> chunk = ChunkAt(words, address, limit);
    if (!chunk || chunk->size < 2 * kGlibcChunkHeader ||
        (link == 0 && !chunk->previous_in_use)) {
      return false;
    }
    address += chunk->size;
  }
  return true;
}

// The headers before it differ in size between versions.
Range FindChunks(HostWords& words, Range candidates, uint64_t limit) {
  for (uint64_t at = candidates.start; at < candidates.end;
       at += kGlibcChunkHeader) {
    if (StartsChain(words, at, limit)) return {at, limit};
  }
  return {};
}

struct Stretch {
  Range range;
  const GlibcHeap* heap;
  double resident;
};

class Walker {
 public:
  Walker(const ResidentPages& pages, uint64_t page_size, HostWords& words,
         uint64_t most_reads)
      : pages_(pages),
        page_size_(page_size),
        words_(words),
        last_read_(words.reads() + most_reads) {}

  // Ends early at a chunk that makes no sense, or when the reads are used up.
  void Walk(const Stretch& stretch, HeapWalk& walk) {
    const uint64_t limit = stretch.heap->chunks.end;
    uint64_t at = stretch.range.start;
    std::optional<Chunk> chunk = ChunkAt(words_, at, limit);
    while (chunk && chunk->size != 0 && at < stretch.range.end &&
           words_.reads() < last_read_) {
      const Range whole = {at, at + chunk->size};
      const bool is_top = whole.end == limit;
      chunk = is_top ? std::nullopt : ChunkAt(words_, whole.end, limit);
      if (!is_top && !chunk) break;
      if (is_top || !chunk->previous_in_use) {
        if (!is_top && words_.At(whole.end) != whole.size()) break;
        walk.free += pages_.BytesIn(whole.Within(stretch.range));
        // It leaves the top of a secondary arena alone.
        if (!is_top || stretch.heap->arena == 0) {
          walk.trimmable += pages_.BytesIn(
              stretch.range.Within({RoundUp(at + kFreeChunkHeader, page_size_),
                                    RoundDown(whole.end, page_size_)}));
        }
      }
      at = whole.end;
    }
    walk.walked += pages_.BytesIn(stretch.range.Within({0, at}));
  }

 private:
  const ResidentPages& pages_;
  uint64_t page_size_;
  HostWords& words_;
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

std::optional<GlibcHeap> GlibcHeapAt(HostWords& words, uint64_t start) {
  const uint64_t arena = words.At(start).value_or(0);
  const uint64_t previous = words.At(start + 8).value_or(1);
  const uint64_t size = words.At(start + 16).value_or(0);
  const uint64_t writable = words.At(start + 24).value_or(0);
  // An arena follows the header of its first heap.
  const uint64_t header = arena % kGlibcHeapSize;
  const bool is_first = arena - header == start;
  if ((header != 32 && header != 48) || previous % kGlibcHeapSize != 0 ||
      is_first != (previous == 0) || size == 0 || size > writable ||
      writable > kGlibcHeapSize ||
      (size | writable) % HostWords::kBlockSize != 0) {
    return std::nullopt;
  }
  const Range candidates = is_first
                               ? Range::Of(arena + 2080, 256)
                               : Range::Of(start + header, kGlibcChunkHeader);
  return GlibcHeap{FindChunks(words, candidates, start + size), arena};
}

Range MappedChunkAt(HostWords& words, uint64_t start, uint64_t page_size) {
  const uint64_t word = words.At(start + 8).value_or(0);
  return word % page_size == kMapped && words.At(start) == 0
             ? Range::Of(start, word - kMapped)
             : Range{};
}

HeapWalk WalkGlibcHeaps(const std::vector<GlibcHeap>& heaps,
                        const std::vector<uint64_t>& blocks,
                        const ResidentPages& pages, uint64_t page_size,
                        HostWords& words) {
  std::vector<Stretch> stretches = CutIntoStretches(heaps, blocks, pages);
  HeapWalk walk;
  for (const Stretch& stretch : stretches) walk.total += stretch.resident;
  // All of 256 MiB, and a sixteenth of the rest.
  Walker walker(pages, page_size, words,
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
    walk.trimmable += (walk.total - walk.walked) *
                      (walk.trimmable - before.trimmable) /
                      (walk.walked - before.walked);
  }
  return walk;
}

}  // namespace heapsift::cli

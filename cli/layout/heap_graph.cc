#include "cli/layout/heap_graph.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <utility>

#include "base/align.h"
#include "base/file.h"
#include "cli/layout/block_finders.h"
#include "cli/layout/glibc_chunk.h"
#include "cli/layout/mapped_addresses.h"
#include "cli/layout/python_arenas.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kReadSize = 128 << 10;
constexpr uint64_t kGraphPage = PageNumbers::kPage;

// A file's own pages hold no address, unless the process can write them. Those
// of a device may not be memory.
bool MayHoldPointers(const ProcessImage& image, const PageRun& run) {
  const Area& area = image.areas[run.area];
  if (area.kind == Area::kFile && !area.name.starts_with("/dev/shm/") &&
      (area.name.starts_with("/dev/") || area.name.starts_with("/sys/") ||
       !area.name.starts_with('/')))
    return false;
  return area.shared ? area.writable : run.owner != PageRun::kFile;
}

class GraphReader {
 public:
  GraphReader(const GraphRequest& request, GraphProgress progress)
      : request_(request),
        image_(request.image),
        progress_(progress),
        owners_(FindOwners(request.image, request.snapshot)),
        mapped_(request.image),
        total_bytes_(std::max<uint64_t>(BytesToScan(request.image), 1)) {
    for (const uint64_t address : request.sought) {
      sought_ = {std::min(sought_.empty() ? address : sought_.start, address),
                 std::max(sought_.end, address + 1)};
    }
  }

  absl::StatusOr<HeapGraph> Read() && {
    SortOwners();
    ChooseFinders();
    graph_.roots = FindRoots(image_, owners_, request_.modules,
                             request_.threads, is_glibc_);
    RangeSet small_roots;
    RangeSet rest = allocators_;
    for (const Root& root : graph_.roots) {
      const bool is_small =
          root.kind == Root::kStatics || root.kind == Root::kStack;
      (is_small ? small_roots : rest).Add(WholePages(root.range));
    }
    // A guarded block lies in our own memory.
    for (const Range sample : request_.samples) {
      if (rest.Around(sample.start).end < sample.end)
        rest.Add(WholePages(sample));
    }
    for (const Range range : small_roots.All()) rest.Take(range);

    absl::Status status = ReadAll(small_roots, graph_.pointers, false);
    if (status.ok()) status = ReadAll(rest, graph_.pointers, true);
    if (status.ok()) status = ReadAll(small_roots, graph_.later, false);
    if (!status.ok()) return status;
    FindBlocks();
    graph_.has_chunk_headers = is_glibc_;
    graph_.knows_profilers_memory = owners_.has_profilers_tables;
    graph_.has_unread_memory =
        image_.swapped_bytes != 0 || image_.hugetlb_bytes != 0 ||
        std::ranges::any_of(image_.areas, [](const Area& area) {
          return area.skipped && area.writable && !area.shared;
        });
    return std::move(graph_);
  }

 private:
  static Range WholePages(Range range) {
    return {RoundDown(range.start, kGraphPage),
            RoundUp(std::min(range.end, kAddressMask), kGraphPage)};
  }

  void SortOwners();
  std::vector<uint64_t> StaticsOfTcmalloc();
  void ChooseFinders();
  absl::Status ReadAll(const RangeSet& ranges, PointerMap& pointers,
                       bool may_be_heap);
  void Take(uint64_t address, std::span<const uint64_t> words,
            PointerMap& pointers);
  void SeekUnaligned(std::span<const uint64_t> words);
  bool AgreesWithSamples(const RangeSet& covered) const;
  void GuessBlocks();
  void KeepOnlySamples();
  void CutFromRoots(const RangeSet& covered);
  void FindBlocks();

  const GraphRequest& request_;
  const ProcessImage& image_;
  GraphProgress progress_;
  const Owners owners_;
  MappedAddresses mapped_;
  const uint64_t total_bytes_;
  uint64_t read_bytes_ = 0;
  Range sought_;  // Around those addresses.
  bool follows_mark_ = false;

  RangeSet allocators_;  // With the blocks that have mappings to themselves.
  RangeSet anonymous_;
  bool is_glibc_ = false;
  std::vector<std::unique_ptr<BlockFinder>> finders_;
  std::vector<uint64_t> buffer_ =
      std::vector<uint64_t>(kReadSize / kPointerSize);
  HeapGraph graph_;
};

void GraphReader::SortOwners() {
  for (const Extent& extent : owners_.map.extents()) {
    if (!extent.part || extent.part == kMallocInUse)
      allocators_.Add(WholePages(extent.range));
    if (extent.part == kProfiler) graph_.profilers_memory.Add(extent.range);
  }
  for (const Area& area : image_.areas) {
    if (area.kind == Area::kAnonymous || area.kind == Area::kBreak)
      anonymous_.Add(area.range);
  }
}

std::vector<uint64_t> GraphReader::StaticsOfTcmalloc() {
  constexpr uint64_t kLargest = 16 << 20;
  std::vector<uint64_t> statics;
  HostWords words(image_);
  for (const LoadedModule& module : request_.modules) {
    if (!BaseName(module.path).starts_with("libtcmalloc") ||
        module.statics.size() > kLargest)
      continue;
    for (const PageRun& run : RunsIn(image_, module.statics)) {
      for (uint64_t at = run.range.start;
           at < std::min(run.range.end, module.statics.end); at += kPointerSize)
        statics.push_back(words.At(at).value_or(0));
    }
  }
  return statics;
}

void GraphReader::ChooseFinders() {
  constexpr size_t kMostTried = 4096;
  std::vector<Range> samples;
  for (size_t i = 0; i < request_.samples.size();
       i += 1 + request_.samples.size() / kMostTried)
    samples.push_back(request_.samples[i]);
  const AllocatorKind kind = request_.snapshot.header.host.allocator;
  if (kind == AllocatorKind::kJemalloc) {
    finders_.push_back(JemallocFinder(anonymous_, samples));
  } else if (kind == AllocatorKind::kTcmalloc) {
    finders_.push_back(
        TcmallocFinder(anonymous_, samples, StaticsOfTcmalloc()));
  } else if (kind != AllocatorKind::kMimalloc) {
    // Another library's malloc may well be a wrapper of glibc's.
    std::vector<Range> mapped;
    for (const Extent& extent : owners_.map.extents()) {
      if (extent.part == kMallocInUse) mapped.push_back(extent.range);
    }
    finders_.push_back(GlibcFinder(owners_.heaps, std::move(mapped)));
    is_glibc_ = kind != AllocatorKind::kOther;
  }
  HostWords words(image_);
  RangeSet arenas = FindPythonArenas(request_.snapshot, anonymous_, words);
  for (const Range pools : owners_.older_pools.All()) arenas.Add(pools);
  finders_.push_back(PythonPoolFinder(std::move(arenas)));
}

absl::Status GraphReader::ReadAll(const RangeSet& ranges, PointerMap& pointers,
                                  bool may_be_heap) {
  for (const Range range : ranges.All()) {
    for (const PageRun& run : RunsIn(image_, range)) {
      if (!MayHoldPointers(image_, run)) continue;
      uint64_t failed_below = 0;
      for (Range rest = run.range.Within(range); !rest.empty();) {
        // Aligned, so that a slab is mostly read at one moment.
        const uint64_t size =
            rest.start < failed_below ? kGraphPage : kReadSize;
        const Range piece =
            rest.Within({0, RoundDown(rest.start, size) + size});
        const bool is_read =
            image_.memory->Read(piece.start, buffer_.data(), piece.size());
        // Only some of it may have been unmapped since.
        if (!is_read && size == kReadSize) {
          failed_below = piece.end;
          continue;
        }
        rest.start = piece.end;
        if (!is_read) continue;
        const auto words =
            std::span(buffer_).first(piece.size() / kPointerSize);
        Take(piece.start, words, pointers);
        if (!sought_.empty()) SeekUnaligned(words);
        for (size_t i = 0; may_be_heap && i < finders_.size(); ++i)
          finders_[i]->Read(piece.start, words, graph_.blocks);
        read_bytes_ += piece.size();
        if (absl::Status status =
                progress_(std::min(1.0, static_cast<double>(read_bytes_) /
                                            static_cast<double>(total_bytes_)),
                          graph_.bytes());
            !status.ok())
          return status;
      }
    }
  }
  return absl::OkStatus();
}

void GraphReader::Take(uint64_t address, std::span<const uint64_t> words,
                       PointerMap& pointers) {
  const std::span<const uint64_t> marks = request_.marks;
  bool follows_mark = follows_mark_;
  for (const uint64_t& word : words) {
    const uint64_t target =
        follows_mark ? word & kAddressMask : mapped_.TargetOf(word);
    follows_mark = false;
    if (target == 0) continue;
    pointers.Add(address + (&word - words.data()) * kPointerSize, target);
    follows_mark = std::ranges::find(marks, target) != marks.end();
  }
  follows_mark_ = follows_mark;
}

void GraphReader::SeekUnaligned(std::span<const uint64_t> words) {
  const uint64_t size = sought_.size();
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    // A pointer's top two bytes are 0, and the rest is not.
    const uint64_t low = words[i];
    const uint64_t high = words[i + 1];
    const auto has_zero_byte = [](uint64_t word) {
      constexpr uint64_t kOnes = 0x0101010101010101;
      return ((word - kOnes) & ~word & (kOnes << 7)) != 0;
    };
    if ((low | high) == 0 || !has_zero_byte(high)) continue;
    for (int shift = 8; shift < 64; shift += 8) {
      const uint64_t word = low >> shift | high << (64 - shift);
      if (word - sought_.start < size && request_.sought.contains(word))
        graph_.found_unaligned.insert(word);
    }
  }
}

// A few samples will have been freed since.
bool GraphReader::AgreesWithSamples(const RangeSet& covered) const {
  constexpr double kLeastShare = 0.75;
  size_t tried = 0;
  size_t found = 0;
  size_t contradicted = 0;
  for (const Range sample : request_.samples) {
    if (allocators_.Around(sample.start).empty() &&
        covered.Around(sample.start).empty())
      continue;
    ++tried;
    const BlockId id = graph_.blocks.Find(sample.start);
    if (id == kNoBlock) {
      contradicted += covered.Around(sample.start).empty() ? 1 : 0;
      continue;
    }
    ++(FitsBlock(sample, graph_.blocks[id]) ? found : contradicted);
  }
  return tried == 0 ||
         (found != 0 &&
          static_cast<double>(found) >=
              kLeastShare * static_cast<double>(found + contradicted));
}

void GraphReader::GuessBlocks() {
  constexpr uint64_t kGuessedAlignment = 16;
  const std::span<const Range> samples = request_.samples;
  std::deque<uint64_t> starts;
  for (const Range sample : samples) starts.push_back(sample.start);
  graph_.pointers.ForEach([&](uint64_t, uint64_t target) {
    if (!allocators_.Around(target).empty())
      starts.push_back(RoundDown(target, kGuessedAlignment));
  });
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  graph_.blocks = {};
  auto sample = samples.begin();
  for (; !starts.empty(); starts.pop_front()) {
    const uint64_t start = starts.front();
    while (sample != samples.end() && sample->start < start) ++sample;
    graph_.blocks.Add(
        sample != samples.end() && sample->start == start
            ? *sample
            : allocators_.Around(start).Within(
                  {start, starts.size() > 1 ? starts[1] : UINT64_MAX}));
  }
  graph_.blocks.Seal();
}

void GraphReader::CutFromRoots(const RangeSet& covered) {
  std::vector<Root> roots;
  for (Root root : graph_.roots) {
    const bool may_be_heap = root.kind >= Root::kThreadLocal;
    for (const Range part :
         may_be_heap ? covered.Outside(root.range) : std::vector{root.range}) {
      root.range = part;
      roots.push_back(root);
    }
  }
  graph_.roots = std::move(roots);
}

// A program may also use the slack that the allocator has added to a block.
void GraphReader::KeepOnlySamples() {
  constexpr uint64_t kMostSlack = 2 * kGraphPage;
  Blocks found = std::exchange(graph_.blocks, {});
  found.Seal();
  const std::span<const Range> samples = request_.samples;
  for (size_t i = 0; i < samples.size(); ++i) {
    const BlockId id = found.Find(samples[i].start);
    const Range block = id != kNoBlock ? found[id] : Range{};
    const bool is_same =
        block.start == samples[i].start && block.end >= samples[i].end &&
        block.size() <= 2 * samples[i].size() + kMostSlack &&
        (i + 1 == samples.size() || block.end <= samples[i + 1].start);
    graph_.blocks.Add(is_same ? block : samples[i]);
  }
  graph_.blocks.Seal();
  graph_.looks_free.resize(graph_.blocks.size());
  graph_.bounds = HeapGraph::kFromLedger;
}

void GraphReader::FindBlocks() {
  RangeSet covered;
  for (const std::unique_ptr<BlockFinder>& finder : finders_) {
    for (const Range range :
         finder->Finish(graph_.pointers, graph_.blocks).All())
      covered.Add(range);
  }
  graph_.covered = covered;
  for (const GlibcHeap& heap : owners_.heaps)
    graph_.glibc_heaps.Add(heap.chunks);
  // Such as guarded blocks, and those of a pool that reports them.
  RangeSet elsewhere;
  for (const Range sample : request_.samples) {
    if (!allocators_.Around(sample.start).empty() ||
        !covered.Around(sample.start).empty())
      continue;
    graph_.blocks.Add(sample);
    elsewhere.Add(sample);
  }
  CutFromRoots(elsewhere);
  if (request_.samples_are_all_blocks) {
    KeepOnlySamples();
    CutFromRoots(covered);
    return;
  }
  graph_.blocks.Seal();
  graph_.bounds = AgreesWithSamples(covered) ? HeapGraph::kFromAllocator
                                             : HeapGraph::kGuessed;
  if (graph_.bounds == HeapGraph::kGuessed) {
    GuessBlocks();
    covered = allocators_;
  }
  graph_.looks_free.resize(graph_.blocks.size());
  if (graph_.bounds == HeapGraph::kFromAllocator) {
    finders_.front()->MarkFree(graph_.pointers, graph_.blocks,
                               graph_.looks_free);
    for (const Range sample : request_.samples) {
      if (const BlockId id = graph_.blocks.Find(sample.start); id != kNoBlock)
        graph_.looks_free[id] = false;
    }
    HostWords words(image_);
    for (const Root& root : graph_.roots) {
      if (root.kind == Root::kStatics || root.kind > Root::kThreadLocal)
        continue;
      const BlockId cache = finders_.front()->FindThreadCache(
          graph_.pointers, graph_.blocks, root.range,
          [&](uint64_t address) { return words.At(address).value_or(0); });
      if (cache != kNoBlock) graph_.thread_caches.push_back(cache);
    }
  }
  CutFromRoots(covered);
}

}  // namespace

bool FitsBlock(Range sample, Range block) {
  constexpr uint64_t kGrid = v2::SampleSlot::kGridOfSizes;
  const uint64_t rounding = sample.size() > kGrid ? kGrid / 2 : 0;
  // One that is aligned to more than a page lies inside its block, if that has
  // a mapping to itself.
  return (block.start == sample.start ||
          block.start % kGraphPage == kGlibcChunkHeader) &&
         sample.end - rounding <= block.end;
}

absl::StatusOr<HeapGraph> ReadHeapGraph(const GraphRequest& request,
                                        GraphProgress progress) {
  return GraphReader(request, progress).Read();
}

uint64_t BytesToScan(const ProcessImage& image) {
  uint64_t bytes = 0;
  for (const PageRun& run : image.runs)
    bytes += MayHoldPointers(image, run) ? run.range.size() : 0;
  return bytes;
}

}  // namespace heapsift::cli

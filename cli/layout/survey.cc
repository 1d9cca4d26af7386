#include "cli/layout/survey.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>

#include "cli/layout/glibc_bins.h"
#include "cli/layout/glibc_chunk.h"
#include "cli/system/kernel_roots.h"

namespace heapsift::cli {
namespace {

// A share of them is then right to about a hundredth of the whole.
constexpr double kPicks = 4096;
// Fewer blocks than this may be data that only looks like an allocator's.
constexpr size_t kFewestBlocks = 32;

// One block in each stretch of so many resident bytes, at a random place in it.
// Those that only look free count as in use: a stale pointer is enough for
// that.
std::vector<Snapshot::Sample> PickBlocks(const HeapGraph& graph,
                                         const ResidentPages& pages) {
  const auto bytes_of = [&](BlockId id) {
    return pages.BytesIn(graph.blocks[id]);
  };
  double total = 0;
  for (BlockId id = 0; id < graph.blocks.size(); ++id) total += bytes_of(id);
  const double stretch = std::max(total / kPicks, 1.0);
  std::minstd_rand random(graph.blocks.size());
  std::uniform_real_distribution<double> place;
  std::vector<Snapshot::Sample> picks;
  double passed = 0;
  double stretches = 0;
  double next = stretch * place(random);
  for (BlockId id = 0; id < graph.blocks.size(); ++id) {
    double bytes = 0;
    for (passed += bytes_of(id); next < passed; bytes += stretch)
      next = stretch * (++stretches + place(random));
    if (bytes == 0) continue;
    const Range block = graph.blocks[id];
    picks.push_back(
        {.address = block.start,
         .size = block.size(),
         .weight = {static_cast<uint64_t>(Weight::kOne * bytes / bytes_of(id)),
                    static_cast<uint64_t>(Weight::kOne * bytes)}});
  }
  return picks;
}

bool IsInUse(const HeapGraph& graph, const Snapshot::Sample& sample) {
  const BlockId id = graph.blocks.Find(sample.address);
  return id != kNoBlock &&
         FitsBlock(Range::Of(sample.address, sample.size), graph.blocks[id]);
}

}  // namespace

void DropBinned(const ProcessImage& image, const RangeSet& heaps,
                std::vector<Snapshot::Sample>& blocks) {
  HostWords words(image);
  GlibcBins bins(heaps, {}, words);
  std::erase_if(blocks, [&](const Snapshot::Sample& block) {
    const uint64_t start = block.address - kGlibcChunkHeader;
    const Range heap = heaps.Around(block.address);
    const std::optional<GlibcChunk> chunk =
        GlibcChunkAt(words, start, heap.end);
    return !heap.empty() && chunk &&
           bins.BinOf(Range::Of(start, chunk->size)) != GlibcBin::kNone;
  });
}

absl::StatusOr<Survey> SurveyBlocks(const ProcessImage& image,
                                    const Snapshot& snapshot,
                                    GraphProgress progress) {
  const AllocatorKind allocator = snapshot.header.host.allocator;
  if (allocator == AllocatorKind::kMimalloc ||
      allocator == AllocatorKind::kOther)
    return absl::UnimplementedError("");
  const std::vector<LoadedModule> modules = FindLoadedModules(image, snapshot);
  const absl::StatusOr<HeapGraph> graph =
      ReadHeapGraph({image, snapshot, modules, {}, {}}, progress);
  if (!graph.ok()) return graph.status();
  if (!graph->has_chunk_headers && graph->blocks.size() < kFewestBlocks)
    return absl::UnimplementedError("");
  Survey survey = {PickBlocks(*graph, ResidentPages(image, nullptr)),
                   graph->covered, graph->glibc_heaps};
  DropBinned(image, survey.glibc_heaps, survey.picks);

  std::vector<Snapshot::Sample> in_use;
  for (const Snapshot::Sample& sample : snapshot.samples) {
    survey.freed.emplace(sample.address, sample.birth_monotonic_nanos);
    // Those of a pool that reports its blocks are no allocator's to free.
    const bool is_elsewhere = AreaAt(image, sample.address) != nullptr &&
                              graph->has_chunk_headers &&
                              survey.memory.Around(sample.address).empty();
    if (is_elsewhere || IsInUse(*graph, sample)) in_use.push_back(sample);
  }
  DropBinned(image, survey.glibc_heaps, in_use);
  for (const Snapshot::Sample& sample : in_use)
    survey.freed.erase({sample.address, sample.birth_monotonic_nanos});
  return survey;
}

}  // namespace heapsift::cli

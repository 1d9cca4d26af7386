// Reads a running process's memory once, and keeps only its shape: where the
// blocks and the roots lie, and which words are pointers.
//
// The process runs on meanwhile, so a graph is of no one moment. A pointer that
// moves during the pass can be missed.

#ifndef HEAPSIFT_CLI_LAYOUT_HEAP_GRAPH_H_
#define HEAPSIFT_CLI_LAYOUT_HEAP_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/layout/blocks.h"
#include "cli/layout/roots.h"

namespace heapsift::cli {

struct HeapGraph {
  enum Bounds : uint8_t {
    kFromLedger,  // It has every block.
    kFromAllocator,
    // No finder passed the check against the samples. Each pointer's target is
    // taken to start a block.
    kGuessed,
  };

  // Blocks that a word has come to lead to since it was read. The way there was
  // read without bounds, so some may not be its own.
  struct LateTargets {
    uint64_t address;
    std::vector<BlockId> blocks;
  };

  size_t bytes() const {
    return pointers.bytes() + later.bytes() + blocks.bytes();
  }

  // glibc's bins point to the header after a block, and a block may use the
  // first word of that.
  bool IsGlibcHeader(BlockId block, uint64_t target) const {
    return target % (2 * kPointerSize) == 0 && target != blocks[block].start &&
           target + kPointerSize >= blocks[block].end;
  }

  PointerMap pointers;
  // The statics and stacks again, after the heap. The head of a list may lead
  // to what was read of that list only before, or only after.
  PointerMap later;
  std::vector<LateTargets> late_targets;
  bool has_changed = false;  // Near the roots, since it was read.
  bool is_outrun = false;    // More had changed than could be followed.
  Blocks blocks;
  RangeSet covered;      // What the finders say that those were cut from.
  RangeSet glibc_heaps;  // Part of that.
  Bounds bounds = kGuessed;
  bool has_chunk_headers = false;  // As glibc has.
  std::vector<bool> looks_free;    // By block.
  std::vector<BlockId>
      thread_caches;  // The allocator's own, which hold nothing.
  std::vector<Root> roots;
  // Whether some memory that may hold pointers is swapped out or too sparse.
  bool has_unread_memory = false;
  bool knows_profilers_memory = false;  // Else that is among the roots.
  RangeSet profilers_memory;            // It has the address of each sample.
  // Those of GraphRequest::sought that unaligned bytes spell.
  absl::flat_hash_set<uint64_t> found_unaligned;
};

struct GraphRequest {
  const ProcessImage& image;  // It must have the memory.
  // With samples and resolved regions, and no older than the image.
  const Snapshot& snapshot;
  std::span<const LoadedModule> modules;
  std::span<const ThreadState> threads;
  // Samples that were in use before the image was read, by address.
  std::span<const Range> samples;
  bool samples_are_all_blocks = false;
  // The word after a pointer to one of these is kept too, whatever it holds.
  std::vector<uint64_t> marks = {};
  absl::flat_hash_set<uint64_t> sought = {};
};

// Is told the share that has been read, and the bytes that the graph takes. An
// error ends the work.
using GraphProgress = absl::FunctionRef<absl::Status(double, size_t)>;

absl::StatusOr<HeapGraph> ReadHeapGraph(const GraphRequest& request,
                                        GraphProgress progress);

// Whether a sample can be that block of its allocator's.
bool FitsBlock(Range sample, Range block);

// About as much as that will read.
uint64_t BytesToScan(const ProcessImage& image);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_HEAP_GRAPH_H_

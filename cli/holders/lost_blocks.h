// Groups the blocks that no root reaches into structures. Each has a head, from
// which all the rest of it can be reached, and to which nothing outside points.

#ifndef HEAPSIFT_CLI_HOLDERS_LOST_BLOCKS_H_
#define HEAPSIFT_CLI_HOLDERS_LOST_BLOCKS_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cli/layout/heap_graph.h"

namespace heapsift::cli {

class LostBlocks {
 public:
  LostBlocks(const HeapGraph& graph,
             absl::FunctionRef<bool(BlockId)> is_reached);

  static size_t BytesFor(const HeapGraph& graph) {
    return 2 * graph.blocks.size() * sizeof(BlockId);
  }

  // kNoBlock for one that is reached, or that looks free.
  BlockId HeadOf(BlockId block);

  // The blocks of a cycle through a head or one of its neighbours, that starts
  // at a block for which `is_object` is true. Only pointers to the start of a
  // block count, since a container's nodes point back into their owner. Empty
  // if none is found nearby.
  std::vector<BlockId> CycleAt(BlockId head,
                               absl::FunctionRef<bool(BlockId)> is_object);

 private:
  template <typename Visit>
  void ForEachTarget(BlockId block, Visit visit) const;
  void Flood(BlockId head, absl::FunctionRef<bool(BlockId)> is_reached);
  std::vector<BlockId> CycleThrough(BlockId first);

  const HeapGraph& graph_;
  // By block: itself for a head, or else one that is nearer to that.
  std::vector<BlockId> leaders_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_LOST_BLOCKS_H_

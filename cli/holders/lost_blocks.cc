#include "cli/holders/lost_blocks.h"

#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cli/holders/native_walk.h"

namespace heapsift::cli {

// Calls visit(block, whether the pointer is to its start).
template <typename Visit>
void LostBlocks::ForEachTarget(BlockId block, Visit visit) const {
  graph_.pointers.ForEachIn(
      graph_.blocks[block], [&](uint64_t address, uint64_t target) {
        const BlockId other = graph_.blocks.Find(target);
        if (other == kNoBlock || graph_.looks_free[other]) return;
        const bool is_start = graph_.blocks[other].start == target;
        if (!is_start || !LooksLikeEndOfVector(graph_, address, other))
          visit(other, is_start);
      });
}

LostBlocks::LostBlocks(const HeapGraph& graph,
                       absl::FunctionRef<bool(BlockId)> is_reached)
    : graph_(graph), leaders_(graph.blocks.size(), kNoBlock) {
  for (BlockId block = 0; block < leaders_.size(); ++block) {
    if (leaders_[block] == kNoBlock && !graph.looks_free[block] &&
        !is_reached(block))
      Flood(block, is_reached);
  }
}

// An earlier head that this one reaches joins it, with all that it leads.
void LostBlocks::Flood(BlockId head,
                       absl::FunctionRef<bool(BlockId)> is_reached) {
  leaders_[head] = head;
  std::vector<BlockId> waiting;
  for (BlockId block = head;;) {
    ForEachTarget(block, [&](BlockId other, bool /*is_start*/) {
      const BlockId leader = leaders_[other];
      if (leader == kNoBlock && !is_reached(other)) waiting.push_back(other);
      if (leader == kNoBlock ? !is_reached(other) : leader == other)
        leaders_[other] = head;
    });
    if (waiting.empty()) return;
    block = waiting.back();
    waiting.pop_back();
  }
}

BlockId LostBlocks::HeadOf(BlockId block) {
  BlockId head = leaders_[block];
  if (head == kNoBlock) return kNoBlock;
  while (leaders_[head] != head) head = leaders_[head];
  while (block != head) block = std::exchange(leaders_[block], head);
  return head;
}

std::vector<BlockId> LostBlocks::CycleThrough(BlockId first) {
  constexpr size_t kMostTried = 256;
  absl::flat_hash_map<BlockId, BlockId> sources;
  for (std::deque<BlockId> waiting = {first};
       !waiting.empty() && !sources.contains(first); waiting.pop_front()) {
    const BlockId block = waiting.front();
    constexpr uint64_t kLargestTried = 64 << 10;
    if (graph_.blocks[block].size() > kLargestTried) continue;
    ForEachTarget(block, [&](BlockId other, bool is_start) {
      if (is_start && other != block && leaders_[other] != kNoBlock &&
          (sources.size() < kMostTried || other == first) &&
          sources.emplace(other, block).second)
        waiting.push_back(other);
    });
  }
  std::vector<BlockId> cycle;
  if (!sources.contains(first)) return cycle;
  do {
    cycle.push_back(sources[cycle.empty() ? first : cycle.back()]);
  } while (cycle.back() != first);
  return cycle;
}

std::vector<BlockId> LostBlocks::CycleAt(
    BlockId head, absl::FunctionRef<bool(BlockId)> is_object) {
  constexpr size_t kMostCandidates = 8;
  std::vector<BlockId> candidates = {head};
  ForEachTarget(head, [&](BlockId other, bool is_start) {
    if (is_start && candidates.size() < kMostCandidates &&
        leaders_[other] != kNoBlock)
      candidates.push_back(other);
  });
  for (const BlockId candidate : candidates) {
    if (!is_object(candidate)) continue;
    if (std::vector<BlockId> cycle = CycleThrough(candidate); !cycle.empty())
      return cycle;
  }
  return {};
}

}  // namespace heapsift::cli

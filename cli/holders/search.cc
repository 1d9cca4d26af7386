#include "cli/holders/search.h"

namespace heapsift::cli {

Search::Search(const HeapGraph& graph)
    : graph_(graph), states_(graph.blocks.size(), kUnreached) {
  BlockId block = 0;
  graph.pointers.ForEach([&](uint64_t address, uint64_t) {
    if (block >= states_.size() || !graph.blocks[block].Holds(address))
      block = graph.blocks.Find(address);
    if (block != kNoBlock) states_[block] |= kHasPointers;
  });
  const PlaceId nowhere =
      Intern({paths_.Start(Holder::kThreadLocal, ""), Tier::kWeak});
  for (const BlockId cache : graph.thread_caches)
    states_[cache] = nowhere | kSettled;
}

PlaceId Search::Intern(const Place& place) {
  const auto [entry, is_new] = place_ids_.emplace(place, places_.size());
  if (is_new) {
    const size_t depth = place.tier >= Tier::kOtherGlobals ? 0
                         : place.node == Place::kFromNode
                             ? Paths::kDeepest
                             : paths_.DepthOf(place.path);
    places_.push_back(
        {place, static_cast<uint32_t>(
                    static_cast<size_t>(place.tier) * kCostsInTier + depth)});
  }
  return entry->second;
}

void Search::OfferBuffer(BlockId block, PlaceId place, Range used) {
  // A global is read twice.
  if (const auto known = used_parts_.find(block);
      known != used_parts_.end() && PlaceOf(block) == place) {
    known->second = {std::min(known->second.start, used.start),
                     std::max(known->second.end, used.end)};
    return;
  }
  const bool was_reached = IsReached(block);
  Offer(block, place);
  if (PlaceOf(block) != place || states_[block] >= kSettled) return;
  const Range whole = graph_.blocks[block];
  bool has_stale = false;
  for (const Range spare : {Range{whole.start, used.start},
                            Range{used.end & -kPointerSize, whole.end}})
    graph_.pointers.ForEachIn(spare,
                              [&](uint64_t, uint64_t) { has_stale = true; });
  if (!has_stale) return;
  used_parts_[block] = used;
  has_buffers_ = true;
  is_buffer_.resize(states_.size());
  is_buffer_[block] = true;
  if (was_reached) Contest(block);
}

void Search::Contest(BlockId block) {
  is_buffer_[block] = false;
  contested_.push_back(block);
}

BlockId Search::Next(Tier worst) {
  for (; lowest_ < (static_cast<size_t>(worst) + 1) * kCostsInTier; ++lowest_) {
    std::deque<BlockId>& queue = waiting_[lowest_];
    while (!queue.empty()) {
      const BlockId block = queue.front();
      queue.pop_front();
      // It may have found a better place while it waited.
      if (states_[block] >= kSettled) continue;
      states_[block] |= kSettled;
      return block;
    }
  }
  return kNoBlock;
}

Range Search::UsedPartOf(BlockId block) const {
  const auto used = has_buffers_ ? used_parts_.find(block) : used_parts_.end();
  return used != used_parts_.end() ? used->second : graph_.blocks[block];
}

size_t Search::bytes() const {
  constexpr size_t kEntry = 96;
  size_t waiting = 0;
  for (const std::deque<BlockId>& queue : waiting_) waiting += queue.size();
  return (states_.size() + waiting) * sizeof(BlockId) + paths_.bytes() +
         kEntry * (places_.size() + used_parts_.size() / 2);
}

}  // namespace heapsift::cli

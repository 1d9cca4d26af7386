// Finds the best way from a root to each block.
//
// A block often has several. The best is that of the lowest tier, and within a
// tier the shortest path; where types are unknown, that of the fewest pointers.
// A way is never of a better tier than any part of it, so a pointer that
// contradicts its type decides only for what nothing else reaches.
//
// A pointer that was read before its block was freed and used again leads into
// another structure. So the links from node to node are followed last in their
// tier, when each structure has had its chance to claim its own nodes.
//
// A block keeps just the number of a Place, which says how it was reached and
// what it is taken to be. Millions of blocks share a few of those.

#ifndef HEAPSIFT_CLI_HOLDERS_SEARCH_H_
#define HEAPSIFT_CLI_HOLDERS_SEARCH_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cli/holders/paths.h"
#include "cli/layout/heap_graph.h"

namespace heapsift::cli {

enum class Tier : uint8_t {
  kPythonModules,
  kPythonFrames,
  kTypedGlobals,
  kOtherGlobals,  // From here on, the types may have been lost on the way.
  kRuby,          // Stacks have stale pointers to what its objects hold.
  kStacks,
  kMappings,
  kRuntime,  // The globals of the C and C++ libraries.
  // The rest show only that something may hold a block.
  kInterior,  // By a pointer into a block that is more than what it points to.
  kWeak,
  kCollector,
  kDeadStacks,
  kLate,  // By a way that is newer than the graph.
  // By a doubtful way, and then an untyped pointer into a block. Blocks that
  // were never initialised form such chains, out of what their memory once
  // held.
  kStray,
};

struct Place {
  // What a block is to the Python object that leads to it.
  enum Role : uint8_t {
    kNoRole,
    kAttributes,  // The dict of an instance, a class or a module.
    kItems,       // A container's table.
    kRest,        // A table whose entries have been followed by name.
  };

  // How a node of a list, a tree or a hash table was reached.
  enum Node : uint8_t { kNoNode, kFromOwner, kFromNode };

  auto Fields() const {
    return std::tie(path, tier, role, shape, origin, node);
  }
  bool operator==(const Place& other) const {
    return Fields() == other.Fields();
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Place& place) {
    return Hash::combine(std::move(hash), place.Fields());
  }

  // The same path, to something of no known type.
  Place NoBetterThan(Tier other) const { return {path, std::max(tier, other)}; }

  PathId path = 0;
  Tier tier = Tier::kOtherGlobals;
  Role role = kNoRole;
  uint32_t shape = 0;   // A ShapeId, or with a role the object's Python type.
  uint32_t origin = 0;  // Where that shape starts in the block.
  Node node = kNoNode;
};

using PlaceId = uint32_t;

class Search {
 public:
  explicit Search(const HeapGraph& graph);

  const HeapGraph& graph() const { return graph_; }
  Paths& paths() { return paths_; }

  PlaceId Intern(const Place& place);
  Place operator[](PlaceId id) const { return places_[id].place; }

  void Offer(BlockId block, PlaceId place) {
    Doubt(block);
    uint32_t& state = states_[block];
    const uint32_t cost = places_[place].cost;
    const PlaceId old = state & kUnreached;
    if (state >= kSettled || (old != kUnreached && places_[old].cost <= cost))
      return;
    if (old != kUnreached && places_[old].place.node != Place::kNoNode)
      displaced_.emplace_back(block, old);
    state = (state & kHasPointers) | place;
    if ((state & kHasPointers) == 0) return;
    waiting_[cost].push_back(block);
    lowest_ = std::min<size_t>(lowest_, cost);
  }
  // The same for a block of which only `used` counts, such as a vector's. That
  // holds unless something else points to the block too, in which case the
  // vector may be a dead one.
  void OfferBuffer(BlockId block, PlaceId place, Range used);

  // Says that what lies outside a buffer's used part may count after all.
  void Doubt(BlockId block) {
    if (has_buffers_ && is_buffer_[block]) Contest(block);
  }

  // Settles the best of the waiting blocks. kNoBlock if there is none, up to
  // that tier.
  BlockId Next(Tier worst);
  // Calls visit(address, target) for the pointers that count in a block.
  template <typename Visit>
  void ForEachPointerOf(BlockId block, Visit visit) const {
    // In a long array, the cache misses of so many pointers overlap.
    constexpr size_t kAhead = 16;
    const Range range = UsedPartOf(block);
    if (range.size() < kAhead * kAhead)
      return graph_.pointers.ForEachIn(range, visit);
    std::array<std::pair<uint64_t, uint64_t>, kAhead> ring = {};
    size_t count = 0;
    graph_.pointers.ForEachIn(range, [&](uint64_t address, uint64_t target) {
      graph_.blocks.PrefetchPage(target);
      const uint64_t earlier = ring[(count + kAhead / 2) % kAhead].second;
      if (const BlockId near = graph_.blocks.Prefetch(earlier);
          near != kNoBlock)
        __builtin_prefetch(&states_[near]);
      auto& slot = ring[count % kAhead];
      if (count++ >= kAhead) visit(slot.first, slot.second);
      slot = {address, target};
    });
    for (size_t i = count - std::min(count, kAhead); i < count; ++i)
      visit(ring[i % kAhead].first, ring[i % kAhead].second);
  }
  // Those buffers that have been contested since the last call.
  std::vector<BlockId> TakeContested() { return std::exchange(contested_, {}); }

  // Nodes that have got a better place meanwhile, with the old one.
  std::vector<std::pair<BlockId, PlaceId>>& displaced() { return displaced_; }

  bool IsReached(BlockId block) const { return PlaceOf(block) != kUnreached; }
  bool IsSettled(BlockId block) const { return states_[block] >= kSettled; }
  bool HasPointers(BlockId block) const {
    return (states_[block] & kHasPointers) != 0;
  }
  PlaceId PlaceOf(BlockId block) const { return states_[block] & kUnreached; }

  size_t bytes() const;

 private:
  static constexpr uint32_t kSettled = uint32_t{1} << 31;
  // A block that has none need not be visited.
  static constexpr uint32_t kHasPointers = kSettled / 2;
  static constexpr uint32_t kUnreached = kHasPointers - 1;
  static constexpr size_t kCostsInTier = Paths::kDeepest + 1;
  static constexpr size_t kCosts =
      (static_cast<size_t>(Tier::kStray) + 1) * kCostsInTier;

  struct Entry {
    Place place;
    uint32_t cost;
  };

  Range UsedPartOf(BlockId block) const;
  void Contest(BlockId block);

  const HeapGraph& graph_;
  Paths paths_;
  std::vector<Entry> places_;
  absl::flat_hash_map<Place, PlaceId> place_ids_;
  LargeArray<uint32_t> states_;  // By block: its place, with those flags.
  std::vector<std::deque<BlockId>> waiting_{kCosts};  // By cost.
  size_t lowest_ = 0;
  std::vector<std::pair<BlockId, PlaceId>> displaced_;

  // Only of buffers that have a pointer outside their used part.
  bool has_buffers_ = false;
  std::vector<bool> is_buffer_;
  absl::flat_hash_map<BlockId, Range> used_parts_;
  std::vector<BlockId> contested_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_SEARCH_H_

// Follows the pointers of C and C++ data, with its types where those are known.

#ifndef HEAPSIFT_CLI_HOLDERS_NATIVE_WALK_H_
#define HEAPSIFT_CLI_HOLDERS_NATIVE_WALK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cli/holders/host_program.h"
#include "cli/holders/python_walk.h"
#include "cli/holders/search.h"

namespace heapsift::cli {

// Whether the word at `address`, which points to the start of `block`, looks
// like the end of a vector in the block before. Where blocks have no headers,
// the two are the same.
bool LooksLikeEndOfVector(const HeapGraph& graph, uint64_t address,
                          BlockId block);

class NativeWalk {
 public:
  // `python` is null if the process has none.
  NativeWalk(Search& search, HostProgram& program, PythonWalk* python)
      : search_(search),
        graph_(search.graph()),
        program_(program),
        shapes_(program.shapes()),
        python_(python) {}

  void VisitStatics(const Root& root, const PointerMap& pointers);
  void Visit(BlockId block);
  // For a pointer of no known type.
  void Follow(uint64_t target, PlaceId place);

  // Of a settled block. Empty if it is not known.
  std::string TypeOf(BlockId block);
  // Of the object that starts at `address`, by its vtable. Null if it has none.
  const HostProgram::Class* ClassAt(uint64_t address) {
    return program_.ClassOf(graph_.pointers.At(address));
  }

  size_t bytes() const {
    return 4 * (edges_.size() * sizeof(Edge) + links_.size() * sizeof(Link) +
                (passed_.size() + pools_.size()) * sizeof(PlaceId) +
                parts_seen_.size() * sizeof(uint64_t));
  }

 private:
  // A Link, for the blocks of one place.
  struct Edge {
    Link::Strength strength;
    int8_t first_offset;
    int8_t last_offset;
    uint8_t last_size;
    bool is_indexed;
    PlaceId place;  // For the block whose start it points to.
  };

  uint64_t FirstLike(ShapeId shape, uint64_t offset) const;
  const Link& LinkAt(ShapeId shape, uint64_t offset);
  Edge EdgeAt(PlaceId place, uint64_t offset);
  bool IsArray(ShapeId shape, Range range);
  PlaceId Refine(PlaceId id, Range block);
  std::optional<Tier> TierOfMisfit(Range room, ShapeId id) const;
  bool IsNextNode(Range node, ShapeId shape, uint64_t link);
  void PassIfUnlike(BlockId block, PlaceId place);
  void VisitAs(BlockId block, PlaceId place);
  void PassThroughPart(BlockId block, uint64_t target, PlaceId place);
  void VisitPassages();
  void OfferEndsOfDeque(uint64_t address, Range table, PlaceId place);
  void VisitWord(PlaceId place, uint64_t offset, uint64_t address,
                 uint64_t target, const PointerMap& pointers);
  void FollowUntyped(uint64_t address, BlockId block, uint64_t target,
                     PlaceId place);
  bool IsInPool(BlockId block, uint64_t target, ShapeId shape);
  void FollowInside(BlockId block, uint64_t target, Place place);
  PlaceId Weakened(PlaceId place) {
    return search_.Intern(search_[place].NoBetterThan(Tier::kWeak));
  }

  Search& search_;
  const HeapGraph& graph_;
  HostProgram& program_;
  Shapes& shapes_;
  PythonWalk* python_;
  absl::flat_hash_map<std::pair<PlaceId, uint64_t>, Edge> edges_;
  absl::flat_hash_map<std::pair<ShapeId, uint64_t>, Link> links_;
  absl::flat_hash_map<std::pair<PlaceId, const HostProgram::Class*>, PlaceId>
      places_by_class_;
  absl::flat_hash_map<ShapeId, std::vector<Repeat>> repeats_;
  // Nodes that are taken to be something else, with the place of their list.
  absl::flat_hash_set<std::pair<BlockId, PlaceId>> passed_;
  std::vector<std::pair<BlockId, PlaceId>> passages_;  // Those still to visit.
  absl::flat_hash_set<BlockId> pools_;  // As typed pointers have shown.
  // Objects that share a block with others, by their addresses.
  absl::flat_hash_set<uint64_t> parts_seen_;
  std::vector<std::pair<uint64_t, PlaceId>> parts_;  // Those still to visit.
  std::optional<std::pair<std::pair<PlaceId, uint64_t>, Edge>> last_edge_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_NATIVE_WALK_H_

#include "cli/holders/native_walk.h"

#include <algorithm>

namespace heapsift::cli {
namespace {

// Whether the three words at `address` could be a vector of that block.
bool IsVectorOf(const PointerMap& pointers, uint64_t address, Range block) {
  // The most that an allocator adds to a request.
  constexpr uint64_t kSlackShare = 4;
  constexpr uint64_t kLeastSlack = 32;
  const uint64_t capacity = pointers.At(address + 2 * kPointerSize);
  if (capacity <= block.start || capacity > block.end ||
      block.end - capacity > std::max(block.size() / kSlackShare, kLeastSlack))
    return false;
  const uint64_t end = pointers.At(address + kPointerSize);
  return block.start <= end && end <= capacity;
}

// Whether a word beside `address` points into the block that `target` is in, or
// is the end of.
bool MarksEnd(const HeapGraph& graph, const PointerMap& pointers,
              uint64_t address, uint64_t target) {
  return std::ranges::any_of(std::array{-2, -1, 1}, [&](int words) {
    const uint64_t other = pointers.At(address + words * kPointerSize);
    const BlockId block = graph.blocks.Find(other);
    return block != kNoBlock && (words < 0 || target <= other) &&
           (other != target || words > 0) &&
           graph.blocks[block].start <= target &&
           target <= graph.blocks[block].end;
  });
}

}  // namespace

bool LooksLikeEndOfVector(const HeapGraph& graph, uint64_t address) {
  const uint64_t target = graph.pointers.At(address);
  for (const uint64_t first :
       {address - kPointerSize, address - 2 * kPointerSize}) {
    const uint64_t start = graph.pointers.At(first);
    const BlockId block =
        start != 0 && start < target ? graph.blocks.Find(start) : kNoBlock;
    if (block != kNoBlock && graph.blocks[block].start == start &&
        IsVectorOf(graph.pointers, first, graph.blocks[block]))
      return true;
  }
  return false;
}

NativeWalk::Edge NativeWalk::EdgeAt(PlaceId id, uint64_t offset) {
  const std::pair key(id, offset);
  if (last_edge_ && last_edge_->first == key) return last_edge_->second;
  const auto [entry, is_new] = edges_.try_emplace(key);
  if (is_new) {
    const Place from = search_[id];
    const auto [known, is_unknown] =
        links_.try_emplace(std::pair(from.shape, offset));
    if (is_unknown) known->second = shapes_.LinkAt(from.shape, offset);
    const Link& link = known->second;
    Paths& paths = search_.paths();
    Place to = {from.path, from.tier, Place::kNoRole, link.target};
    if (link.is_recursive) {
      to.path = paths.Spread(to.path);
      to.shape = shapes_.As(link.target, Shape::kObject);
    } else {
      for (const Link::Step& step : link.steps)
        to.path = paths.Extend(to.path, paths.Step(step.text, step.member));
    }
    if (link.strength == Link::kUnknown)
      to = to.NoBetterThan(Tier::kOtherGlobals);
    if (link.strength == Link::kWeak) to.tier = std::max(to.tier, Tier::kWeak);
    entry->second = {link.strength, link.first_offset, link.last_offset,
                     link.last_size, search_.Intern(to)};
  }
  last_edge_ = {key, entry->second};
  return entry->second;
}

// C also has structures that only begin with the one that is pointed to. So the
// pointers in it must lie where an array's would.
bool NativeWalk::IsArray(ShapeId shape, Range range) {
  const uint64_t size = shapes_[shape].size;
  // glibc may leave 24 bytes unused.
  constexpr uint64_t kMostSlack = 24;
  constexpr uint64_t kChecked = 1024;
  const bool holds_pointers =
      size == kPointerSize && shapes_.NameOf(shape).empty();
  if (range.size() < 2 * size ||
      (!holds_pointers && range.size() <= size + kMostSlack))
    return false;
  const auto [entry, is_new] = may_form_array_.try_emplace(shape);
  if (is_new) entry->second = shapes_.MayFormArray(shape);
  bool fits = entry->second;
  if (!fits || holds_pointers) return fits;
  graph_.pointers.ForEachIn(
      range.Within(Range::Of(range.start + size, kChecked)),
      [&](uint64_t address, uint64_t) {
        const std::pair key(shape, (address - range.start) % size);
        const auto [link, is_unknown] = links_.try_emplace(key);
        if (is_unknown) link->second = shapes_.LinkAt(shape, key.second);
        fits &= link->second.strength < Link::kUnknown ||
                link->second.target != kUntyped;
      });
  return fits;
}

// The block itself may say more of its type than the pointer to it did.
PlaceId NativeWalk::Refine(PlaceId id, Range block) {
  Place place = search_[id];
  const Shape::Kind kind = shapes_[place.shape].kind;
  if (kind == Shape::kElements || kind == Shape::kNode ||
      place.shape == kPlainData)
    return id;
  const uint64_t start = block.start + place.origin;
  const HostProgram::Class* found = ClassAt(start);
  if (found == nullptr) {
    if (kind != Shape::kPointee || place.origin != 0 ||
        !IsArray(place.shape, block))
      return id;
    place.path = search_.paths().Extend(place.path, Paths::kAnyElement);
    place.shape = shapes_.As(place.shape, Shape::kElements);
    return search_.Intern(place);
  }
  const auto [entry, is_new] = places_by_class_.try_emplace({id, found}, id);
  if (!is_new || found->offset + place.origin < 0) return entry->second;
  const bool is_named = kind != Shape::kOpaque && !found->is_counted;
  if (!is_named) {
    Paths& paths = search_.paths();
    place.path =
        paths.Extend(place.path, paths.Step(" -> " + found->name, found));
  }
  if (found->shape != kUntyped || !is_named) {
    place.origin += found->offset;
    place.shape =
        found->shape == kUntyped
            ? kUntyped
            : shapes_.As(found->shape, is_named ? kind : Shape::kObject);
  }
  return entry->second = search_.Intern(place);
}

void NativeWalk::Follow(uint64_t target, PlaceId place) {
  const BlockId block = graph_.blocks.Find(target);
  if (block != kNoBlock) FollowUntyped(0, block, target, place);
}

// `address` is 0 if the pointer's neighbours are not known.
void NativeWalk::FollowUntyped(uint64_t address, BlockId block, uint64_t target,
                               PlaceId place) {
  if (python_ != nullptr && python_->OfferIfCollectorsLink(block, target))
    return;
  const Range range = graph_.blocks[block];
  if (address == 0 || range.start != target) return search_.Offer(block, place);
  const bool follows_block =
      block != 0 && graph_.blocks[block - 1].end == target;
  if (follows_block && LooksLikeEndOfVector(graph_, address)) return;
  if (!IsVectorOf(graph_.pointers, address, range))
    return search_.Offer(block, place);
  // It may also be a ring, so the rest is only doubted.
  search_.OfferBuffer(
      block, place, {range.start, graph_.pointers.At(address + kPointerSize)});
  search_.Doubt(block);
}

// A pointer into a block gives the type of a part of it.
void NativeWalk::FollowInside(BlockId block, uint64_t target, Place place) {
  constexpr uint64_t kFarthest = 4096;
  const uint64_t origin = target - graph_.blocks[block].start;
  if (shapes_[place.shape].kind == Shape::kOpaque || origin > kFarthest) {
    // It may be no more than a cursor in another's buffer.
    place = place.NoBetterThan(Tier::kOtherGlobals);
  } else {
    place.origin = origin;
  }
  search_.Offer(block, search_.Intern(place));
}

// If not, the pointer is a stale one, to a block that has been used again. C
// may allocate only the first part of a structure.
bool NativeWalk::CanHold(Range room, ShapeId id) const {
  const Shape& shape = shapes_[id];
  if (shape.kind == Shape::kNode)
    return room.size() >= shape.links_size + shape.size;
  return !shape.has_vtable ||
         (room.size() >= shape.size &&
          program_.ModuleAt(graph_.pointers.At(room.start)) != nullptr);
}

void NativeWalk::VisitWord(PlaceId place, uint64_t offset, uint64_t address,
                           uint64_t target, const PointerMap& pointers) {
  const BlockId block = graph_.blocks.Find(target);
  if (block == kNoBlock) return;
  const Edge edge = EdgeAt(place, offset);
  const Range range = graph_.blocks[block];
  if (edge.strength != Link::kEnd && edge.strength != Link::kBuffer &&
      !CanHold({target, range.end}, search_[edge.place].shape))
    return search_.Offer(block, Weakened(edge.place));
  switch (edge.strength) {
    case Link::kUnknown:
      return FollowUntyped(address, block, target, edge.place);
    case Link::kEnd:
      if (MarksEnd(graph_, pointers, address, target)) return;
      break;
    case Link::kBuffer: {
      const Range used = {
          pointers.At(address + edge.first_offset),
          pointers.At(address + edge.last_offset) + edge.last_size};
      if (range.start <= used.start && used.start <= used.end &&
          used.end <= range.end)
        return search_.OfferBuffer(block, edge.place, used);
      // It was growing when it was read.
      [[fallthrough]];
    }
    case Link::kNode:
      if (target == range.start) return search_.Offer(block, edge.place);
      break;
    case Link::kOwning:
    case Link::kWeak:
      if (target == range.start) return search_.Offer(block, edge.place);
      return FollowInside(block, target, search_[edge.place]);
  }
  search_.Offer(block, Weakened(edge.place));
}

void NativeWalk::Visit(BlockId block) {
  const Range whole = graph_.blocks[block];
  const PlaceId id = Refine(search_.PlaceOf(block), whole);
  const Place place = search_[id];
  const Shape& shape = shapes_[place.shape];
  const uint64_t start = whole.start + place.origin;
  // All words outside the shape share one offset, and so one edge.
  const uint64_t outside = shape.links_size + shape.size;
  const uint64_t stride = shape.kind == Shape::kElements ? shape.size : 0;
  graph_.pointers.ForEachIn(
      search_.UsedPartOf(block), [&](uint64_t address, uint64_t target) {
        if (whole.Holds(target)) return;
        const uint64_t offset = stride != 0 && address >= start
                                    ? (address - start) % stride
                                    : std::min(address - start, outside);
        VisitWord(id, offset, address, target, graph_.pointers);
      });
}

void NativeWalk::VisitStatics(const Root& root, const PointerMap& pointers) {
  const LoadedModule& module = program_.modules()[root.module];
  const Runtime runtime = program_.RuntimeOf(module);
  pointers.ForEachIn(root.range, [&](uint64_t address, uint64_t target) {
    const BlockId block = graph_.blocks.Find(target);
    if (block == kNoBlock ||
        (runtime == Runtime::kLibc && graph_.IsGlibcHeader(block, target)))
      return;
    const HostProgram::Variable variable = program_.VariableAt(module, address);
    const Tier tier = IsNativeRuntime(runtime)     ? Tier::kRuntime
                      : variable.shape != kUntyped ? Tier::kTypedGlobals
                                                   : Tier::kOtherGlobals;
    const PlaceId place =
        search_.Intern({search_.paths().Start(Holder::kVariable, variable.name),
                        tier, Place::kNoRole, variable.shape});
    VisitWord(
        place,
        std::min(address - variable.address, shapes_[variable.shape].size),
        address, target, pointers);
  });
}

std::string NativeWalk::TypeOf(BlockId block) {
  const Place place = search_[search_.PlaceOf(block)];
  const uint64_t start = graph_.blocks[block].start;
  const bool is_in_container =
      shapes_[place.shape].kind == Shape::kNode || place.shape == kPlainData;
  for (const uint64_t address : {start + place.origin, start}) {
    const HostProgram::Class* found = ClassAt(address);
    if (found != nullptr && !is_in_container) return found->name;
  }
  return shapes_.NameOf(place.shape);
}

}  // namespace heapsift::cli

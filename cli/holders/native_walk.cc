#include "cli/holders/native_walk.h"

#include <algorithm>

#include "cli/layout/glibc_chunk.h"

namespace heapsift::cli {
namespace {

// Of a string, a counted object or a Python object, before what is pointed to.
constexpr uint64_t kLongestHeader = 32;
// A block is a pool if it has room for more than so many of an object that lies
// inside it. For one at its start, that must be the square.
constexpr uint64_t kPartOfPool = 4;
constexpr size_t kMostPassages = 1 << 20;

// Whether so small an object at the start of `block` is no base of what is
// there.
bool IsFirstOfPool(const Shape& shape, Range block) {
  return shape.size != 0 && !shape.is_open_ended &&
         shape.kind != Shape::kElements &&
         block.size() > kPartOfPool * kPartOfPool * shape.size;
}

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

// Whether one of the two words at `target` leads to the same place in another
// block. The whole block is then the list's.
bool IsInIntrusiveList(const HeapGraph& graph, BlockId block, uint64_t target) {
  return std::ranges::any_of(
      std::array{target, target + kPointerSize}, [&](uint64_t link) {
        const uint64_t next = graph.pointers.At(link);
        const BlockId other = next != 0 ? graph.blocks.Find(next) : kNoBlock;
        return other != kNoBlock && other != block &&
               next - graph.blocks[other].start ==
                   target - graph.blocks[block].start;
      });
}

}  // namespace

bool LooksLikeEndOfVector(const HeapGraph& graph, uint64_t address,
                          BlockId block) {
  if (block == 0) return false;
  const Range before = graph.blocks[block - 1];
  const auto starts_vector = [&](uint64_t first) {
    return graph.pointers.At(first) == before.start &&
           IsVectorOf(graph.pointers, first, before);
  };
  return before.end == graph.blocks[block].start &&
         (starts_vector(address - kPointerSize) ||
          starts_vector(address - 2 * kPointerSize));
}

// The same word in the first element of each array that is known so far.
uint64_t NativeWalk::FirstLike(ShapeId shape, uint64_t offset) const {
  const auto known = repeats_.find(shape);
  if (known == repeats_.end()) return offset;
  for (uint64_t before = UINT64_MAX; std::exchange(before, offset) != offset;) {
    for (const Repeat& repeat : known->second) {
      if (offset - repeat.start < repeat.size)
        offset = repeat.start + (offset - repeat.start) % repeat.period;
    }
  }
  return offset;
}

const Link& NativeWalk::LinkAt(ShapeId shape, uint64_t offset) {
  constexpr size_t kMostArrays = 256;
  const auto [entry, is_new] =
      links_.try_emplace({shape, FirstLike(shape, offset)});
  if (!is_new) return entry->second;
  entry->second = shapes_.LinkAt(shape, entry->first.second);
  if (entry->second.repeat && repeats_[shape].size() < kMostArrays)
    repeats_[shape].push_back(*entry->second.repeat);
  return entry->second;
}

NativeWalk::Edge NativeWalk::EdgeAt(PlaceId id, uint64_t offset) {
  // Past that, as in a vast union, words go without a type.
  constexpr size_t kMostLinks = 1 << 19;
  const ShapeId shape = search_[id].shape;
  offset = links_.size() < kMostLinks || links_.contains({shape, offset})
               ? FirstLike(shape, offset)
               : shapes_[shape].links_size + shapes_[shape].size;
  const std::pair key(id, offset);
  if (last_edge_ && last_edge_->first == key) return last_edge_->second;
  const auto [entry, is_new] = edges_.try_emplace(key);
  if (is_new) {
    const Place from = search_[id];
    const Link& link = LinkAt(from.shape, offset);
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
    if (link.strength < Link::kEnd &&
        (link.is_recursive || shapes_[link.target].kind == Shape::kNode))
      to.node = link.is_recursive || link.target == from.shape
                    ? Place::kFromNode
                    : Place::kFromOwner;
    entry->second = {link.strength,  link.first_offset, link.last_offset,
                     link.last_size, link.is_indexed,   search_.Intern(to)};
  }
  last_edge_ = {key, entry->second};
  return entry->second;
}

// C also has structures that only begin with the one that is pointed to. So
// most pointers in it must lie where an array's would.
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
  if (shapes_[shape].has_vtable || shapes_[shape].is_open_ended) return false;
  if (holds_pointers) return true;
  // The padding of each element may have a stale one.
  int fitting = 0;
  graph_.pointers.ForEachIn(
      range.Within(Range::Of(range.start + size, kChecked)),
      [&](uint64_t address, uint64_t) {
        const Link& link = LinkAt(shape, (address - range.start) % size);
        fitting +=
            link.strength < Link::kUnknown || link.target != kUntyped ? 1 : -1;
      });
  return fitting >= 0;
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
  // Where a heap lies this low, many numbers look like addresses in it.
  const bool may_be_number =
      target <= UINT32_MAX && target % kGlibcChunkHeader != 0;
  if ((target - range.start > kLongestHeader ||
       (may_be_number && target != range.start)) &&
      !IsInIntrusiveList(graph_, block, target)) {
    const Place from = search_[place];
    return search_.Offer(
        block,
        search_.Intern(from.NoBetterThan(
            from.tier < Tier::kInterior ? Tier::kInterior : Tier::kStray)));
  }
  if (address == 0 || range.start != target) return search_.Offer(block, place);
  if (LooksLikeEndOfVector(graph_, address, block)) return;
  if (!IsVectorOf(graph_.pointers, address, range))
    return search_.Offer(block, place);
  // It may also be a ring, so the rest is only doubted.
  search_.OfferBuffer(
      block, place, {range.start, graph_.pointers.At(address + kPointerSize)});
  search_.Doubt(block);
}

// Whether it may be one object of many there, or a cursor in another's buffer.
// What else the block points to is then not the pointer's.
bool NativeWalk::IsInPool(BlockId block, uint64_t target, ShapeId id) {
  const Range range = graph_.blocks[block];
  const Shape shape = shapes_[id];
  if (range.size() <= kPartOfPool * shape.size) return false;
  // The first object of a pool looks like the start of a larger structure,
  // unless it is a list's node.
  const bool is_small_node =
      shape.size <= kLongestHeader && IsFirstOfPool(shape, range) &&
      (LinkAt(id, 0).is_recursive || LinkAt(id, kPointerSize).is_recursive);
  return (target - range.start > kLongestHeader || is_small_node) &&
         !IsInIntrusiveList(graph_, block, target);
}

// A pointer into a block gives the type of a part of it.
void NativeWalk::FollowInside(BlockId block, uint64_t target, Place place) {
  constexpr uint64_t kFarthest = 4096;
  const uint64_t origin = target - graph_.blocks[block].start;
  const bool is_firm =
      place.tier == Tier::kTypedGlobals && place.shape != kPlainData;
  if (shapes_[place.shape].kind == Shape::kOpaque || origin > kFarthest) {
    place = place.NoBetterThan(Tier::kOtherGlobals);
  } else {
    place.origin = origin;
  }
  if (IsInPool(block, target, place.shape)) {
    if (is_firm) pools_.insert(block);
    place.tier = std::max(place.tier, Tier::kInterior);
  }
  search_.Offer(block, search_.Intern(place));
}

// Empty if the block could have that shape. If not, the pointer is probably a
// stale one, to a block that has been used again.
std::optional<Tier> NativeWalk::TierOfMisfit(Range room, ShapeId id) const {
  const Shape& shape = shapes_[id];
  const bool is_too_small = room.size() < shape.links_size + shape.size;
  if (shape.has_vtable && shape.kind != Shape::kNode &&
      program_.ModuleAt(graph_.pointers.At(room.start)) == nullptr)
    return Tier::kWeak;
  if (!is_too_small) return std::nullopt;
  // C may allocate only the first part of a structure.
  return shape.kind == Shape::kNode ? Tier::kWeak : Tier::kOtherGlobals;
}

// Whether `node` is as one of that shape would be, to which the word at `link`
// leads. If not, the link was read before the block was used again.
bool NativeWalk::IsNextNode(Range node, ShapeId id, uint64_t link) {
  const Shape shape = shapes_[id];
  const PointerMap& pointers = graph_.pointers;
  if (shape.links_both_ways) {
    bool links_back = false;
    pointers.ForEachIn(Range::Of(node.start, shape.links_size),
                       [&](uint64_t, uint64_t target) {
                         links_back |= link - target < shape.links_size;
                       });
    return links_back;
  }
  // A list's node has its second link where this has a key or a hash.
  const uint64_t second = pointers.At(node.start + kPointerSize);
  return second == 0 || shape.kind != Shape::kNode ||
         (shape.links_size == kPointerSize &&
          !LinkAt(id, kPointerSize).is_number) ||
         (pointers.At(second) != node.start &&
          pointers.At(second + kPointerSize) != node.start);
}

// A stale pointer can claim a node for another type. That must not cut off the
// rest of the node's list.
void NativeWalk::PassIfUnlike(BlockId block, PlaceId place) {
  if (search_.PlaceOf(block) == place) return;
  const Place claim = search_[search_.PlaceOf(block)];
  if (claim.role != Place::kNoRole || claim.shape == search_[place].shape)
    return;
  const Shape& claimed = shapes_[claim.shape];
  const Shape& own = shapes_[search_[place].shape];
  // Unless its links vouch for it, this may be the list that has gone astray.
  if (!own.links_both_ways && claim.node != Place::kNoNode) return;
  const bool is_alike = claimed.size == own.size &&
                        claimed.links_size == own.links_size &&
                        NameOfDie(claimed.type) == NameOfDie(own.type);
  if (!is_alike && passed_.size() < kMostPassages &&
      passed_.emplace(block, place).second)
    passages_.emplace_back(block, place);
}

// A pool's block has one place, but each object in it leads on by its own type.
void NativeWalk::PassThroughPart(BlockId block, uint64_t target,
                                 PlaceId place) {
  const Range range = graph_.blocks[block];
  const Place to = search_[place];
  const Shape shape = shapes_[to.shape];
  const bool is_small_part = shape.size != 0 && !shape.has_vtable &&
                             !shape.is_open_ended &&
                             range.size() > kPartOfPool * shape.size;
  if (!is_small_part || to.tier > Tier::kOtherGlobals ||
      parts_seen_.size() >= kMostPassages)
    return;
  // A base or an array starts at its block's start too.
  if (target == range.start) {
    if (!IsFirstOfPool(shape, range)) return;
    if (shape.kind == Shape::kPointee && !IsInPool(block, target, to.shape) &&
        IsArray(to.shape, range))
      return;
  }
  if (parts_seen_.insert(target).second) parts_.emplace_back(target, place);
}

void NativeWalk::VisitPassages() {
  while (true) {
    for (const auto& [block, place] : search_.displaced())
      PassIfUnlike(block, place);
    search_.displaced().clear();
    if (passages_.empty() && parts_.empty()) return;
    for (const auto& [block, place] : std::exchange(passages_, {}))
      VisitAs(block, place);
    for (const std::pair<uint64_t, PlaceId>& part : std::exchange(parts_, {})) {
      graph_.pointers.ForEachIn(
          Range::Of(part.first, shapes_[search_[part.second].shape].size),
          [&](uint64_t address, uint64_t target) {
            VisitWord(part.second, address - part.first, address, target,
                      graph_.pointers);
          });
    }
  }
}

// `address` is that of the pointer to the first buffer in libc++'s `table`.
void NativeWalk::OfferEndsOfDeque(uint64_t address, Range table,
                                  PlaceId place) {
  const PlaceId elements = EdgeAt(place, 0).place;
  const uint64_t size = shapes_[search_[elements].shape].size;
  if (size == 0) return;
  const uint64_t buffer_size = std::max<uint64_t>(4096 / size, 16) * size;
  // In bytes, as if the buffers were one.
  const Range used =
      Range::Of(program_.WordAt(address + 3 * kPointerSize) * size,
                program_.WordAt(address + 4 * kPointerSize) * size);
  graph_.pointers.ForEachIn(table, [&](uint64_t slot, uint64_t buffer) {
    const BlockId block = graph_.blocks.Find(buffer);
    if (block == kNoBlock || graph_.blocks[block].start != buffer) return;
    const uint64_t before = (slot - table.start) / kPointerSize * buffer_size;
    const Range part = used.Within(Range::Of(before, buffer_size));
    if (part.size() == buffer_size) return;
    search_.OfferBuffer(
        block, elements,
        Range::Of(buffer + (part.empty() ? 0 : part.start - before),
                  part.size())
            .Within(graph_.blocks[block]));
  });
}

void NativeWalk::VisitWord(PlaceId place, uint64_t offset, uint64_t address,
                           uint64_t target, const PointerMap& pointers) {
  const BlockId block = graph_.blocks.Find(target);
  if (block == kNoBlock) return;
  const Edge edge = EdgeAt(place, offset);
  const Range range = graph_.blocks[block];
  const Place to = search_[edge.place];
  if (edge.strength < Link::kBuffer || edge.strength > Link::kEnd) {
    if (const std::optional<Tier> tier =
            TierOfMisfit({target, range.end}, to.shape))
      return search_.Offer(block, search_.Intern(to.NoBetterThan(*tier)));
  }
  if (edge.strength == Link::kOwning) {
    PassThroughPart(block, target, edge.place);
    if (IsInPool(block, target, to.shape))
      return FollowInside(block, target, to);
  }
  if (to.node != Place::kNoNode && target == range.start) {
    if (to.node == Place::kFromNode && !IsNextNode(range, to.shape, address))
      return search_.Offer(block, Weakened(edge.place));
    search_.Offer(block, edge.place);
    return PassIfUnlike(block, edge.place);
  }
  switch (edge.strength) {
    case Link::kUnknown:
      return FollowUntyped(address, block, target, edge.place);
    case Link::kEnd:
      if (MarksEnd(graph_, pointers, address, target)) return;
      break;
    case Link::kCursor: {
      const uint64_t first = pointers.At(address + edge.first_offset);
      const uint64_t last = pointers.At(address + edge.last_offset);
      const uint64_t start = range.Holds(first) ? first : range.start;
      return search_.OfferBuffer(
          block, edge.place,
          {start, range.Holds(last) ? std::max(start, last) : range.end});
    }
    case Link::kBuffer: {
      const Range used = {
          pointers.At(address + edge.first_offset),
          pointers.At(address + edge.last_offset) + edge.last_size};
      if (range.start <= used.start && used.start <= used.end &&
          used.end <= range.end) {
        if (edge.is_indexed) OfferEndsOfDeque(address, used, edge.place);
        return search_.OfferBuffer(block, edge.place, used);
      }
      // It was growing when it was read.
      [[fallthrough]];
    }
    case Link::kNode:
      if (target == range.start) return search_.Offer(block, edge.place);
      break;
    case Link::kOwning:
    case Link::kWeak:
      if (target == range.start) return search_.Offer(block, edge.place);
      return FollowInside(block, target, to);
  }
  search_.Offer(block, Weakened(edge.place));
}

void NativeWalk::Visit(BlockId block) {
  PlaceId place = search_.PlaceOf(block);
  // A pointer of no type to a pool's start may be meant for its first object.
  if (pools_.contains(block) && search_[place].shape == kUntyped)
    place = search_.Intern(search_[place].NoBetterThan(Tier::kInterior));
  VisitAs(block, place);
  VisitPassages();
}

void NativeWalk::VisitAs(BlockId block, PlaceId reached) {
  const Range whole = graph_.blocks[block];
  const PlaceId id = Refine(reached, whole);
  const Place place = search_[id];
  const Shape shape = shapes_[place.shape];
  const uint64_t start = whole.start + place.origin;
  // All words outside the shape share one offset, and so one edge.
  const uint64_t outside = shape.links_size + shape.size;
  // Room that the allocator would have added anyway has only stale pointers.
  constexpr uint64_t kLeastSlack = 16;
  const bool has_only_slack =
      shape.size != 0 && shape.kind != Shape::kElements &&
      !shape.is_open_ended &&
      whole.end - start - outside < std::max(kLeastSlack, outside / 4);
  const bool is_first_of_pool = place.origin <= kLongestHeader &&
                                IsFirstOfPool(shape, whole) &&
                                !IsInIntrusiveList(graph_, block, start);
  const uint64_t stride = shape.kind == Shape::kElements ? shape.size : 0;
  search_.ForEachPointerOf(block, [&](uint64_t address, uint64_t target) {
    if (whole.Holds(target)) return;
    const bool is_past = address >= start + outside;
    if (is_past && shape.kind == Shape::kNode && shape.size != 0) return;
    if (is_past && has_only_slack) return Follow(target, Weakened(id));
    if (is_past && is_first_of_pool)
      return Follow(target,
                    search_.Intern(place.NoBetterThan(Tier::kInterior)));
    const uint64_t offset = stride != 0 && address >= start
                                ? (address - start) % stride
                                : std::min(address - start, outside);
    VisitWord(id, offset, address, target, graph_.pointers);
  });
}

void NativeWalk::VisitStatics(const Root& root, const PointerMap& pointers) {
  const LoadedModule& module = program_.modules()[root.module];
  const Runtime runtime = program_.RuntimeOf(module);
  HostProgram::Variable variable;
  PlaceId place = 0;
  bool was_unnamed = false;
  size_t unnamed = 0;
  pointers.ForEachIn(root.range, [&](uint64_t address, uint64_t target) {
    const BlockId block = graph_.blocks.Find(target);
    if (block == kNoBlock) return;
    // glibc's bins point to free chunks, which may have been given out since.
    if (runtime == Runtime::kLibc && graph_.has_chunk_headers &&
        target % kGlibcChunkHeader == 0 && target != graph_.blocks[block].start)
      return;
    if (!variable.range.Holds(address)) {
      // Each word with no symbol is a variable to itself, until they are so
      // many that they must be a table.
      constexpr size_t kMostUnnamed = 4096;
      const bool is_unnamed = program_.SymbolsOf(module).At(
                                  address - module.record.bias) == nullptr;
      const bool goes_on =
          is_unnamed && was_unnamed && ++unnamed > kMostUnnamed;
      was_unnamed = is_unnamed;
      if (!goes_on) {
        variable = program_.VariableAt(module, address);
        const Tier tier = IsNativeRuntime(runtime)     ? Tier::kRuntime
                          : variable.shape != kUntyped ? Tier::kTypedGlobals
                                                       : Tier::kOtherGlobals;
        place = search_.Intern(
            {search_.paths().Start(Holder::kVariable, variable.name), tier,
             Place::kNoRole, variable.shape});
      }
    }
    // Python's free lists have stale entries past their ends.
    if (python_ != nullptr && variable.name == "_PyRuntime" &&
        python_->IsRecycledKind(target))
      return search_.Offer(block, Weakened(place));
    VisitWord(
        place,
        std::min(address - variable.range.start, shapes_[variable.shape].size),
        address, target, pointers);
  });
  VisitPassages();
}

std::string NativeWalk::TypeOf(BlockId block) {
  const Place place = search_[search_.PlaceOf(block)];
  if (place.role != Place::kNoRole) return "";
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

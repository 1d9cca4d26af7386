#include "cli/holders/python_walk.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"

namespace heapsift::cli {
namespace {

// From the start of an object, in each version from 3.9 to 3.14.
enum PythonField : uint16_t {
  kModuleDict = 16,
  kListItems = 24,
  kFrameOfFrameObject = 24,
  kDictKeys = 32,
  kDictValues = 40,
  kTypeDict = 264,
};

// A deque's blocks have a link, so many items and a link.
constexpr uint64_t kDequeItems = 64;
constexpr uint64_t kDequeBlockSize = (kDequeItems + 2) * kPointerSize;

// Stands for the offset of a word that has no name.
constexpr uint64_t kUnnamedWord = 0;
// From 3.14, a frame's references have a tag.
constexpr uint64_t kReferenceTags = 3;

uint64_t OffsetOfLocals(const PythonLayout& layout) {
  return layout.minor == 9    ? 360
         : layout.minor == 10 ? 352
         : layout.minor < 14  ? 72
                              : 80;
}

// Before 3.11, in a frame. It is the last reference before the variables.
uint64_t OffsetOfGenerator(const PythonLayout& layout) {
  return layout.minor == 9 ? 96 : 88;
}

// From 3.11 on.
uint64_t OffsetOfGeneratorsFrame(const PythonLayout& layout) {
  return layout.minor == 11 ? 80 : 72;
}

// In a class, from 3.11 on.
uint64_t OffsetOfSharedKeys(const PythonLayout& layout) {
  return layout.minor == 11 ? 872 : (layout.minor < 15 ? 880 : 888);
}

bool IsContainer(const PythonType& type) {
  return type.kind >= PythonType::kDict && type.kind <= PythonType::kDeque;
}

}  // namespace

PythonWalk::PythonWalk(Search& search, HostProgram& program,
                       const PythonHost& host)
    : search_(search),
      graph_(search.graph()),
      paths_(search.paths()),
      program_(program),
      objects_(graph_, program, host),
      layout_(*host.layout),
      collector_(search.Intern(
          {paths_.Start(Holder::kCollector, ""), Tier::kCollector})) {}

bool PythonWalk::OfferIfCollectorsLink(BlockId block, uint64_t target) {
  const PythonObject object = objects_.ObjectIn(graph_.blocks[block]);
  if (object.type == nullptr || !object.type->Is(PythonType::kCollected) ||
      (target & -kPointerSize) != object.address - PythonObjects::kLinksSize)
    return false;
  search_.Offer(block, collector_);
  return true;
}

void PythonWalk::Refer(uint64_t target, const Place& place) {
  const BlockId block = target != 0 ? graph_.blocks.Find(target) : kNoBlock;
  if (block != kNoBlock) search_.Offer(block, search_.Intern(place));
}

void PythonWalk::Follow(uint64_t target, const Place& place,
                        const Place& of_table) {
  const BlockId block = graph_.blocks.Find(target);
  if (block == kNoBlock) return;
  const Range range = graph_.blocks[block];
  if (target - range.start <= 2 * PythonObjects::kLinksSize &&
      objects_.ObjectIn(range).address == target) {
    search_.Offer(block, search_.Intern(place));
  } else if (!OfferIfCollectorsLink(block, target)) {
    search_.Offer(
        block, search_.Intern(target == range.start
                                  ? of_table
                                  : place.NoBetterThan(Tier::kOtherGlobals)));
  }
}

// A member's name, or else that of the type, to show what the path goes
// through.
StepId PythonWalk::StepOf(const PythonType& type, uint64_t offset) {
  const auto [entry, is_new] = steps_.try_emplace({type.id, offset});
  if (is_new) {
    entry->second =
        paths_.Step(offset == kUnnamedWord
                        ? " -> " + type.name.substr(type.name.rfind('.') + 1)
                        : "." + type.members.at(offset),
                    &type);
  }
  return entry->second;
}

// How many words from the first variable on are in use. Empty while the
// interpreter keeps that in a register.
std::optional<uint64_t> PythonWalk::TopOf(uint64_t frame,
                                          const PythonCode& code) {
  const uint64_t offset = layout_.minor == 9    ? 72
                          : layout_.minor == 10 ? 80
                                                : 64;
  const uint64_t word = program_.WordAt(frame + offset);
  uint64_t top = static_cast<uint32_t>(word);
  if (layout_.minor == 10) top += code.variables.size();
  if (layout_.minor == 9 || layout_.minor >= 14)
    top = (word - frame - OffsetOfLocals(layout_)) / kPointerSize;
  return top - code.variables.size() <= code.stack_size ? std::optional(top)
                                                        : std::nullopt;
}

// The stack has what a loop runs over, and what a coroutine awaits. A slot
// above its top has what was last passed through it.
void PythonWalk::VisitFrame(uint64_t frame, const std::optional<Place>& place,
                            bool has_ended) {
  const PythonCode* code =
      objects_.CodeAt(At(frame + layout_.code) & ~kReferenceTags);
  if (code == nullptr) return;
  const size_t variables = code->variables.size();
  const std::optional<uint64_t> top =
      has_ended ? variables : TopOf(frame, *code);
  for (size_t i = 0; i < top.value_or(variables + code->stack_size); ++i) {
    const uint64_t value =
        At(frame + OffsetOfLocals(layout_) + i * kPointerSize) &
        ~kReferenceTags;
    const BlockId block = value != 0 ? graph_.blocks.Find(value) : kNoBlock;
    if (block == kNoBlock ||
        objects_.ObjectIn(graph_.blocks[block]).address != value)
      continue;
    std::string name = code->name + "()";
    if (i < variables) absl::StrAppend(&name, ".", code->variables[i]);
    const Place to = place ? Extended(*place, paths_.Step("." + name, code))
                           : Place{paths_.Start(Holder::kVariable, name),
                                   Tier::kPythonFrames};
    const bool is_in_use = top || i < variables;
    search_.Offer(
        block,
        search_.Intern(is_in_use ? to : to.NoBetterThan(Tier::kTypedGlobals)));
  }
}

void PythonWalk::VisitThread(uint64_t state) {
  constexpr int kMostFrames = 1 << 14;
  uint64_t frame = At(state + layout_.top);
  if (layout_.minor == 11 || layout_.minor == 12)
    frame = At(frame + (layout_.minor == 11 ? kPointerSize : 0));
  // The outermost comes first, since it passes its variables on.
  std::vector<uint64_t> frames;
  for (; frame != 0 && frames.size() < kMostFrames;
       frame = At(frame + layout_.previous))
    frames.push_back(frame);
  running_frames_.insert(frames.begin(), frames.end());
  for (; !frames.empty(); frames.pop_back())
    VisitFrame(frames.back(), std::nullopt, /*has_ended=*/false);
}

void PythonWalk::VisitRoots() {
  std::vector<std::pair<std::string, BlockId>> modules;
  for (BlockId block = 0; block < graph_.blocks.size(); ++block) {
    const PythonObject object = objects_.ObjectIn(graph_.blocks[block]);
    if (object.type == nullptr) continue;
    if (object.type->kind == PythonType::kCode)
      objects_.LearnNames(object.address);
    if (object.type->kind == PythonType::kModule)
      modules.emplace_back(objects_.ModuleName(object.address), block);
  }
  // Where several modules have a name for one object, the first is taken.
  std::stable_partition(modules.begin(), modules.end(), [](const auto& module) {
    return module.first == "__main__";
  });
  for (const auto& [name, block] : modules) {
    if (name.empty()) continue;
    search_.Offer(block, search_.Intern({paths_.Start(Holder::kVariable, name),
                                         Tier::kPythonModules}));
  }
  // A thread's stack points to its state, which points to the interpreter and
  // to the thread's descriptor.
  constexpr uint64_t kInterpreterOffset = 16;
  std::set<uint64_t> states;
  const auto is_thread = [&](uint64_t descriptor) {
    return descriptor != 0 && graph_.blocks.Find(descriptor) == kNoBlock &&
           program_.ModuleAt(descriptor) == nullptr;
  };
  for (const Root& root : graph_.roots) {
    if (root.kind != Root::kStack) continue;
    graph_.pointers.ForEachIn(root.range, [&](uint64_t, uint64_t state) {
      if (At(state + kInterpreterOffset) != 0 && !root.range.Holds(state) &&
          is_thread(At(state + layout_.thread_id)))
        states.insert(state);
    });
  }
  for (const uint64_t state : states) VisitThread(state);
}

// The free variables are the last of a function's.
void PythonWalk::VisitClosure(uint64_t function, const Place& place) {
  const bool is_old = layout_.minor == 9;
  const uint64_t address = At(function + (is_old ? 48 : 72));
  const PythonObject cells = {address, objects_.TypeOf(address)};
  if (cells.type == nullptr) return;
  const PythonCode* code = objects_.CodeAt(At(function + (is_old ? 16 : 48)));
  const uint64_t count = objects_.SizeOf(cells).value_or(0);
  if (code == nullptr || count > code->variables.size()) return;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string& name =
        code->variables[code->variables.size() - count + i];
    Refer(At(address + cells.type->basic_size + i * kPointerSize),
          Extended(place, paths_.Step(".__closure__." + name, code)));
  }
}

// A key is followed by its value, or else the values lie apart, in the order of
// the keys. The other words of the table are no pointers to objects.
void PythonWalk::VisitNames(Table table, const Place& place) {
  const BlockId keys = graph_.blocks.Find(table.keys);
  if (keys == kNoBlock) return;
  const BlockId values = graph_.blocks.Find(table.values);
  const uint64_t values_end =
      values != kNoBlock ? graph_.blocks[values].end : 0;
  const PythonType& owner = objects_.type(place.shape);
  uint64_t next = table.values;
  uint64_t last_value = 0;
  graph_.pointers.ForEachIn(graph_.blocks[keys], [&](uint64_t at,
                                                     uint64_t key) {
    const bool is_key =
        at != last_value && (objects_.TypeOf(key) != nullptr ||
                             !objects_.InternedName(key).empty());
    if (!is_key) return;
    last_value = at + kPointerSize;
    const uint64_t value = table.values == 0 ? At(last_value)
                           : next < values_end
                               ? At(std::exchange(next, next + kPointerSize))
                               : 0;
    if (value == 0 || graph_.blocks.Find(value) == kNoBlock) return;
    const auto known = steps_.find({owner.id, key});
    StepId step = known != steps_.end() ? known->second : Paths::kAnyElement;
    if (known == steps_.end()) {
      const std::string& name = objects_.AttributeName(key, value);
      if (!name.empty())
        step = steps_[{owner.id, key}] = paths_.Step("." + name, &owner);
    }
    Refer(value, Extended(place, step));
  });
  const Place rest = {place.path, place.tier, Place::kRest, place.shape};
  Refer(table.keys, rest);
  Refer(table.values, rest);
}

// From 3.11 on, an instance mostly has values and no dict. Its class has the
// keys.
void PythonWalk::VisitAttributes(const PythonObject& object,
                                 const Place& place) {
  const PythonType& type = *object.type;
  const bool is_namespace =
      type.kind == PythonType::kModule || type.kind == PythonType::kType;
  const Place attributes = {place.path, place.tier, Place::kAttributes,
                            type.id};
  if (layout_.minor < 11 || !type.Is(PythonType::kManagedDict) ||
      is_namespace) {
    const int64_t offset = type.kind == PythonType::kType ? int64_t{kTypeDict}
                           : type.kind == PythonType::kModule
                               ? int64_t{kModuleDict}
                               : type.dict_offset;
    if (offset > 0) Refer(At(object.address + offset), attributes);
    return;
  }
  uint64_t dict = At(object.address - 3 * kPointerSize);
  uint64_t values = 0;
  if (layout_.minor == 11) {
    values = At(object.address - 4 * kPointerSize);
  } else if (layout_.minor == 12) {
    if (dict % 2 != 0) values = std::exchange(dict, 0) + 1;
  } else if (type.Is(PythonType::kInlineValues)) {
    // A dict that was made later may only be a view of them.
    const uint64_t header = object.address + type.basic_size;
    if (dict == 0 || At(dict + kDictValues) == header)
      values = header + kPointerSize;
  }
  Refer(dict, attributes);
  if (values != 0) {
    VisitNames({At(type.address + OffsetOfSharedKeys(layout_)), values},
               attributes);
  }
}

// The first and the last block are only partly in use, and it keeps more for
// reuse.
void PythonWalk::VisitDeque(uint64_t deque, const Place& of_table) {
  const uint64_t first = At(deque + 24);
  const uint64_t last = At(deque + 32);
  const uint64_t left = program_.WordAt(deque + 40);
  const uint64_t right = program_.WordAt(deque + 48);
  for (const uint64_t start : {first, last}) {
    const BlockId block = graph_.blocks.Find(start);
    if (block == kNoBlock) continue;
    Range used = Range::Of(start, kDequeBlockSize);
    if (start == first && left <= kDequeItems)
      used.start += (1 + left) * kPointerSize;
    if (start == last && right + 1 <= kDequeItems)
      used.end = start + (2 + right) * kPointerSize;
    // The indexes are newer than the graph.
    search_.OfferBuffer(block, search_.Intern(of_table), used);
    search_.Doubt(block);
  }
}

// A traceback also leads to the callers that still run, but to drop it would
// free none of their variables.
uint64_t PythonWalk::FrameOwnedBy(uint64_t object, Range block) const {
  const uint64_t frame =
      layout_.minor < 11 ? object : At(object + kFrameOfFrameObject);
  return block.Holds(frame) && !running_frames_.contains(frame) ? frame : 0;
}

void PythonWalk::VisitNamed(const PythonObject& object, Range block,
                            const Place& place) {
  const uint64_t address = object.address;
  const PythonType& type = *object.type;
  VisitAttributes(object, place);
  const auto items = [&] {
    return Place{paths_.Extend(place.path, Paths::kAnyElement), place.tier,
                 Place::kItems, type.id};
  };
  if (type.kind == PythonType::kDict && place.role != Place::kNoRole) {
    // From 3.13 on, values have a header.
    const uint64_t values = At(address + kDictValues);
    VisitNames(
        {At(address + kDictKeys),
         values != 0 && layout_.minor >= 13 ? values + kPointerSize : values},
        place);
  } else if (type.kind == PythonType::kList) {
    const uint64_t table = At(address + kListItems);
    if (const BlockId id = graph_.blocks.Find(table); id != kNoBlock) {
      const Range used =
          Range::Of(table, objects_.SizeOfList(object) * kPointerSize);
      search_.OfferBuffer(id, search_.Intern(items()),
                          used.Within(graph_.blocks[id]));
      search_.Doubt(id);
    }
  } else if (type.kind == PythonType::kDeque) {
    VisitDeque(address, items());
  } else if (type.kind == PythonType::kFunction) {
    VisitClosure(address, place);
  } else if (type.kind == PythonType::kFrame) {
    // Before 3.11, a generator has its frame in such an object too.
    const bool is_of_generator =
        layout_.minor < 11 && At(address + OffsetOfGenerator(layout_)) != 0;
    if (const uint64_t frame = FrameOwnedBy(address, block))
      VisitFrame(frame, place, /*has_ended=*/!is_of_generator);
  } else if (type.kind == PythonType::kGenerator && layout_.minor >= 11) {
    VisitFrame(address + OffsetOfGeneratorsFrame(layout_), place,
               /*has_ended=*/false);
  }
}

// The rest is text or digits, has been followed by name, or was left by an
// earlier object.
uint64_t PythonWalk::SizeOfReferences(const PythonObject& object,
                                      Range block) const {
  const PythonType& type = *object.type;
  if (type.kind == PythonType::kDeque) return 40;
  if (type.kind == PythonType::kFrame) {
    return layout_.minor < 11 ? OffsetOfGenerator(layout_) + kPointerSize
                              : type.basic_size;
  }
  if (type.kind == PythonType::kGenerator && layout_.minor >= 11)
    return OffsetOfGeneratorsFrame(layout_) + OffsetOfLocals(layout_);
  if (type.item_size != kPointerSize) return type.basic_size;
  return type.basic_size +
         objects_.SizeOf(object).value_or(block.size()) * kPointerSize;
}

bool PythonWalk::IsFrame(uint64_t object) {
  const PythonType* type = objects_.TypeOf(object);
  return type != nullptr && type->kind == PythonType::kFrame;
}

// Whether that word of an object does not own `target`.
bool PythonWalk::IsWeak(const PythonType& type, int64_t offset,
                        uint64_t target) {
  if (offset == type.weak_list_offset && offset != 0) return true;
  switch (type.kind) {
    case PythonType::kString: {
      // Most strings end before their type says, and they own only text.
      if (offset <= int64_t{kPointerSize} || type.members.contains(offset))
        return false;
      const BlockId block = graph_.blocks.Find(target);
      return block != kNoBlock && search_.HasPointers(block);
    }
    case PythonType::kGenerator:
      // One byte there is a flag, and the rest is what was there before.
      return layout_.minor == 9 && offset == 24;
    case PythonType::kCode:
      // Before 3.11, it keeps a frame for reuse, even while that runs.
      return IsFrame(target);
    case PythonType::kWeakReference:
      return offset >= 16 && offset < 56 && !type.members.contains(offset);
    default:
      return false;
  }
}

void PythonWalk::VisitWords(const PythonObject& object, Range block,
                            const Place& place) {
  const PythonType& type = *object.type;
  const uint64_t size = SizeOfReferences(object, block);
  const bool has_items = IsContainer(type);
  const bool adds_no_step =
      type.kind == PythonType::kCell || type.kind == PythonType::kTraceback;
  const Place weak = place.NoBetterThan(Tier::kWeak);
  graph_.pointers.ForEachIn(block, [&](uint64_t address, uint64_t target) {
    if (block.Holds(target)) return;
    const auto offset = static_cast<int64_t>(address - object.address);
    const bool is_weak =
        std::cmp_greater(offset + int64_t{kPointerSize}, size) ||
        IsWeak(type, offset, target);
    Place to = {place.path, place.tier};
    if (is_weak) {
      to = weak;
    } else if (offset == kPointerSize) {
      // Its class is mostly held by a module too.
      to = place.NoBetterThan(Tier::kOtherGlobals);
    } else if (adds_no_step ||
               (type.kind == PythonType::kFrame && IsFrame(target))) {
      // It is only a link in a chain.
    } else if (offset > 0 && type.members.contains(offset)) {
      to = Extended(place, StepOf(type, offset));
    } else {
      to = Extended(
          place, has_items ? Paths::kAnyElement : StepOf(type, kUnnamedWord));
    }
    // Only a container's table is known to hold nothing stale.
    Follow(target, to,
           has_items && !is_weak
               ? Place{to.path, to.tier, Place::kItems, type.id}
               : to.NoBetterThan(Tier::kOtherGlobals));
  });
}

void PythonWalk::VisitTable(BlockId block, const Place& place) {
  const Place item = place.role == Place::kRest
                         ? place.NoBetterThan(Tier::kOtherGlobals)
                         : Place{place.path, place.tier};
  const bool is_of_deque =
      place.role == Place::kItems &&
      objects_.type(place.shape).kind == PythonType::kDeque;
  const uint64_t end =
      is_of_deque ? graph_.blocks[block].start + kDequeBlockSize : UINT64_MAX;
  const Place slack = place.NoBetterThan(Tier::kWeak);
  search_.ForEachPointerOf(block, [&](uint64_t address, uint64_t target) {
    if (address >= end) return Follow(target, slack, slack);
    Follow(target, item, place.role == Place::kRest ? item : place);
  });
}

bool PythonWalk::Visit(BlockId block) {
  Place place = search_[search_.PlaceOf(block)];
  if (place.role == Place::kItems || place.role == Place::kRest) {
    VisitTable(block, place);
    return true;
  }
  const Range range = graph_.blocks[block];
  const PythonObject object = objects_.ObjectIn(range);
  if (object.type == nullptr && place.role == Place::kNoRole) return false;
  if (object.type == nullptr) {
    place.role = Place::kRest;
    VisitTable(block, place);
    return true;
  }
  if (object.type->kind == PythonType::kTraceback)
    place.path =
        paths_.Extend(place.path, paths_.Step(".__traceback__", object.type));
  if (object.type->kind == PythonType::kFrame &&
      FrameOwnedBy(object.address, range) == 0)
    place = place.NoBetterThan(Tier::kOtherGlobals);
  VisitNamed(object, range, place);
  VisitWords(object, range, place);
  return true;
}

std::string PythonWalk::TypeOf(BlockId block) {
  if (search_.IsReached(block)) {
    const Place place = search_[search_.PlaceOf(block)];
    if (place.role == Place::kItems || place.role == Place::kRest)
      return objects_.type(place.shape).name;
  }
  const PythonObject object = objects_.ObjectIn(graph_.blocks[block]);
  return object.type != nullptr ? object.type->name : "";
}

}  // namespace heapsift::cli

#include "cli/symbols/shapes.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kWord = 8;
constexpr int kDeepestType = 48;
constexpr char kAnyElement[] = "[*]";

// How much of a node comes before its element, by the start of the class's name
// through which it is linked.
struct NodeClass {
  const char* prefix;
  uint32_t links_size;
  bool links_both_ways;
};
constexpr auto kNodeClasses = std::to_array<NodeClass>({
    {"_List_node", 16, true},
    {"_Rb_tree_node", 32, true},
    {"_Hash_node", 8, false},
    {"_Fwd_list_node", 8, false},
    {"__list_node", 16, true},
    {"__tree_", 32, true},
    {"__hash_node", 16, false},
    {"__forward_", 8, false},
});

// The pointers of vector and deque. A member's own members inherit its role.
struct BufferMember {
  const char* name;
  Link::Strength strength;
  int8_t first_offset = 0;
  int8_t last_offset = 0;
  uint8_t last_size = 0;
  const char* outer = nullptr;  // The member in which it must lie, if any.
};
constexpr auto kBufferMembers = std::to_array<BufferMember>({
    {"_M_start", Link::kBuffer, 0, 8},
    {"_M_finish", Link::kEnd},
    {"_M_end_of_storage", Link::kEnd},
    {"_M_map", Link::kBuffer, 40, 72, 8},
    {"_M_cur", Link::kCursor, 0, 32, 0, "_M_start"},
    {"_M_cur", Link::kCursor, -32, 0, 0, "_M_finish"},
    {"_M_first", Link::kEnd},
    {"_M_last", Link::kEnd},
    {"__begin_", Link::kBuffer, 0, 8},
    {"__first_", Link::kEnd},
    {"__end_", Link::kEnd},
    {"__end_cap_", Link::kEnd},
    {"__cap_", Link::kEnd},
});

int TagOf(Dwarf_Die die) { return dwarf_tag(&die); }

bool IsClass(Dwarf_Die type) {
  return TagOf(type) == DW_TAG_class_type ||
         TagOf(type) == DW_TAG_structure_type;
}

bool IsPointer(Dwarf_Die type) {
  return TagOf(type) == DW_TAG_pointer_type ||
         TagOf(type) == DW_TAG_reference_type ||
         TagOf(type) == DW_TAG_rvalue_reference_type;
}

bool IsReserved(absl::string_view name) {
  return name.size() > 1 && name[0] == '_' &&
         (name[1] == '_' || absl::ascii_isupper(name[1]));
}

// Without typedefs and qualifiers, and defined if that can be found.
std::optional<Dwarf_Die> Plain(const DwarfIndex& index,
                               std::optional<Dwarf_Die> type) {
  for (int depth = 0; type && depth < kDeepestType; ++depth) {
    const int tag = TagOf(*type);
    if (tag != DW_TAG_typedef && tag != DW_TAG_const_type &&
        tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type &&
        tag != DW_TAG_atomic_type) {
      return dwarf_hasattr(&*type, DW_AT_declaration) != 0
                 ? index.DefinitionOf(*type).value_or(*type)
                 : type;
    }
    type = TypeOf(*type);
  }
  return std::nullopt;
}

// 0 if it is not known.
uint64_t SizeOf(Dwarf_Die type) {
  Dwarf_Word size = 0;
  return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

// Empty for what is not a part of each object, and for a virtual base.
std::optional<uint64_t> OffsetOf(Dwarf_Die member) {
  if ((TagOf(member) != DW_TAG_member && TagOf(member) != DW_TAG_inheritance) ||
      dwarf_hasattr(&member, DW_AT_declaration) != 0 ||
      dwarf_hasattr(&member, DW_AT_bit_size) != 0)
    return std::nullopt;
  Dwarf_Attribute location;
  Dwarf_Word offset = 0;
  if (dwarf_attr(&member, DW_AT_data_member_location, &location) != nullptr &&
      dwarf_formudata(&location, &offset) != 0)
    return std::nullopt;
  return offset;
}

// Null if it is none.
const NodeClass* NodeClassOf(Dwarf_Die type) {
  for (const NodeClass& known : kNodeClasses) {
    if (IsClass(type) && absl::StartsWith(NameOfDie(type), known.prefix))
      return &known;
  }
  return nullptr;
}

struct ClassTraits {
  bool is_library = false;  // Its first part has a reserved name.
  bool has_begin = false;
  std::optional<Dwarf_Die> value_type;
};

ClassTraits TraitsOf(const DwarfIndex& index, Dwarf_Die type) {
  ClassTraits traits;
  bool is_first = true;
  ForEachChild(type, [&](Dwarf_Die child) {
    const absl::string_view name = NameOfDie(child);
    if (OffsetOf(child) && std::exchange(is_first, false)) {
      const std::optional<Dwarf_Die> base = Plain(index, TypeOf(child));
      traits.is_library = IsReserved(
          TagOf(child) == DW_TAG_inheritance && base ? NameOfDie(*base) : name);
    }
    traits.has_begin |= TagOf(child) == DW_TAG_subprogram && name == "begin";
    if (TagOf(child) == DW_TAG_typedef && name == "value_type")
      traits.value_type = Plain(index, child);
    return true;
  });
  return traits;
}

bool IsOpenEnded(const Shape& shape) {
  if (!IsClass(shape.type)) return false;
  bool is_open_ended = false;
  ForEachChild(shape.type, [&](Dwarf_Die member) {
    if (!OffsetOf(member)) return true;
    const std::optional<Dwarf_Die> last = Plain(*shape.index, TypeOf(member));
    const std::optional<Dwarf_Die> element =
        last && TagOf(*last) == DW_TAG_array_type
            ? Plain(*shape.index, TypeOf(*last))
            : std::nullopt;
    is_open_ended = element && SizeOf(*last) <= SizeOf(*element);
    return true;
  });
  return is_open_ended;
}

bool DoesNotOwn(absl::string_view library_class) {
  const absl::string_view name =
      library_class.substr(0, library_class.find('<'));
  return absl::StrContains(name, "weak_") || absl::StrContains(name, "_iter") ||
         absl::EndsWith(name, "_view") || name == "span";
}

}  // namespace

// The way from an object down to one of its words.
class Shapes::Descent {
 public:
  Descent(Shapes& shapes, const Shape& shape, uint64_t offset)
      : shapes_(&shapes),
        offset_(offset),
        index_(shape.index),
        whole_(shape.type),
        element_(shape.element),
        separator_(shape.kind == Shape::kPointee ? "->" : "."),
        is_entry_(shape.kind == Shape::kNode) {}

  Link Into(std::optional<Dwarf_Die> declared, uint64_t offset) {
    const std::optional<Dwarf_Die> type = Plain(*index_, declared);
    if (!type || ++depth_ > kDeepestType) return End(Link::kUnknown);
    if (IsPointer(*type))
      return offset == 0 ? Through(*type) : End(Link::kWeak);
    if (IsClass(*type)) return IntoClass(*type, offset);
    if (TagOf(*type) == DW_TAG_union_type) return IntoUnion(*type, offset);
    if (TagOf(*type) == DW_TAG_array_type) return IntoArray(*type, offset);
    link_.is_number = !is_string_;
    return End(MayHideAddress(*type) && !is_string_ ? Link::kUnknown
                                                    : Link::kWeak);
  }

 private:
  // As uintptr_t does.
  static bool MayHideAddress(Dwarf_Die type) {
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = 0;
    dwarf_formudata(dwarf_attr(&type, DW_AT_encoding, &attribute), &encoding);
    return SizeOf(type) >= kWord && encoding != DW_ATE_float;
  }

  Link End(Link::Strength strength, ShapeId target = kUntyped) {
    link_.strength = does_not_own_ ? Link::kWeak : strength;
    link_.target = target;
    return link_;
  }

  void AddStep(std::string text, const void* member) {
    link_.steps.push_back({std::move(text), member});
    separator_ = ".";
  }

  void Enter(Dwarf_Die member) {
    const absl::string_view name = NameOfDie(member);
    if (TagOf(member) != DW_TAG_member || name.empty()) return;
    const auto* role =
        std::ranges::find_if(kBufferMembers, [&](const BufferMember& other) {
          return name == other.name &&
                 (other.outer == nullptr ||
                  (role_ && absl::string_view(other.outer) ==
                                kBufferMembers.at(*role_).name));
        });
    link_.is_indexed |= name == "__map_";
    if (role != kBufferMembers.end()) role_ = role - kBufferMembers.begin();
    // The value of a map is what "[*]" stands for.
    const bool is_value = std::exchange(is_entry_, false) && name == "second";
    if (is_value || IsReserved(name) || element_) return;
    is_library_ = false;
    AddStep(absl::StrCat(separator_, PlainText(name)), member.addr);
  }

  bool Holds(Dwarf_Die member, uint64_t start, uint64_t offset) const {
    const std::optional<Dwarf_Die> type = Plain(*index_, TypeOf(member));
    return type && start <= offset && offset - start + kWord <= SizeOf(*type);
  }

  Link IntoClass(Dwarf_Die type, uint64_t offset) {
    const ClassTraits traits = TraitsOf(*index_, type);
    is_library_ = traits.is_library;
    // A deque's own ends are iterators too.
    does_not_own_ |= traits.is_library && !role_ && DoesNotOwn(NameOfDie(type));
    if (absl::StartsWith(NameOfDie(type), "basic_string<")) {
      is_string_ = true;
    } else if (traits.is_library && traits.has_begin && traits.value_type &&
               !element_ && !does_not_own_ &&
               !absl::StartsWith(NameOfDie(type), "array<")) {
      element_ = traits.value_type;
      if (SizeOf(*element_) >= kWord) AddStep(kAnyElement, nullptr);
    }
    std::optional<Link> link;
    bool has_base = false;
    bool has_members = false;
    ForEachChild(type, [&](Dwarf_Die member) {
      has_base |= TagOf(member) == DW_TAG_inheritance;
      has_members |= TagOf(member) == DW_TAG_member;
      const std::optional<uint64_t> start = OffsetOf(member);
      if (!start || !Holds(member, *start, offset)) return true;
      if (absl::StartsWith(NameOfDie(member), "_vptr")) {
        link = End(Link::kWeak);
        return false;
      }
      Enter(member);
      link = Into(TypeOf(member), offset - *start);
      return false;
    });
    // Else the word is made of small members and padding, or it is a virtual
    // base's, or the class is a declaration or one of Rust's enums.
    const bool is_known = has_members && !has_base;
    return link ? *link
                : End(is_string_ || is_known ? Link::kWeak : Link::kUnknown);
  }

  // Which member is in use cannot be told, unless only one has a pointer there.
  Link IntoUnion(Dwarf_Die type, uint64_t offset) {
    std::vector<Link> pointers;
    ForEachChild(type, [&](Dwarf_Die member) {
      if (!OffsetOf(member) || !Holds(member, 0, offset)) return true;
      Descent branch = *this;
      // Unions of unions must not multiply the work.
      branch.depth_ += kDeepestType / 8;
      branch.is_in_union_ = true;
      branch.Enter(member);
      Link link = branch.Into(TypeOf(member), offset);
      if (link.strength < Link::kUnknown) pointers.push_back(std::move(link));
      return pointers.size() < 2;
    });
    return pointers.size() == 1
               ? pointers.front()
               : End(is_string_ ? Link::kWeak : Link::kUnknown);
  }

  Link IntoArray(Dwarf_Die type, uint64_t offset) {
    const std::optional<Dwarf_Die> element = Plain(*index_, TypeOf(type));
    const uint64_t size = element ? SizeOf(*element) : 0;
    const uint64_t period = std::lcm(std::max<uint64_t>(size, 1), kWord);
    if (!link_.repeat && !is_in_union_ && offset >= period)
      link_.repeat = {offset_ - offset, SizeOf(type), period};
    // The standard library keeps objects in arrays of bytes.
    if (size < kWord)
      return End(is_library_ && !is_string_ ? Link::kUnknown : Link::kWeak);
    if (!element_ && !is_string_) AddStep(kAnyElement, nullptr);
    return Into(element, offset % size);
  }

  // How many pointers lead from it to something else, which is `last`.
  int Indirections(std::optional<Dwarf_Die>& last) const {
    int count = 0;
    for (; last && IsPointer(*last) && count < kDeepestType; ++count)
      last = Plain(*index_, TypeOf(*last));
    return count;
  }

  ShapeId ShapeOfPointee(Dwarf_Die type, Shape::Kind kind) const {
    const bool is_scalar = TagOf(type) == DW_TAG_base_type ||
                           TagOf(type) == DW_TAG_enumeration_type;
    if (is_scalar) return MayHideAddress(type) ? kUntyped : kPlainData;
    return shapes_->Of(*index_, type, kind);
  }

  Link Through(Dwarf_Die pointer) {
    const std::optional<Dwarf_Die> pointee = Plain(*index_, TypeOf(pointer));
    if (!pointee) return End(Link::kOwning);
    if (is_string_) return End(Link::kNode, kPlainData);
    if (element_) return ThroughContainer(*pointee, *element_);
    link_.is_recursive = IsClass(*pointee) && !NameOfDie(*pointee).empty() &&
                         NameOfDie(*pointee) == NameOfDie(whole_) &&
                         link_.steps.size() <= 2;
    return End(Link::kOwning, ShapeOfPointee(*pointee, Shape::kPointee));
  }

  Link ThroughContainer(Dwarf_Die pointee, Dwarf_Die element) {
    if (const NodeClass* node = NodeClassOf(pointee)) {
      return End(Link::kNode,
                 shapes_->Intern({Shape::kNode, index_, element, std::nullopt,
                                  node->links_size, SizeOf(element), false,
                                  node->links_both_ways}));
    }
    std::optional<Dwarf_Die> last = pointee;
    std::optional<Dwarf_Die> last_of_element = element;
    const bool is_inner_table =
        Indirections(last) > Indirections(last_of_element) ||
        (last && NodeClassOf(*last) != nullptr);
    const ShapeId target = is_inner_table
                               ? shapes_->Intern({Shape::kElements, index_,
                                                  pointee, element, 0, kWord})
                               : ShapeOfPointee(pointee, Shape::kElements);
    if (!role_) return End(Link::kNode, target);
    const BufferMember& role = kBufferMembers.at(*role_);
    link_.first_offset = role.first_offset;
    link_.last_offset = role.last_offset;
    link_.last_size = role.last_size;
    return End(role.strength, target);
  }

  Shapes* shapes_;
  uint64_t offset_;  // In the shape.
  const DwarfIndex* index_;
  Dwarf_Die whole_;
  std::optional<Dwarf_Die> element_;  // Set inside a container.
  const char* separator_;
  std::optional<size_t> role_;  // Among kBufferMembers.
  bool is_entry_;
  bool is_library_ = false;
  bool is_string_ = false;
  bool is_in_union_ = false;
  bool does_not_own_ = false;
  int depth_ = 0;
  Link link_;
};

ShapeId Shapes::Intern(Shape shape) {
  const auto [entry, is_new] =
      ids_.emplace(std::tuple(shape.kind, shape.type.addr,
                              shape.element ? shape.element->addr : nullptr,
                              shape.links_size),
                   shapes_.size());
  if (!is_new) return entry->second;
  shape.has_vtable = dwarf_hasattr(&shape.type, DW_AT_containing_type) != 0;
  shape.is_open_ended = IsOpenEnded(shape);
  shapes_.push_back(shape);
  return entry->second;
}

ShapeId Shapes::Of(const DwarfIndex& index, Dwarf_Die type, Shape::Kind kind) {
  const std::optional<Dwarf_Die> plain = Plain(index, type);
  const uint64_t size = plain ? SizeOf(*plain) : 0;
  return size != 0 ? Intern({kind, &index, *plain, std::nullopt, 0, size})
                   : kUntyped;
}

ShapeId Shapes::As(ShapeId id, Shape::Kind kind) {
  Shape shape = shapes_[id];
  shape.kind = kind;
  return Intern(shape);
}

Link Shapes::LinkAt(ShapeId id, uint64_t offset) {
  const Shape shape = shapes_[id];
  if (shape.kind == Shape::kOpaque)
    return {id == kPlainData ? Link::kWeak : Link::kUnknown};
  if (offset < shape.links_size) return {Link::kNode, {}, id};
  offset -= shape.links_size;
  if (offset >= shape.size) return {Link::kUnknown};
  return Descent(*this, shape, shape.links_size + offset)
      .Into(shape.type, offset);
}

std::string Shapes::NameOf(ShapeId id) const {
  const Shape& shape = shapes_[id];
  if (shape.kind == Shape::kOpaque || shape.element || !IsClass(shape.type))
    return "";
  const absl::string_view name = NameOfDie(shape.type);
  return IsReserved(name) || absl::StartsWith(name, "pair<")
             ? ""
             : PlainText(name.substr(0, name.find('<')));
}

}  // namespace heapsift::cli

#include "cli/symbols/dwarf_index.h"

#include <dwarf.h>

#include <iterator>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace heapsift::cli {
namespace {

// GCC spells the integer types in its own way.
uint64_t HashOfClassName(absl::string_view name) {
  return absl::Hash<std::string>()(
      absl::StrReplaceAll(name, {{"long long unsigned int", "unsignedlonglong"},
                                 {"long unsigned int", "unsignedlong"},
                                 {"short unsigned int", "unsignedshort"},
                                 {"long int", "long"},
                                 {"short int", "short"},
                                 {" ", ""}}));
}

}  // namespace

std::optional<Dwarf_Die> TypeOf(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute),
                        &type) == nullptr)
    return std::nullopt;
  // With -fdebug-types-section, this may only stand for the type.
  Dwarf_Die whole;
  return dwarf_formref_die(dwarf_attr(&type, DW_AT_signature, &attribute),
                           &whole) != nullptr
             ? whole
             : type;
}

absl::string_view NameOfDie(Dwarf_Die die) {
  return absl::NullSafeStringView(dwarf_diename(&die));
}

DwarfIndex::DwarfIndex(Dwarf* dwarf, absl::FunctionRef<bool()> may_go_on) {
  // The second has what dwz found in several files.
  for (Dwarf* file : {dwarf, dwarf_getalt(dwarf)}) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die top;
    while (file != nullptr && may_go_on() &&
           dwarf_get_units(file, unit, &unit, nullptr, nullptr, &top,
                           nullptr) == 0)
      AddScope(top, "", 0);
  }
}

void DwarfIndex::AddScope(Dwarf_Die scope, const std::string& prefix,
                          int depth) {
  constexpr int kDeepest = 16;
  if (depth == kDeepest) return;
  ForEachChild(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_variable) {
      AddVariable(child);
    } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      if (dwarf_hasattr(&child, DW_AT_declaration) == 0)
        AddScope(child, prefix, depth + 1);
    } else if (tag == DW_TAG_namespace) {
      const absl::string_view name = NameOfDie(child);
      AddScope(child, name.empty() ? prefix : absl::StrCat(prefix, name, "::"),
               depth + 1);
    } else if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type) {
      if (NameOfDie(child).empty() ||
          dwarf_hasattr(&child, DW_AT_declaration) != 0)
        return true;
      const std::string name = absl::StrCat(prefix, NameOfDie(child));
      const size_t known = classes_.size();
      AddClass(child, name);
      // Each unit repeats the classes of its headers.
      if (classes_.size() != known) AddScope(child, name + "::", depth + 1);
    }
    return true;
  });
}

void DwarfIndex::AddVariable(Dwarf_Die variable) {
  Dwarf_Attribute location;
  Dwarf_Block expression;
  // libdw keeps each expression that it parses, and most are of locals.
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_formblock(&location, &expression) != 0 || expression.length == 0 ||
      (expression.data[0] != DW_OP_addr && expression.data[0] != DW_OP_addrx))
    return;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
    return;
  Dwarf_Addr address = operations->number;
  Dwarf_Attribute indexed;
  if (operations->atom == DW_OP_addrx &&
      (dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
       dwarf_formaddr(&indexed, &address) != 0))
    return;
  if (const std::optional<Dwarf_Die> type = TypeOf(variable))
    variables_.emplace(address, *type);
}

void DwarfIndex::AddClass(Dwarf_Die type, const std::string& name) {
  const auto [entry, is_new] = classes_.emplace(HashOfClassName(name), type);
  // Two files may each have a private class of that name.
  if (entry->second && dwarf_bytesize(&*entry->second) != dwarf_bytesize(&type))
    entry->second.reset();
  if (!is_new && entry->second) return;
  const auto [own, is_alone] =
      by_own_name_.emplace(HashOfClassName(NameOfDie(type)), type);
  if (!is_alone) own->second.reset();
}

std::optional<DwarfIndex::Variable> DwarfIndex::VariableBelow(
    uint64_t address) const {
  const auto after = variables_.upper_bound(address);
  if (after == variables_.begin()) return std::nullopt;
  return Variable{std::prev(after)->first, std::prev(after)->second};
}

std::optional<Dwarf_Die> DwarfIndex::ClassNamed(absl::string_view name) const {
  const auto found = classes_.find(HashOfClassName(name));
  return found != classes_.end() ? found->second : std::nullopt;
}

std::optional<Dwarf_Die> DwarfIndex::DefinitionOf(Dwarf_Die declaration) const {
  const auto found = by_own_name_.find(HashOfClassName(NameOfDie(declaration)));
  return found != by_own_name_.end() ? found->second : std::nullopt;
}

}  // namespace heapsift::cli

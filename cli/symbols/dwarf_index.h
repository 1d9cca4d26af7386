// Finds a module's global variables by address, and its classes by name. DWARF
// has no such tables that every compiler writes, so this reads it through once.

#ifndef HEAPSIFT_CLI_SYMBOLS_DWARF_INDEX_H_
#define HEAPSIFT_CLI_SYMBOLS_DWARF_INDEX_H_

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace heapsift::cli {

// That of a variable, a member, a pointer or a typedef. Empty for void.
std::optional<Dwarf_Die> TypeOf(Dwarf_Die die);
// Empty if it has none.
absl::string_view NameOfDie(Dwarf_Die die);

// Calls visit(child) for each, until that returns false.
template <typename Visit>
void ForEachChild(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

class DwarfIndex {
 public:
  struct Variable {
    uint64_t address;  // Without the bias.
    Dwarf_Die type;
  };

  // `may_go_on` is asked before each unit.
  DwarfIndex(Dwarf* dwarf, absl::FunctionRef<bool()> may_go_on);

  // The last that starts at or below `address`.
  std::optional<Variable> VariableBelow(uint64_t address) const;
  // `name` has its namespaces, and may be spelt as a demangler does.
  std::optional<Dwarf_Die> ClassNamed(absl::string_view name) const;
  // For a class that one unit only declares. Empty if there are several.
  std::optional<Dwarf_Die> DefinitionOf(Dwarf_Die declaration) const;

  size_t bytes() const {
    constexpr size_t kEntry = 96;
    return kEntry * (variables_.size() + classes_.size() + by_own_name_.size());
  }

 private:
  // By the hash of a name. It is empty if that stands for different classes.
  using Classes = absl::flat_hash_map<uint64_t, std::optional<Dwarf_Die>>;

  void AddScope(Dwarf_Die scope, const std::string& prefix, int depth);
  void AddVariable(Dwarf_Die variable);
  void AddClass(Dwarf_Die type, const std::string& name);

  std::map<uint64_t, Dwarf_Die> variables_;
  Classes classes_;
  Classes by_own_name_;  // Without namespaces.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYMBOLS_DWARF_INDEX_H_

#include "cli/symbols/dwarf_lines.h"

#include <dwarf.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace heapsift::cli {
namespace {

// Bounds the recursion in a malformed file.
constexpr int kMaxNesting = 256;

// Like libdw's own functions, these take the null of a missing attribute.
const char* StringAttribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word NumberAttribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0
             ? value
             : 0;
}

const char* FunctionName(Dwarf_Die& die) {
  for (const unsigned attribute :
       {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = StringAttribute(die, attribute)) return name;
  }
  return "";
}

// The type of `die`, without its typedefs and qualifiers. False for void.
bool PlainTypeOf(Dwarf_Die& die, Dwarf_Die& type) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute),
                           &type) != nullptr &&
         dwarf_peel_type(&type, &type) == 0;
}

// For a parameter or a function, its type or that of its result.
enum class TypeKind : uint8_t { kRawMemory, kText, kSize, kOther };

TypeKind KindOfType(Dwarf_Die& die) {
  Dwarf_Die type;
  Dwarf_Die pointee;
  if (!PlainTypeOf(die, type)) return TypeKind::kOther;
  if (dwarf_tag(&type) != DW_TAG_pointer_type) {
    return NumberAttribute(type, DW_AT_encoding) == DW_ATE_unsigned &&
                   dwarf_bytesize(&type) == sizeof(size_t)
               ? TypeKind::kSize
               : TypeKind::kOther;
  }
  if (!PlainTypeOf(type, pointee)) return TypeKind::kRawMemory;
  return std::string_view(FunctionName(pointee)) == "char" ? TypeKind::kText
                                                           : TypeKind::kOther;
}

// Whether its caller says how much it wants, and what for: it returns void* and
// takes a size, or returns char* and takes only a string and sizes.
bool HasTypeOfMalloc(Dwarf_Die& function) {
  const TypeKind result = KindOfType(function);
  if (result != TypeKind::kRawMemory && result != TypeKind::kText) return false;
  std::multiset<TypeKind> parameters;
  Dwarf_Die child;
  for (int end = dwarf_child(&function, &child); end == 0;
       end = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter)
      parameters.insert(KindOfType(child));
  }
  const size_t sizes = parameters.count(TypeKind::kSize);
  return result == TypeKind::kRawMemory
             ? sizes != 0
             : parameters.count(TypeKind::kText) == 1 &&
                   parameters.size() == sizes + 1;
}

// What all inlined copies of a function share.
Dwarf_Off OriginOf(Dwarf_Die& copy) {
  Dwarf_Attribute attribute;
  Dwarf_Die origin;
  return dwarf_formref_die(dwarf_attr(&copy, DW_AT_abstract_origin, &attribute),
                           &origin) != nullptr
             ? dwarf_dieoffset(&origin)
             : 0;
}

class UnitReader {
 public:
  UnitReader(Dwarf_Die unit, const Snapshot::Module& module, FrameNames& names)
      : unit_(unit), module_(module), names_(names) {}

  void Read() {
    ForEachFrameIn(unit_, [&](size_t position) { scopes_[position]; });
    if (scopes_.empty()) return;
    CollectScopes(unit_, 0);
    for (auto& [position, scopes] : scopes_) SetLines(position, scopes);
  }

 private:
  Dwarf_Addr FileAddress(Frame frame) const {
    return FrameAddress(frame) - module_.bias;
  }

  template <typename Visit>
  void ForEachFrameIn(Dwarf_Die& die, Visit visit) const {
    const Frame* const all = names_.frames().data();
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr limit = 0;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&die, next, &base, &start, &limit)) > 0;) {
      // Code that the linker discarded is left at address 0.
      if (start == 0 || module_.bias + start > kFrameAddressMask) continue;
      size_t position =
          std::lower_bound(all + run_.begin, all + run_.end,
                           MakeFrame(module_.id, module_.bias + start)) -
          all;
      for (; position < run_.end && FileAddress(all[position]) < limit;
           ++position) {
        visit(position);
      }
    }
  }

  // The recursion is bounded by kMaxNesting.
  void CollectScopes(Dwarf_Die& parent, int nesting) {
    Dwarf_Die die;
    if (nesting == kMaxNesting || dwarf_child(&parent, &die) != 0) return;
    do {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine) ++copies_[OriginOf(die)];
      if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
        ForEachFrameIn(die, [&](size_t position) {
          std::vector<Dwarf_Die>& scopes = scopes_[position];
          if (tag == DW_TAG_subprogram) scopes.clear();
          if (scopes.size() < kMaxNesting) scopes.push_back(die);
        });
      }
      CollectScopes(die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  FrameNames::StringId InternFile(const char* file) {
    if (file == nullptr) return 0;
    const char* directory = StringAttribute(unit_, DW_AT_comp_dir);
    // A relative directory, as reproducible builds have, is already in `file`.
    if (directory == nullptr || directory[0] != '/') return names_.Intern(file);
    return names_.Intern((std::filesystem::path(directory) / file).native());
  }

  // Where the inlined function `scope` was called from, without the caller.
  FrameNames::Line CallSite(Dwarf_Die& scope) {
    FrameNames::Line line;
    line.number = NumberAttribute(scope, DW_AT_call_line);
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(&unit_, &files, nullptr) == 0) {
      line.file = InternFile(dwarf_filesrc(
          files, NumberAttribute(scope, DW_AT_call_file), nullptr, nullptr));
    }
    return line;
  }

  void SetLines(size_t position, std::vector<Dwarf_Die>& scopes) {
    FrameNames::Line line;
    int number = 0;
    Dwarf_Line* row =
        dwarf_getsrc_die(&unit_, FileAddress(names_.frames()[position]));
    if (row != nullptr && dwarf_lineno(row, &number) == 0) {
      line.file = InternFile(dwarf_linesrc(row, nullptr, nullptr));
      line.number = number;
    }
    std::vector<FrameNames::Line> lines;
    for (; scopes.size() > 1; scopes.pop_back()) {
      line.function = names_.Intern(FunctionName(scopes.back()));
      line.has_type_of_malloc = HasTypeOfMalloc(scopes.back());
      // One caller may have many copies, so their number is only a weak sign.
      if (line.has_type_of_malloc)
        line.callers_in_code =
            std::min<size_t>(copies_[OriginOf(scopes.back())], UINT16_MAX);
      if (line.function != 0) lines.push_back(line);
      line = CallSite(scopes.back());
    }
    if (!names_.Lines(position).empty()) {
      line.function = names_.Lines(position).back().function;
    } else if (!scopes.empty()) {
      line.function = names_.Intern(FunctionName(scopes.front()));
    }
    if (line.function == 0) return;
    line.has_type_of_malloc =
        !scopes.empty() && HasTypeOfMalloc(scopes.front());
    lines.push_back(line);
    names_.SetLines(position, lines);
  }

  Dwarf_Die unit_;
  const Snapshot::Module& module_;
  FrameNames& names_;
  FrameNames::Run run_ = names_.FramesOf(module_.id);
  // For each frame of this unit: its function, then those inlined into that.
  std::map<size_t, std::vector<Dwarf_Die>> scopes_;
  std::unordered_map<Dwarf_Off, size_t> copies_;  // By OriginOf.
};

}  // namespace

void AddDwarfLines(Dwarf* dwarf, const Snapshot::Module& module,
                   FrameNames& names) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  // Asking for a split unit would make libdw open a path that the file gives.
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) ==
         0) {
    UnitReader(die, module, names).Read();
  }
}

}  // namespace heapsift::cli

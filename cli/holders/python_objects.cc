#include "cli/holders/python_objects.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/file.h"

namespace heapsift::cli {
namespace {

// These are the same from 3.9 to 3.15.
enum ObjectField : uint16_t { kObType = 8, kObSize = 16 };
enum TypeField : uint16_t {
  kTpName = 24,
  kTpBasicSize = 32,
  kTpItemSize = 40,
  kTpFlags = 168,
  kTpWeakListOffset = 208,
  kTpMembers = 240,
  kTpBase = 256,
  kTpDictOffset = 288,
};

constexpr size_t kLongestPythonName = 120;
constexpr uint64_t kMostVariables = 1024;

constexpr auto kPythonKinds =
    std::to_array<std::pair<std::string_view, PythonType::Kind>>({
        {"dict", PythonType::kDict},
        {"list", PythonType::kList},
        {"tuple", PythonType::kTuple},
        {"set", PythonType::kSet},
        {"frozenset", PythonType::kSet},
        {"collections.deque", PythonType::kDeque},
        {"module", PythonType::kModule},
        {"type", PythonType::kType},
        {"function", PythonType::kFunction},
        {"cell", PythonType::kCell},
        {"code", PythonType::kCode},
        {"frame", PythonType::kFrame},
        {"generator", PythonType::kGenerator},
        {"coroutine", PythonType::kGenerator},
        {"async_generator", PythonType::kGenerator},
        {"traceback", PythonType::kTraceback},
        {"weakref", PythonType::kWeakReference},
        {"weakproxy", PythonType::kWeakReference},
        {"weakcallableproxy", PythonType::kWeakReference},
        {"weakref.ReferenceType", PythonType::kWeakReference},
        {"weakref.ProxyType", PythonType::kWeakReference},
        {"weakref.CallableProxyType", PythonType::kWeakReference},
        {"str", PythonType::kString},
    });

// "app.Session", or "serve.<locals>.handle".
bool IsDottedName(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("_.<>", letter);
  });
}

}  // namespace

std::optional<PythonHost> PythonHost::Find(HostProgram& program,
                                           const LedgerHeader& header) {
  const PythonLayout* layout =
      PythonLayoutFor(header.reports[kPythonId].version);
  if (!AreFramesRead(header.StateOf(kPythonId)) || layout == nullptr)
    return std::nullopt;
  // An executable's copy of a variable stands in for the library's.
  const auto address_of = [&](std::string_view name) -> uint64_t {
    for (const bool in_executable : {true, false}) {
      for (const LoadedModule& module : program.modules()) {
        if (module.record.is_executable != in_executable) continue;
        if (const uint64_t address = program.SymbolsOf(module).AddressOf(name))
          return module.record.bias + address;
      }
    }
    return 0;
  };
  const PythonHost host = {layout, address_of("PyType_Type"),
                           address_of("PyList_Type"),
                           address_of("PyTuple_Type")};
  return host.type_type != 0 ? std::optional(host) : std::nullopt;
}

void PythonObjects::ReadMembers(uint64_t table, PythonType& type) {
  // PyMemberDef has a name, a kind and an offset. These kinds are objects.
  constexpr uint64_t kMemberSize = 40;
  constexpr uint64_t kMostMembers = 256;
  constexpr std::array kObjectKinds = {6U, 16U};
  for (uint64_t at = table;
       table != 0 && at - table < kMostMembers * kMemberSize;
       at += kMemberSize) {
    const uint64_t text = program_.WordAt(at);
    if (text == 0) return;
    const auto kind = static_cast<uint32_t>(program_.WordAt(at + 8));
    const uint64_t offset = program_.WordAt(at + 16);
    if (std::ranges::count(kObjectKinds, kind) == 0) continue;
    std::string name = program_.TextAt(text, kLongestPythonName);
    if (IsDottedName(name) && name != "__dict__")
      type.members.emplace(offset, std::move(name));
  }
}

const PythonType* PythonObjects::ReadType(uint64_t address) {
  const auto field = [&](uint64_t offset) {
    return program_.WordAt(address + offset);
  };
  // What a freed type points to may be anything by now.
  const bool is_alive =
      field(0) != 0 && (program_.ModuleAt(address) != nullptr ||
                        graph_.blocks.Find(address) != kNoBlock);
  PythonType type = {
      .address = address,
      .name =
          is_alive ? program_.TextAt(field(kTpName), kLongestPythonName) : "",
      .flags = field(kTpFlags),
      .basic_size = field(kTpBasicSize),
      .item_size = field(kTpItemSize),
      .dict_offset = static_cast<int64_t>(field(kTpDictOffset)),
      .weak_list_offset = static_cast<int64_t>(field(kTpWeakListOffset)),
      .members = {}};
  if (type.name.empty() || type.basic_size < kObSize ||
      type.basic_size > UINT32_MAX)
    return nullptr;
  if (!IsDottedName(type.name)) type.name = "object";
  const PythonType* base = TypeAt(field(kTpBase));
  const auto* known = std::ranges::find(kPythonKinds, type.name,
                                        [](auto& row) { return row.first; });
  // A class of the program's own may have any name, but no dot in it.
  if (known != kPythonKinds.end() &&
      (!type.Is(PythonType::kHeapType) || absl::StrContains(type.name, '.'))) {
    type.kind = known->second;
  } else if (base != nullptr) {
    type.kind = base->kind;
  }
  if (base != nullptr) type.members = base->members;
  ReadMembers(field(kTpMembers), type);
  type.id = types_.size();
  return &types_.emplace_back(std::move(type));
}

const PythonType* PythonObjects::TypeAt(uint64_t address) {
  if (address == 0) return nullptr;
  const auto known = types_by_address_.find(address);
  if (known != types_by_address_.end()) return known->second;
  // Most words fail here, and so take no entry.
  const uint64_t meta = At(address + kObType);
  if (meta != host_.type_type) {
    const uint64_t above = meta != 0 ? At(meta + kObType) : 0;
    if (meta == address || above == 0 || above == meta || above == address ||
        (above != host_.type_type && At(above + kObType) != host_.type_type))
      return nullptr;
    const PythonType* metatype = TypeAt(meta);
    if (metatype == nullptr || !metatype->Is(PythonType::kTypeSubclass))
      return nullptr;
  }
  // A chain of bases may be long, or run in a circle.
  constexpr int kDeepest = 64;
  if (depth_ == kDeepest) return nullptr;
  types_by_address_[address] = nullptr;
  ++depth_;
  const PythonType* type = ReadType(address);
  --depth_;
  return types_by_address_[address] = type;
}

const PythonType* PythonObjects::TypeOf(uint64_t address) {
  return TypeAt(At(address + kObType));
}

// Before an object there may be the collector's links, and before those two
// words for its attributes.
PythonObject PythonObjects::ObjectIn(Range block) {
  for (uint64_t before = 0; before <= 2 * kLinksSize; before += kLinksSize) {
    const uint64_t address = block.start + before;
    if (address + kObSize > block.end) break;
    const PythonType* type = TypeOf(address);
    // A table may still have the type of an earlier object, after an item.
    if (type != nullptr && type->Is(PythonType::kCollected) == (before != 0) &&
        (At(address) == 0 || TypeOf(At(address)) == nullptr))
      return {address, type};
  }
  return {};
}

std::optional<uint64_t> PythonObjects::SizeOf(
    const PythonObject& object) const {
  if (object.type->address != host_.list_type &&
      object.type->address != host_.tuple_type)
    return std::nullopt;
  return At(object.address + kObSize);
}

uint64_t PythonObjects::SizeOfList(const PythonObject& list) {
  if (const std::optional<uint64_t> size = SizeOf(list)) return *size;
  return program_.WordAt(list.address + kObSize) & kAddressMask;
}

std::string PythonObjects::ReadName(uint64_t string, bool must_be_interned) {
  constexpr uint64_t kStateOffset = 32;
  constexpr uint64_t kInterned = 3;
  constexpr uint64_t kCompactAscii = 3 << 5;
  const PythonType* type = TypeAt(program_.WordAt(string + kObType));
  const uint64_t state = program_.WordAt(string + kStateOffset);
  const uint64_t length = program_.WordAt(string + kObSize);
  if (type == nullptr || type->kind != PythonType::kString ||
      (state & kCompactAscii) != kCompactAscii || length > kLongestPythonName ||
      (must_be_interned && (state & kInterned) == 0))
    return "";
  const std::string text =
      program_.TextAt(string + layout().ascii_header, length);
  return IsDottedName(text) ? text : "";
}

const std::string& PythonObjects::InternedName(uint64_t string) {
  const auto [entry, is_new] = names_.try_emplace(string);
  if (is_new) entry->second = ReadName(string, /*must_be_interned=*/true);
  return entry->second;
}

// setattr can make an attribute of any key. The interpreter's own names lie in
// its static data.
const std::string& PythonObjects::AttributeName(uint64_t string,
                                                uint64_t value) {
  const PythonType* type = TypeAt(value);
  const bool is_of_code =
      names_in_code_.contains(string) || program_.ModuleAt(string) != nullptr ||
      (type != nullptr && type->name == InternedName(string));
  return InternedName(is_of_code ? string : 0);
}

void PythonObjects::LearnNames(uint64_t code) {
  // The function's own name follows that of its file.
  names_in_code_.insert(At(code + layout().file + kPointerSize));
  const uint64_t tuple = At(code + (layout().minor < 11 ? 64 : 32));
  const PythonType* type = TypeOf(tuple);
  if (type == nullptr || type->address != host_.tuple_type) return;
  constexpr uint64_t kMostNames = 1 << 16;
  graph_.pointers.ForEachIn(
      Range::Of(tuple + type->basic_size,
                std::min(At(tuple + kObSize), kMostNames) * kPointerSize),
      [&](uint64_t, uint64_t string) { names_in_code_.insert(string); });
}

std::string PythonObjects::ModuleName(uint64_t module) {
  const uint64_t offset = layout().minor < 15 ? 48 : 40;
  return ReadName(At(module + offset), /*must_be_interned=*/false);
}

void PythonObjects::ReadNames(uint64_t tuple, std::vector<std::string>& names) {
  const PythonType* type = TypeAt(program_.WordAt(tuple + kObType));
  if (type == nullptr || type->address != host_.tuple_type) return;
  const uint64_t count = program_.WordAt(tuple + kObSize);
  for (uint64_t i = 0; i < std::min(count, kMostVariables); ++i) {
    names.push_back(InternedName(
        program_.WordAt(tuple + type->basic_size + i * kPointerSize)));
  }
}

const PythonCode* PythonObjects::CodeAt(uint64_t address) {
  const PythonType* type = TypeOf(address);
  if (type == nullptr || type->kind != PythonType::kCode) return nullptr;
  const auto [entry, is_new] = codes_.try_emplace(address);
  PythonCode& code = entry->second;
  if (!is_new) return &code;
  code.name = ReadName(At(address + layout().name), /*must_be_interned=*/false);
  // Before 3.11, the locals, the cells and the free variables are apart.
  for (const int offset :
       layout().minor < 11 ? std::vector{72, 88, 80} : std::vector{96})
    ReadNames(At(address + offset), code.variables);
  // The size is one half of this word.
  const uint64_t sizes =
      program_.WordAt(address + (layout().minor < 11 ? 32 : 64));
  code.stack_size = std::min<uint32_t>(
      layout().minor == 11 ? sizes >> 32 : sizes, kMostVariables);
  return &code;
}

}  // namespace heapsift::cli

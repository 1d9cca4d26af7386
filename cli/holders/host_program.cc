#include "cli/holders/host_program.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "cli/layout/pointer_map.h"
#include "cli/symbols/demangle.h"
#include "cli/symbols/origins.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kLongestName = 200;

std::string WithoutTemplateArguments(absl::string_view name) {
  std::string brief;
  int depth = 0;
  for (const char letter : name) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) brief += letter;
    depth -= letter == '>' && depth > 0 ? 1 : 0;
  }
  return brief;
}

absl::string_view FirstTemplateArgument(absl::string_view name) {
  name.remove_prefix(std::min(name.find('<'), name.size() - 1) + 1);
  int depth = 0;
  size_t end = 0;
  for (; end < name.size(); ++end) {
    if (depth == 0 && (name[end] == ',' || name[end] == '>')) break;
    depth += name[end] == '<' ? 1 : name[end] == '>' ? -1 : 0;
  }
  return absl::StripSuffix(name.substr(0, end), " const");
}

// Where make_shared puts the object, in libstdc++ and in libc++. Else 0.
int64_t OffsetInControlBlock(absl::string_view brief) {
  if (!absl::StartsWith(brief, "std::")) return 0;
  return absl::EndsWith(brief, "::_Sp_counted_ptr_inplace") ? 16
         : absl::EndsWith(brief, "::__shared_ptr_emplace")  ? 24
                                                            : 0;
}

}  // namespace

void HostProgram::Update(const ProcessImage& image, const Snapshot& snapshot) {
  words_.emplace(image);
  modules_ = FindLoadedModules(image, snapshot);
  module_index_ = {};
  for (const LoadedModule& module : modules_) module_index_.Add(module);
}

Runtime HostProgram::RuntimeOf(const LoadedModule& module) const {
  return RuntimeOfModule(AbslView(BaseName(module.path)));
}

HostProgram::Known& HostProgram::KnownOf(const LoadedModule& module) {
  const std::pair key(module.record.bias, module.path);
  if (const auto found = known_.find(key); found != known_.end())
    return found->second;
  const std::shared_ptr<ModuleFiles> files = files_.open(module);
  return known_.emplace(key, Known{files, DataSymbols(files)}).first->second;
}

const DataSymbols& HostProgram::SymbolsOf(const LoadedModule& module) {
  return KnownOf(module).symbols;
}

// The members of libc's structures and an interpreter's would lead nobody to
// their own code.
const DwarfIndex* HostProgram::IndexOf(const LoadedModule& module) {
  Known& known = KnownOf(module);
  if (std::exchange(known.has_tried_dwarf, true) || known.files == nullptr)
    return known.index.get();
  const Runtime runtime = RuntimeOf(module);
  const uint64_t size = known.files->BytesToLoadDwarf();
  if (IsNativeRuntime(runtime) || runtime == Runtime::kPython ||
      runtime == Runtime::kRuby || !files_.allows_dwarf(size) ||
      known.files->dwarf() == nullptr)
    return nullptr;
  bytes_ += size;
  known.index = std::make_unique<DwarfIndex>(
      known.files->dwarf(), [&] { return files_.allows_dwarf(0); });
  bytes_ += known.index->bytes();
  return known.index.get();
}

const LoadedModule* HostProgram::ModuleAt(uint64_t address) const {
  const std::optional<size_t> found = module_index_.Find(address);
  return found ? &modules_[*found] : nullptr;
}

HostProgram::Variable HostProgram::VariableAt(const LoadedModule& module,
                                              uint64_t address) {
  const uint64_t bias = module.record.bias;
  const DataSymbols::Symbol* symbol = SymbolsOf(module).At(address - bias);
  if (symbol == nullptr) {
    return {absl::StrCat(PlainText(AbslView(BaseName(module.path))), "+0x",
                         absl::Hex(address - bias)),
            Range::Of(address, kPointerSize)};
  }
  // A compiler adds a suffix to tell statics of one name apart.
  const std::string mangled(symbol->name);
  const std::string name =
      mangled.starts_with("_Z") || mangled.starts_with("_R")
          ? Demangle(mangled).brief
          : mangled;
  Variable variable = {
      Shorten(PlainText(name.substr(0, name.find('.', 1))), kLongestName),
      Range::Of(bias + symbol->range.start, symbol->range.size())};
  const DwarfIndex* index = IndexOf(module);
  const std::optional<DwarfIndex::Variable> typed =
      index != nullptr ? index->VariableBelow(address - bias) : std::nullopt;
  if (typed && typed->address == symbol->range.start)
    variable.shape = shapes_.Of(*index, typed->type, Shape::kObject);
  return variable;
}

uint64_t HostProgram::WordAt(uint64_t address) {
  if (const std::optional<uint64_t> word = words_->At(address)) return *word;
  const LoadedModule* module = ModuleAt(address);
  uint64_t word = 0;
  return module != nullptr &&
                 SymbolsOf(*module).Read(address - module->record.bias, &word,
                                         sizeof word)
             ? word
             : 0;
}

std::string HostProgram::TextAt(uint64_t address, size_t most) {
  std::string text;
  uint64_t word = 0;
  for (uint64_t at = address; text.size() < most; ++at) {
    if (at == address || at % kPointerSize == 0)
      word = WordAt(at & -kPointerSize);
    const auto letter = static_cast<char>(word >> at % kPointerSize * 8);
    if (letter == '\0') break;
    text += letter;
  }
  return text;
}

// A stripped file has no symbols for its vtables, but has its type_info. All
// that this reads lies in modules, and so is nothing that the heap holds.
std::string HostProgram::NameByTypeInfo(uint64_t word) {
  constexpr size_t kLongestMangled = 4096;
  const uint64_t type_info = WordAt(word - kPointerSize);
  if (ModuleAt(type_info) == nullptr) return "";
  const uint64_t own_vtable = WordAt(type_info);
  const LoadedModule* runtime = ModuleAt(own_vtable);
  const uint64_t text = WordAt(type_info + kPointerSize) & kAddressMask;
  const LoadedModule* holder = ModuleAt(text);
  if (runtime == nullptr || holder == nullptr || holder->statics.Holds(text))
    return "";
  // A type_info is itself of a class whose name ends so.
  const uint64_t own_name =
      WordAt(WordAt(own_vtable - kPointerSize) + kPointerSize);
  const DataSymbols::Symbol* symbol =
      SymbolsOf(*runtime).At(own_vtable - runtime->record.bias);
  if (!(symbol != nullptr ? std::string(symbol->name) : TextAt(own_name, 64))
           .ends_with("class_type_infoE"))
    return "";
  return DemangleType(
      std::string(absl::StripPrefix(TextAt(text, kLongestMangled), "*")));
}

std::optional<HostProgram::Class> HostProgram::FindClass(
    const LoadedModule& module, uint64_t word) {
  const DataSymbols::Symbol* symbol =
      SymbolsOf(module).At(word - module.record.bias);
  if (symbol != nullptr && !symbol->name.starts_with("_ZTV"))
    return std::nullopt;
  std::string name;
  if (symbol != nullptr) {
    const std::string_view type = symbol->name.substr(sizeof "_ZTV" - 1);
    name = DemangleType(std::string(type.substr(0, type.find('.'))));
  } else {
    name = NameByTypeInfo(word);
  }
  Class found;
  found.offset = OffsetInControlBlock(WithoutTemplateArguments(name));
  found.is_counted = found.offset != 0;
  if (found.is_counted) {
    name = std::string(FirstTemplateArgument(name));
  } else {
    constexpr int64_t kLargestObject = 1 << 20;
    found.offset = static_cast<int64_t>(WordAt(word - 2 * kPointerSize));
    if (found.offset > 0 || found.offset < -kLargestObject) return std::nullopt;
  }
  if (name.empty() || name.starts_with("std::")) return std::nullopt;
  found.name = Shorten(PlainText(WithoutTemplateArguments(name)), kLongestName);
  const DwarfIndex* index = IndexOf(module);
  if (const std::optional<Dwarf_Die> type =
          index != nullptr ? index->ClassNamed(name) : std::nullopt)
    found.shape = shapes_.Of(*index, *type, Shape::kPointee);
  return found;
}

const HostProgram::Class* HostProgram::ClassOf(uint64_t word) {
  // Text and tables are pointed to as well, and each would take an entry.
  constexpr size_t kMostKnown = 1 << 20;
  const LoadedModule* module =
      word != 0 && word % kPointerSize == 0 ? ModuleAt(word) : nullptr;
  if (module == nullptr) return nullptr;
  if (const auto known = classes_.find(word); known != classes_.end())
    return known->second.get();
  if (classes_.size() == kMostKnown) return nullptr;
  std::optional<Class> found = FindClass(*module, word);
  return (classes_[word] =
              found ? std::make_unique<Class>(*std::move(found)) : nullptr)
      .get();
}

}  // namespace heapsift::cli

// What the files of a running process say about its data: the names and types
// of its globals, and the classes that its vtables belong to.

#ifndef HEAPSIFT_CLI_HOLDERS_HOST_PROGRAM_H_
#define HEAPSIFT_CLI_HOLDERS_HOST_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/layout/loaded_modules.h"
#include "cli/layout/pages.h"
#include "cli/model/stacks.h"
#include "cli/symbols/data_symbols.h"
#include "cli/symbols/shapes.h"

namespace heapsift::cli {

struct ProgramFiles {
  // Null if they cannot be found.
  std::function<std::shared_ptr<ModuleFiles>(const LoadedModule&)> open =
      [](const LoadedModule&) { return nullptr; };
  // Whether DWARF may be read on, if that takes so many more bytes.
  std::function<bool(size_t)> allows_dwarf = [](size_t) { return false; };
};

// It lasts for all the scans of one process, and reads each file once.
class HostProgram {
 public:
  struct Variable {
    std::string name;
    Range range;
    ShapeId shape = kUntyped;
  };
  struct Class {
    std::string name;  // With its namespaces, and without template arguments.
    ShapeId shape = kUntyped;
    // From the vtable's pointer to the start of the object. It is positive for
    // an object that lies in a shared_ptr's control block.
    int64_t offset = 0;
    bool is_counted = false;
  };

  explicit HostProgram(ProgramFiles files) : files_(std::move(files)) {}

  // Call it first, and for each scan. `image` must last until the next call.
  void Update(const ProcessImage& image, const Snapshot& snapshot);

  std::span<const LoadedModule> modules() const { return modules_; }
  Runtime RuntimeOf(const LoadedModule& module) const;
  const DataSymbols& SymbolsOf(const LoadedModule& module);
  Shapes& shapes() { return shapes_; }
  size_t bytes() const { return bytes_; }

  // Where there is no symbol, the name is that of the module with an offset.
  Variable VariableAt(const LoadedModule& module, uint64_t address);
  // Null unless `word` points to the functions of a vtable, of a class that is
  // not the standard library's.
  const Class* ClassOf(uint64_t word);

  // These read the process now, but take from a module's file what is not in
  // memory. The first gives 0 if it fails.
  uint64_t WordAt(uint64_t address);
  // Up to a NUL, or `most` bytes.
  std::string TextAt(uint64_t address, size_t most);
  // Null if `address` is not in one.
  const LoadedModule* ModuleAt(uint64_t address) const;

 private:
  struct Known {
    std::shared_ptr<ModuleFiles> files;
    DataSymbols symbols;
    bool has_tried_dwarf = false;
    std::unique_ptr<DwarfIndex> index = {};
  };

  Known& KnownOf(const LoadedModule& module);
  const DwarfIndex* IndexOf(const LoadedModule& module);
  std::string NameByTypeInfo(uint64_t word);
  std::optional<Class> FindClass(const LoadedModule& module, uint64_t word);

  ProgramFiles files_;
  std::optional<HostWords> words_;
  std::vector<LoadedModule> modules_;
  ModuleIndex module_index_;
  std::map<std::pair<uint64_t, std::string>, Known> known_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<const Class>> classes_;
  Shapes shapes_;
  size_t bytes_ = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_HOST_PROGRAM_H_

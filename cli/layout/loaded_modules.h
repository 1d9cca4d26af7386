// The executable and the libraries of a running process, from the headers in
// its memory. The ledger knows only those that a stack has passed through.

#ifndef HEAPSIFT_CLI_LAYOUT_LOADED_MODULES_H_
#define HEAPSIFT_CLI_LAYOUT_LOADED_MODULES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/system/process_image.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// By the name of a file without its directory.
inline bool IsProfilersLibrary(std::string_view name) {
  return name.starts_with("libheapsift");
}
inline AllocatorKind AllocatorIn(std::string_view name) {
  if (name.starts_with("libjemalloc")) return AllocatorKind::kJemalloc;
  if (name.starts_with("libtcmalloc")) return AllocatorKind::kTcmalloc;
  if (name.starts_with("libmimalloc")) return AllocatorKind::kMimalloc;
  return name == "libc.so.6" || name.starts_with("libc-2.")
             ? AllocatorKind::kGlibc
             : AllocatorKind::kOther;
}
inline bool IsAllocatorsLibrary(std::string_view name) {
  const AllocatorKind kind = AllocatorIn(name);
  return kind != AllocatorKind::kGlibc && kind != AllocatorKind::kOther;
}

struct LoadedModule {
  std::string path;  // Untrusted.
  // Enough to find its files: its bias, its build and its first code.
  Snapshot::Module record;
  Range range;  // From its first segment to the end of its last.
  // That, without the gaps between segments. In a module that the kernel has
  // loaded, any mapping may lie there, even another module.
  std::vector<Range> parts;
  Range statics;  // What can be written.
};

// Finds the module that an address lies in, by the order of adding.
class ModuleIndex {
 public:
  void Add(const LoadedModule& module);
  std::optional<size_t> Find(uint64_t address) const;

 private:
  struct Part {
    Range range;
    size_t module;
  };

  std::vector<Part> parts_;  // By address.
  size_t modules_ = 0;
};

// By address.
std::vector<LoadedModule> FindLoadedModules(const ProcessImage& image,
                                            const Snapshot& snapshot);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_LOADED_MODULES_H_

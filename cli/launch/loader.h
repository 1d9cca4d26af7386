// Asks a program's own dynamic loader what it would load, as ldd does.

#ifndef HEAPSIFT_CLI_LAUNCH_LOADER_H_
#define HEAPSIFT_CLI_LAUNCH_LOADER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/launch/executable.h"
#include "cli/system/programs.h"

namespace heapsift::cli {

struct LoaderReport {
  struct Library {
    std::filesystem::path name;  // As it was asked for.
    std::filesystem::path path;
  };

  // The library whose file name begins with `prefix`, or null.
  const Library* Find(std::string_view prefix) const;
  // Null for another C library.
  const Library* Glibc() const;

  std::vector<Library> libraries;
  // The loader's words on missing files, versions and symbols.
  std::vector<std::string> errors;
};

// `program` if it has a loader that can run here, or else a file that stands
// for the system's programs.
std::optional<Executable> WithLoader(const Executable& program);

// What `WithLoader(program)` starts with, once `variables` are added to the
// environment. No constructor runs, nor does the program.
LoaderReport ListLibraries(const Executable& program,
                           const Variables& variables = {});

// The same for a program with a loader, and slower: it also looks up every
// symbol, even one that would be bound lazily.
LoaderReport ListAndBindLibraries(const Executable& program,
                                  Variables variables = {});

// Says why `program` cannot start with the variables `preload`, and what to do
// about it. Empty if it can, or if they are not the cause.
std::string FindPreloadConflict(const Executable& program,
                                const Variables& preload);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_LOADER_H_

// Finds heapsift's libraries and arranges for commands to preload them.

#ifndef HEAPSIFT_CLI_LAUNCH_PRELOAD_H_
#define HEAPSIFT_CLI_LAUNCH_PRELOAD_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "cli/system/programs.h"

namespace heapsift::cli {

// The absolute path of this program's file.
std::filesystem::path OwnPath();

// The absolute path of a library such as "libheapsift.so", found relative to
// this program, in an installation or in Bazel's output tree.
absl::StatusOr<std::string> FindLibrary(const std::string& file_name);

// The variables that preload `library`, then the soname `behind` unless it is
// empty, then what the current environment already preloads.
absl::StatusOr<Variables> PreloadVariables(const std::string& library,
                                           const std::string& behind);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_PRELOAD_H_

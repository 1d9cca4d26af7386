// Asks the dynamic loader what it would load, without running anything.

#ifndef HEAPSIFT_CLI_LAUNCH_LOADER_H_
#define HEAPSIFT_CLI_LAUNCH_LOADER_H_

#include <string>
#include <string_view>

namespace heapsift::cli {

// Whether the loader finds `soname`, and can load it.
bool IsInstalled(const std::string& soname);

// Whether `program` starts with a library whose file name begins with `prefix`,
// through its dependencies or the current LD_PRELOAD.
bool StartsWithLibrary(const std::string& program, std::string_view prefix);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_LOADER_H_

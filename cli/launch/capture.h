// Runs a helper program and collects what it prints.

#ifndef HEAPSIFT_CLI_LAUNCH_CAPTURE_H_
#define HEAPSIFT_CLI_LAUNCH_CAPTURE_H_

#include <string>
#include <vector>

#include "cli/launch/preload.h"

namespace heapsift::cli {

// Pointers into `words`, as exec takes them.
std::vector<char*> NullTerminated(std::vector<std::string>& words);

Variables CurrentEnvironment();

// Returns the program's stdout and stderr together, and a last line of ours if
// it could not start or was killed. `arguments` begins with a path.
std::string CaptureOutput(std::vector<std::string> arguments,
                          const Variables& environment);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_CAPTURE_H_

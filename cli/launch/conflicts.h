// Finds out whether preloading would keep a program from starting.

#ifndef HEAPSIFT_CLI_LAUNCH_CONFLICTS_H_
#define HEAPSIFT_CLI_LAUNCH_CONFLICTS_H_

#include <string>

#include "cli/launch/executable.h"
#include "cli/launch/preload.h"

namespace heapsift::cli {

// Says why `program` cannot start with the variables `preload`, and what to do
// about it. Empty if it can, or if they are not the cause.
std::string FindPreloadConflict(const Executable& program,
                                const Variables& preload);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_CONFLICTS_H_

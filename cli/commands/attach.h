// `heapsift attach`.

#ifndef HEAPSIFT_CLI_COMMANDS_ATTACH_H_
#define HEAPSIFT_CLI_COMMANDS_ATTACH_H_

#include <string>

#include "cli/launch/launch_options.h"

namespace heapsift::cli {

struct AttachOptions : LaunchOptions {
  std::string target;
};

// Returns 0 if the process is now profiled.
int Attach(const AttachOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_ATTACH_H_

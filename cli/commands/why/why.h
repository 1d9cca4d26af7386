// `heapsift why`: says where a process's memory is, and what to do about it.

#ifndef HEAPSIFT_CLI_COMMANDS_WHY_WHY_H_
#define HEAPSIFT_CLI_COMMANDS_WHY_WHY_H_

#include "cli/service/service.h"

namespace heapsift::cli {

struct WhyOptions : TargetOptions {
  bool json = false;
};

// Returns the exit status.
int Why(const WhyOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_WHY_WHY_H_

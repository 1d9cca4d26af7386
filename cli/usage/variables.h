// The library's variables, as users read of them. base/options.cc parses them,
// and has no descriptions because it is loaded into every profiled process.

#ifndef HEAPSIFT_CLI_USAGE_VARIABLES_H_
#define HEAPSIFT_CLI_USAGE_VARIABLES_H_

#include <span>

#include "cli/usage/flag.h"

namespace heapsift::cli::usage {

struct UserVariable {
  // What `run` and `check` take in its place. A switch sets the variable to 1.
  Flag flag;
  // `attach` does not take it, since it changes what the program does or
  // prints.
  bool needs_fresh_start = false;
};

// Not for users to set.
struct InternalVariable {
  const char* name;
  const char* description;
};

std::span<const UserVariable> UserVariables();
std::span<const InternalVariable> InternalVariables();

}  // namespace heapsift::cli::usage

#endif  // HEAPSIFT_CLI_USAGE_VARIABLES_H_

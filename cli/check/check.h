// `heapsift check`: says whether profiling will work here.

#ifndef HEAPSIFT_CLI_CHECK_CHECK_H_
#define HEAPSIFT_CLI_CHECK_CHECK_H_

#include "cli/launch/launch_options.h"

namespace heapsift::cli {

struct CheckOptions : LaunchOptions {
  bool json = false;
};

// Prints one line for each judgement, then the verdict. It neither runs the
// command nor creates the directories. Returns 0 if profiling will work.
int Check(const CheckOptions& launch);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_CHECK_CHECK_H_

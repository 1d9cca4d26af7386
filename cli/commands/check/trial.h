// Tries a library and a method for real: profiles a second copy of this
// program, which allocates under known stacks, and reads the result.

#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_TRIAL_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_TRIAL_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/method.h"
#include "cli/launch/preload.h"

namespace heapsift::cli {

// The hidden subcommand that the second copy runs, and all that it does.
inline constexpr char kTestStackCommand[] = "test-stack";
void AllocateUnderTestStacks();

struct TrialResult {
  // Whether the method was not replaced by another, and if it was, why.
  bool method_ran = false;
  std::string messages;
  // Whether all callers were found, in each kind of code.
  bool follows_frame_pointers = false;
  bool follows_tables = false;
};

// `preload` is added to the environment. Fails if no profile is written. Leaves
// nothing in `scratch`.
absl::StatusOr<TrialResult> RunTrial(const Variables& preload, Method method,
                                     const std::string& scratch);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_TRIAL_H_

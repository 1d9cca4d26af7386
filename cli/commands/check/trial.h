// Tries a library and a method for real: profiles the test program, which
// allocates under known stacks, and reads the result.

#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_TRIAL_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_TRIAL_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/method.h"
#include "cli/commands/check/test_program.h"
#include "cli/launch/preload.h"

namespace heapsift::cli {

struct TrialResult {
  // Whether the method was not replaced by another, and if it was, why.
  bool method_ran = false;
  std::string messages;
  // Whether all callers were found, in each kind of code.
  bool follows_frame_pointers = false;
  bool follows_tables = false;
};

// `preload` is added to the environment. Fails if no profile is written. Leaves
// no profile in `scratch`.
absl::StatusOr<TrialResult> RunTrial(const TestProgram& program,
                                     const Variables& preload, Method method,
                                     const std::string& scratch);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_TRIAL_H_

// Tries a library and a method for real. It profiles the embedded test program,
// which allocates under known stacks, with the loader and the C library of
// another program, and reads the result.

#ifndef HEAPSIFT_CLI_CHECK_TRIAL_H_
#define HEAPSIFT_CLI_CHECK_TRIAL_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/method.h"
#include "cli/launch/executable.h"
#include "cli/system/programs.h"

namespace heapsift::cli {

class TestProgram {
 public:
  // `host` must have a loader. Where the program cannot be run from memory, it
  // is written to the directory `scratch`, and left there.
  TestProgram(const Executable& host, const std::string& scratch);
  TestProgram(const TestProgram&) = delete;
  TestProgram& operator=(const TestProgram&) = delete;
  ~TestProgram();

  const Executable& executable() const { return executable_; }

  // Such as "glibc 2.17" or "musl". Fails if the program does not start.
  absl::StatusOr<std::string> LibcName() const;

  // Allocates under the test stacks, and returns what was printed.
  std::string Run(Variables environment) const;

 private:
  Variables WithHostLibc(Variables environment) const;

  int descriptor_;
  Executable executable_;
  std::string libc_directory_;  // Empty if the loader is the C library.
};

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

#endif  // HEAPSIFT_CLI_CHECK_TRIAL_H_

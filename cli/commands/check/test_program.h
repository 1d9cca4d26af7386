// Runs the embedded test program under the loader and the C library of another
// program.

#ifndef HEAPSIFT_CLI_COMMANDS_CHECK_TEST_PROGRAM_H_
#define HEAPSIFT_CLI_COMMANDS_CHECK_TEST_PROGRAM_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/launch/executable.h"
#include "cli/launch/preload.h"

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

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_CHECK_TEST_PROGRAM_H_

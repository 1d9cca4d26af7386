// Runs a program with a profiling library preloaded.

#ifndef TESTS_HARNESS_PROFILED_RUN_H_
#define TESTS_HARNESS_PROFILED_RUN_H_

#include <sys/types.h>

#include <string>

#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/profile.h"

namespace heapsift::test {

// The absolute path of libheapsift.so.
std::string ShimPath();

// `environment` with the setting that records every allocation.
Environment RecordEverything(Environment environment = {});

// Returns `command` set to run under the shim in `directory`, and to write its
// exit profiles there. A variable or a directory that it already has stays.
Command Profiled(Command command, const std::string& directory);

// The exit profile of process `pid`. Throws unless there is exactly one.
Profile ReadExitProfile(const std::string& directory, pid_t pid);

// Runs a command to its end as Profiled() sets it up, in a scratch directory.
class ProfiledRun {
 public:
  explicit ProfiledRun(const Command& command)
      : outcome_(RunCommand(Profiled(command, directory_.path()))) {}

  const Outcome& outcome() const { return outcome_; }
  const std::string& directory() const { return directory_.path(); }

  // The first process's exit profile. Throws unless that process succeeded.
  Profile ExitProfile() const;

 private:
  ScratchDirectory directory_;
  Outcome outcome_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_PROFILED_RUN_H_

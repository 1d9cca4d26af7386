// Runs other programs with a known environment and a time limit.

#ifndef TESTS_HARNESS_PROCESS_H_
#define TESTS_HARNESS_PROCESS_H_

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <ostream>
#include <string>
#include <vector>

namespace heapsift::test {

using Environment = std::map<std::string, std::string>;

// Long enough that only a hang reaches it, even on a loaded machine.
inline constexpr std::chrono::seconds kDefaultTimeLimit{60};

struct Command {
  // argv[0] is a path, or a name to find in the system's directories.
  std::vector<std::string> argv;
  // Nothing is inherited. PATH defaults to the system's directories, and in a
  // test HEAPSIFT_LEDGER_DIR to a directory that lasts as long as the test.
  Environment environment = {};
  // Empty for the test's own working directory.
  std::string directory = {};
  // Runs in the child just before exec, to change limits, user or descriptors.
  std::function<void()> before_exec = {};
  std::chrono::seconds time_limit = kDefaultTimeLimit;
};

struct Outcome {
  pid_t pid = 0;
  int exit_code = -1;  // -1 if a signal ended the process.
  int signal = 0;
  bool timed_out = false;
  std::string out;
  std::string err;

  bool ok() const { return exit_code == 0; }
};

// For use as in `ASSERT_TRUE(outcome.ok()) << outcome`.
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A process that runs in the background, in a process group of its own, with
// default signal handling. Destruction kills whatever is left of the group.
class Process {
 public:
  explicit Process(const Command& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  bool Running() const;
  void Signal(int signal) const;

  // What the process has written so far.
  std::string out() const;
  std::string err() const;

  // Waits for the end, and kills the process at the command's time limit.
  Outcome Wait() const;

 private:
  std::chrono::seconds time_limit_;
  int out_fd_;
  int err_fd_;
  pid_t pid_;
};

Outcome RunCommand(const Command& command);

// The standard output of a tool. Throws unless the tool succeeds.
std::string OutputOf(const Command& command);

// Polls `condition`; returns false if it does not hold within the limit.
bool WaitUntil(const std::function<bool()>& condition,
               std::chrono::seconds time_limit = kDefaultTimeLimit);

// The non-empty lines of `text`.
std::vector<std::string> Lines(const std::string& text);

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_PROCESS_H_

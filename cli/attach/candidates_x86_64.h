// Which of a process's threads may be stopped, as far as /proc shows. A stop
// can do harm by itself, so this comes first.

#ifndef HEAPSIFT_CLI_ATTACH_CANDIDATES_X86_64_H_
#define HEAPSIFT_CLI_ATTACH_CANDIDATES_X86_64_H_

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace heapsift::cli {

// A refusal if none may.
absl::Status CheckThreads(pid_t pid);
absl::Status UnreadFilter();

class Candidates {
 public:
  explicit Candidates(pid_t pid) : pid_(pid) {}

  // A few to try at once, those that a stop disturbs least first.
  std::vector<pid_t> Next();
  void NoteUnsafe(pid_t thread, const user_regs_struct& registers);

 private:
  struct Choice {
    std::vector<pid_t> threads;
    std::optional<pid_t> unwatched;  // A running one that would come next.
  };

  Choice Choose();

  const pid_t pid_;
  // The stack pointers at which waiting threads were not safe. Another stop
  // there would only restart their timeouts.
  std::map<pid_t, uint64_t> unsafe_waits_;
  // These have been seen to wait in a write, and so may be in one while they
  // seem to be running.
  std::set<pid_t> writers_;
  std::set<pid_t> watched_;  // For that.
  bool has_tried_ = false;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ATTACH_CANDIDATES_X86_64_H_

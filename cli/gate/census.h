// Keeps count of the programs that a run starts, so that each is either
// measured or known not to be.
//
// A process says when it is about to execute or spawn a program, and that
// program says so when it has loaded the library. One that is announced and
// never speaks has escaped.

#ifndef HEAPSIFT_CLI_GATE_CENSUS_H_
#define HEAPSIFT_CLI_GATE_CENSUS_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "profiler/format/gate_protocol.h"

namespace heapsift::cli {

class Census {
 public:
  struct Member {
    pid_t pid = 0;
    std::string name;  // A path or a file's name. Untrusted.
  };

  // For the command itself.
  void Expect(pid_t pid, const std::string& name) {
    lives_[pid] = {.next_program = name};
  }
  // `sender` is the pid as we see it.
  void Hear(pid_t sender, const GateMessage& message);

  // The name under which it started.
  std::string NameOf(pid_t pid) const;
  // Those that never loaded the library.
  std::vector<Member> Escaped() const;
  // Those that did, and have not said that they end.
  std::vector<Member> Unfinished() const;

 private:
  struct Life {
    std::string name = {};
    std::optional<std::string> next_program = {};
  };
  struct Spawns {
    int unheard = 0;  // Below 0 if the child spoke first, or was not announced.
    std::string name;
  };

  void EndSilently(pid_t pid);

  std::map<pid_t, Life> lives_;
  std::map<pid_t, Spawns> spawns_;  // By the pid in its own namespace.
  // Of pids that have been used again since.
  std::vector<Member> escaped_;
  std::vector<Member> unfinished_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_GATE_CENSUS_H_

// Listens to the processes of a gated run, and has each judged while it waits.

#ifndef HEAPSIFT_CLI_GATE_GATEKEEPER_H_
#define HEAPSIFT_CLI_GATE_GATEKEEPER_H_

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "base/file.h"
#include "cli/gate/census.h"
#include "cli/gate/judge.h"
#include "cli/launch/child_process.h"

namespace heapsift::cli {

// As LeakSanitizer's.
inline constexpr int kGateFailure = 23;
// As env and timeout use it: the wrapper failed, not the command.
inline constexpr int kSetupError = 125;

class Gatekeeper final : public Attendant {
 public:
  // The arguments are as for Judge. `command` is its first word.
  Gatekeeper(const Gate& gate, NameCache& names, std::string command);

  absl::Status Listen(uint64_t run_id);
  // The value for HEAPSIFT_RUN_GATE.
  uint64_t key() const { return key_; }

  void Begin(pid_t child) override { census_.Expect(child, command_); }
  int fd() const override { return listener_.fd(); }
  void Serve() override;

  // Once the command has ended, and before its ledgers are removed.
  GateResult Conclude(const ChildResult& child,
                      const std::string& ledger_directory) &&;

 private:
  void Hear(pid_t sender, const GateMessage& message);
  std::set<pid_t> Orphans() const;
  void AwaitStragglers();

  Judge judge_;
  Census census_;
  std::string command_;
  uint64_t key_;
  uint64_t run_id_ = 0;
  File listener_;
  std::set<pid_t> earlier_children_;  // Of the shell that executed us.
};

// Prints the result, and returns the status of the run.
int ConcludeGate(const GateResult& result, int command_status);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_GATE_GATEKEEPER_H_

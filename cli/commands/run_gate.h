// Holds the processes of a run to limits on what they leak and on their peak.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_GATE_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_GATE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/options.h"
#include "cli/analysis/gate.h"
#include "cli/commands/run_profiles.h"
#include "cli/launch/child_process.h"
#include "cli/launch/launch_options.h"
#include "cli/sources/profile_capture.h"
#include "cli/sources/suppressions.h"
#include "cli/symbols/symbolizer.h"

namespace heapsift::cli {

// As LeakSanitizer's.
inline constexpr int kGateFailure = 23;
// As env and timeout use it: the wrapper failed, not the command.
inline constexpr int kSetupError = 125;

// As typed.
struct GateOptions {
  std::optional<std::string> fail_on_leak;
  std::optional<std::string> fail_on_peak;
  std::optional<std::string> suppressions;
};

struct Gate {
  static absl::StatusOr<Gate> From(const GateOptions& options);

  bool is_set() const { return leak_limit || peak_limit; }

  // For each process, in bytes. To reach a limit is not to pass it.
  std::optional<uint64_t> leak_limit;
  std::optional<uint64_t> peak_limit;
  Suppressions suppressions;
};

// As ResolveOptions. A gate measures exactly, unless an interval is given.
absl::StatusOr<ResolvedOptions> ResolveFor(const Gate& gate,
                                           const LaunchOptions& options);

struct Coverage {
  const Options& options;
  const ChildResult& child;
  const std::vector<ProfileDigest>& profiles;
  Leftovers leftovers;
  bool kept_files = true;  // Its profiles could be written and read.
  bool had_obstacle = false;
};

// It also notes what went unmeasured. `names` must be for the analysis.
GateResult ApplyGate(const Gate& gate, const Coverage& run, NameCache& names);

// Prints the result, and returns the status of the run.
int ConcludeGate(const GateResult& result, int command_status);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_GATE_H_

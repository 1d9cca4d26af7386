// Holds the processes of a run to limits on what they leak and on their peak.

#ifndef HEAPSIFT_CLI_COMMANDS_RUN_GATE_H_
#define HEAPSIFT_CLI_COMMANDS_RUN_GATE_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/analysis/calls.h"
#include "cli/commands/run/run_profiles.h"
#include "cli/commands/run/suppressions.h"

namespace heapsift::cli {

// As LeakSanitizer's.
inline constexpr int kGateFailure = 23;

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

struct Violation {
  struct Site {
    double bytes = 0;
    double blocks = 0;
    std::vector<Call> calls;
  };

  bool is_peak = false;
  ProfileName process;
  double bytes = 0;
  uint64_t limit = 0;
  std::vector<Site> sites;  // The largest.
  size_t more_sites = 0;
};

struct GateResult {
  std::vector<Violation> violations;  // The largest first.
  std::vector<std::string> notes;     // Whole sentences.
  std::set<std::string> programs;     // Those that were judged.
  bool is_complete = true;            // Otherwise a note says what is missing.
};

// `finished` is as in Leftovers.
GateResult ApplyGate(const Gate& gate,
                     const std::vector<ProfileDigest>& profiles,
                     const std::set<std::string>& finished);

// Lines for stderr.
std::string FormatGateResult(const GateResult& result);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_RUN_GATE_H_

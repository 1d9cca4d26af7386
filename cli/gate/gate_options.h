// The limits that `heapsift run` holds its processes to.

#ifndef HEAPSIFT_CLI_GATE_GATE_OPTIONS_H_
#define HEAPSIFT_CLI_GATE_GATE_OPTIONS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/analysis/gate.h"
#include "cli/launch/launch_options.h"
#include "cli/sources/suppressions.h"

namespace heapsift::cli {

// As typed.
struct GateOptions {
  std::optional<std::string> fail_on_leak;
  std::optional<std::string> fail_on_in_use;
  std::optional<std::string> fail_on_peak;
  std::optional<std::string> suppressions;
};

struct Gate {
  static absl::StatusOr<Gate> From(const GateOptions& options);

  const std::optional<uint64_t>& limit(GateKind kind) const {
    return limits.at(static_cast<size_t>(kind));
  }
  bool is_set() const {
    return std::ranges::any_of(limits, &std::optional<uint64_t>::has_value);
  }

  // For each process, in bytes.
  std::array<std::optional<uint64_t>, kGateKinds> limits;
  Suppressions suppressions;
};

// As ResolveOptions. A gate measures exactly, unless an interval is given.
absl::StatusOr<ResolvedOptions> ResolveFor(const Gate& gate,
                                           const LaunchOptions& options);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_GATE_GATE_OPTIONS_H_

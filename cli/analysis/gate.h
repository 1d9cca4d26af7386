// Holds a process to a limit on what it lost, left in use, or had at its peak.

#ifndef HEAPSIFT_CLI_ANALYSIS_GATE_H_
#define HEAPSIFT_CLI_ANALYSIS_GATE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/model/capture.h"

namespace heapsift::cli {

enum class GateKind : uint8_t { kLeak, kInUse, kPeak };
inline constexpr size_t kGateKinds = 3;

struct Violation {
  // It outlives the capture, of which a build may have thousands.
  struct Caller {
    std::string function;
    std::string file;
    std::string module;
    uint32_t line = 0;
  };
  struct Culprit {
    double bytes = 0;
    double blocks = 0;
    bool is_indirect = false;  // Only other lost blocks point to them.
    std::vector<Caller> stack = {};
  };

  GateKind kind = GateKind::kLeak;
  std::string program;
  uint64_t pid = 0;
  double bytes = 0;
  uint64_t limit = 0;
  double indirect_bytes = 0;
  double peak_resident = 0;         // Of a peak; 0 if unknown.
  std::vector<Culprit> sites = {};  // The largest, and the direct ones first.
  size_t more_sites = 0;
};

struct GateRule {
  using Measure = std::function<Amount(const Site&)>;

  GateKind kind = GateKind::kLeak;
  uint64_t limit = 0;  // To reach it is not to pass it.
  // What counts of each site. The second may be null.
  Measure direct;
  Measure indirect = {};
};

// Empty if what counts is within the limit.
std::optional<Violation> ApplyRule(const Capture& capture,
                                   const GateRule& rule);

// What the gate makes of a whole run.
struct GateResult {
  std::vector<Violation> violations;  // The largest first.
  Facts notes;
  Facts gaps;                      // What was not measured, and why.
  std::set<std::string> programs;  // Those that were judged.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_GATE_H_

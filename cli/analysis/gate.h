// Holds a process's profile to a limit on what it leaked, or on its peak.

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
    std::vector<Caller> stack;
  };

  bool is_peak = false;
  std::string program;
  uint64_t pid = 0;
  double bytes = 0;
  uint64_t limit = 0;
  std::vector<Culprit> sites;  // The largest.
  size_t more_sites = 0;
};

struct GateRule {
  uint64_t limit = 0;    // To reach it is not to pass it.
  bool is_peak = false;  // Otherwise the profile is of the process's end.
  // Says for each stack whether a suppression matches it. It may be null.
  std::function<std::vector<bool>(const Stacks&)> suppresses = {};
};

// Empty if what counts is within the limit. What is suppressed does not count,
// nor what the runtime keeps until exit, nor what a forked child has inherited.
std::optional<Violation> ApplyRule(const Capture& capture,
                                   const GateRule& rule);

// What the gate makes of a whole run.
struct GateResult {
  std::vector<Violation> violations;  // The largest first.
  Facts notes;
  std::set<std::string> programs;  // Those that were judged.
  bool is_complete = true;         // Otherwise a note says what is missing.
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_GATE_H_

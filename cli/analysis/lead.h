// Chooses the call of a stack that a person would look at first.

#ifndef HEAPSIFT_CLI_ANALYSIS_LEAD_H_
#define HEAPSIFT_CLI_ANALYSIS_LEAD_H_

#include <cstddef>
#include <cstdint>

#include "cli/model/stacks.h"

namespace heapsift::cli {

// They tell apart the users of a wrapper that was not recognised.
inline constexpr size_t kCallersNamed = 3;
// A line's callers are named if one path of them has this much of its figure.
inline constexpr double kShareOfOnePath = 0.9;

struct Lead {
  const Call& call() const { return *path.front(); }

  size_t position = 0;  // In the stack.
  Calls path;  // That call, and the nearest callers that are worth naming.
  // What it called to get the memory; null if that tells nothing.
  const Call* via = nullptr;
  // The outermost wrapper that was passed over for it, if any.
  const Call* wrapper = nullptr;
};

enum class LeadRule : uint8_t {
  // The innermost call of the highest standing that is no wrapper.
  kUsual,
  // The wrapper that the usual one calls, if there is one.
  kWrapper,
  // As if the file at the root of the script were a launcher.
  kBelowScript,
};

// `calls` must not be empty.
Lead FindLead(const Calls& calls, LeadRule rule = LeadRule::kUsual);

// What can be said of all the stacks that share a leading line: the first one's
// lead, without its callers or its callee where those stand for too little.
class CommonLead {
 public:
  void Add(const Lead& lead, double amount);
  // Something must have been added.
  Lead Get() const;

 private:
  Lead first_;
  double total_ = 0;
  double along_path_ = 0;
  double along_via_ = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_LEAD_H_

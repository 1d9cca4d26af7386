#include "cli/analysis/library_allocator.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace heapsift::cli {

// An allocator maps from several calls deep in its library, where a function
// that maps for its caller does so at once. Besides, it either calls itself an
// allocator at several of those levels, or reserves far more than it has used.
const Call* LibraryAllocatorOf(const Explanation& explanation,
                               const Finding& finding) {
  constexpr int kLeastDepth = 3;
  constexpr int kLeastAllocatingCalls = 2;
  constexpr double kLeastReserve = 64 << 20;
  if (finding.part != kMappings) return nullptr;
  const Calls calls = explanation.CallsOf(finding);
  const Call* mapper = calls.front();
  if (mapper->runtime != Runtime::kNone ||
      !absl::StrContains(mapper->module, ".so"))
    return nullptr;
  int depth = 0;
  int allocating_calls = 0;
  for (const Call* call : calls) {
    if (call->module != mapper->module) break;
    if (call->is_inlined) continue;
    ++depth;
    if (call->is_named &&
        absl::StrContains(absl::AsciiStrToLower(call->brief), "alloc"))
      ++allocating_calls;
  }
  const bool reserves = finding.requested - finding.cost() >
                        std::max(kLeastReserve, finding.requested / 2);
  return depth >= kLeastDepth &&
                 (allocating_calls >= kLeastAllocatingCalls || reserves)
             ? mapper
             : nullptr;
}

}  // namespace heapsift::cli

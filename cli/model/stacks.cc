#include "cli/model/stacks.h"

#include <algorithm>

#include "absl/types/span.h"

namespace heapsift::cli {

int StandingOf(const Call& call) {
  if (!call.is_script()) return call.origin == Origin::kStandardLibrary ? 0 : 1;
  // Generated code serves its caller, as a library does.
  return 1 + static_cast<int>(std::max(call.origin, Origin::kGenerated));
}

size_t FirstOfHighestStanding(std::span<const Call* const> calls) {
  return std::ranges::max_element(
             calls, {}, [](const Call* call) { return StandingOf(*call); }) -
         calls.begin();
}

Calls Stacks::CallsOf(uint32_t stack) const {
  const absl::Span<const Frame> frames = records.Frames(records.stacks[stack]);
  if (frames.empty()) return {&marks.at(static_cast<size_t>(EndOf(stack)))};
  Calls expanded;
  expanded.reserve(frames.size());
  for (const Frame frame : frames) {
    for (const Call& call : calls.at(names->PositionOf(frame)))
      expanded.push_back(&call);
  }
  return expanded;
}

}  // namespace heapsift::cli

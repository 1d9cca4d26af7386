#include "cli/analysis/missing_frames.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>

#include "absl/strings/match.h"
#include "base/method.h"
#include "cli/analysis/runtimes.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

using enum FactId;

// What the stacks of the larger sites have in them.
struct Signs {
  const Finding* cut = nullptr;
  const Finding* short_of_own_code = nullptr;
  const Process* java = nullptr;
  bool unnamed_generated_code = false;
  bool node = false;
  bool node_interpreter = false;
};

Signs LookForSigns(const Explanation& explanation) {
  Signs signs;
  const double least = kNotableShare * explanation.RequestedIn(kMallocInUse);
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMalloc || finding.requested <= least)
      continue;
    const StackEnd end = explanation.capture.stacks.EndOf(finding.stack);
    if (signs.cut == nullptr &&
        RootFrameName(end) == RootFrameName(StackEnd::kNoTable))
      signs.cut = &finding;
    if (const Call& lead = finding.lead.call();
        signs.short_of_own_code == nullptr && end == StackEnd::kTruncated &&
        lead.origin != Origin::kProgram)
      signs.short_of_own_code = &finding;
    for (const Call* call : explanation.CallsOf(finding)) {
      signs.unnamed_generated_code |=
          call->language == Language::kUnknownJit &&
          (!call->is_named || absl::StartsWith(call->function, "["));
      if (call->runtime == Runtime::kJvm || call->module == "libjava.so" ||
          call->module == "libzip.so")
        signs.java = finding.rows.front().process;
      signs.node |= call->runtime == Runtime::kNode;
      signs.node_interpreter |=
          call->function == "Builtins_InterpreterEntryTrampoline";
    }
  }
  return signs;
}

// Only where the last frame is to blame. A stack that a coroutine library has
// moved also ends early, but at a frame that makes no sense.
std::optional<Fact> CauseOfCut(const Explanation& explanation,
                               const Finding& cut) {
  Calls calls = explanation.CallsOf(cut);
  std::erase_if(calls, [](const Call* call) {
    return call->language == Language::kNone;
  });
  const bool follows_pointers =
      cut.rows.front().process->header.settings.method ==
      static_cast<uint64_t>(Method::kFp);
  // What is no frame pointer leads anywhere.
  while (follows_pointers && !calls.empty() && calls.back()->module.empty())
    calls.pop_back();
  const StackEnd end = explanation.capture.stacks.EndOf(cut.stack);
  if (calls.empty() || calls.back()->module.empty() ||
      !(follows_pointers || end == StackEnd::kNoTable ||
        end == StackEnd::kBadTable))
    return std::nullopt;
  return Fact{follows_pointers ? kNoFramePointer : kNoUnwindTable,
              {{"last", calls.back()}}};
}

}  // namespace

std::optional<Fact> GapInStacks(const Explanation& explanation) {
  const Signs signs = LookForSigns(explanation);
  if (signs.java != nullptr && signs.unnamed_generated_code)
    return Fact{kJavaNeedsNames}.AddIf(signs.java->live, "pid",
                                       static_cast<double>(signs.java->pid));
  if (signs.java != nullptr && signs.cut != nullptr)
    return Fact{kJavaNeedsFramePointers};
  if (signs.node && (signs.unnamed_generated_code || signs.node_interpreter)) {
    // Even with both flags, node's own start-up code has no names.
    if (std::ranges::none_of(
            explanation.capture.stacks.calls, [](const auto& calls) {
              return calls.front().language == Language::kJavaScript;
            }))
      return Fact{kNodeNeedsNames};
    if (signs.node_interpreter) return Fact{kNodeNeedsInterpretedFrames};
  }
  if (signs.cut != nullptr) return CauseOfCut(explanation, *signs.cut);
  if (signs.short_of_own_code == nullptr) return std::nullopt;
  return Fact{kStackTooDeep, {{"site", &signs.short_of_own_code->lead.call()}}};
}

std::optional<FactId> UnreadScriptOf(const Explanation& explanation,
                                     const Finding& finding) {
  if (finding.lead.call().is_script() || finding.requested == 0)
    return std::nullopt;
  const Calls calls = explanation.CallsOf(finding);
  for (size_t i = finding.lead.position + 1; i-- > 0;) {
    const Call& call = *calls[i];
    if (call.runtime == Runtime::kJvm &&
        absl::StartsWith(call.function, "Unsafe_"))
      return kJavaDirectBuffers;
    if (const KnownRuntime* known = FindRuntime(call.runtime);
        known != nullptr && known->on_scripts)
      return known->on_scripts;
  }
  return std::nullopt;
}

void NoteUnreadScripts(const Explanation& explanation, Facts& facts) {
  const double least = kNotableShare * (explanation.RequestedIn(kMallocInUse) +
                                        explanation.RequestedIn(kMappings));
  std::map<FactId, double> bytes;
  for (const Finding& finding : explanation.findings) {
    if (const std::optional<FactId> id = UnreadScriptOf(explanation, finding))
      bytes[*id] += finding.requested;
  }
  for (const auto& [id, sum] : bytes) {
    if (sum > least) facts.push_back({id});
  }
}

}  // namespace heapsift::cli

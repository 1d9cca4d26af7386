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
  bool cut = false;
  const Finding* short_of_own_code = nullptr;
  const Process* java = nullptr;
  bool unnamed_generated_code = false;
  bool node = false;
  bool node_interpreter = false;
};

bool IsCut(StackEnd end) {
  return RootFrameName(end) == RootFrameName(StackEnd::kNoTable);
}

Signs LookForSigns(const Explanation& explanation) {
  Signs signs;
  const double least = kNotableShare * explanation.RequestedIn(kMallocInUse);
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMalloc || finding.requested <= least)
      continue;
    const StackEnd end = explanation.capture.stacks.EndOf(finding.stack);
    signs.cut |= IsCut(end);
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

bool FollowsPointers(const Row& row) {
  return row.process->header.settings.method ==
         static_cast<uint64_t>(Method::kFp);
}

// The last frame of a row's stack, if that is what cuts it. Else null.
const Call* BlameForCut(const Stacks& stacks, const Row& row) {
  const StackEnd end = stacks.EndOf(row.site->stack);
  if (!row.is_malloc() || !IsCut(end) ||
      !(FollowsPointers(row) || end == StackEnd::kNoTable ||
        end == StackEnd::kBadTable))
    return nullptr;
  Calls calls = stacks.CallsOf(row.site->stack);
  std::erase_if(calls, [](const Call* call) {
    return call->language == Language::kNone;
  });
  // What is no frame pointer leads anywhere.
  while (FollowsPointers(row) && !calls.empty() && calls.back()->module.empty())
    calls.pop_back();
  return calls.empty() || calls.back()->module.empty() ? nullptr : calls.back();
}

// Names the module that cuts the stacks of the most memory, if that is notable.
// One stack proves nothing: those that a coroutine library has moved end at a
// stale word, which now and then points between two functions.
std::optional<Fact> CauseOfCut(const Explanation& explanation) {
  struct Cuts {
    double bytes = 0;
    const Row* largest = nullptr;
  };
  const Stacks& stacks = explanation.capture.stacks;
  std::map<absl::string_view, Cuts> by_module;
  Cuts most = {kNotableShare * explanation.RequestedIn(kMallocInUse)};
  for (const Row& row : explanation.rows) {
    const Call* last = BlameForCut(stacks, row);
    if (last == nullptr) continue;
    Cuts& cuts = by_module[last->module];
    cuts.bytes += static_cast<double>(row.held.bytes);
    if (cuts.largest == nullptr || row.held.bytes > cuts.largest->held.bytes)
      cuts.largest = &row;
    if (cuts.bytes > most.bytes) most = cuts;
  }
  if (most.largest == nullptr) return std::nullopt;
  return Fact{FollowsPointers(*most.largest) ? kNoFramePointer : kNoUnwindTable,
              {{"last", BlameForCut(stacks, *most.largest)}}};
}

}  // namespace

std::optional<Fact> GapInStacks(const Explanation& explanation) {
  const Signs signs = LookForSigns(explanation);
  if (signs.java != nullptr && signs.unnamed_generated_code)
    return Fact{kJavaNeedsNames}.AddIf(signs.java->live, "pid",
                                       static_cast<double>(signs.java->pid));
  if (signs.java != nullptr && signs.cut) return Fact{kJavaNeedsFramePointers};
  if (signs.node && (signs.unnamed_generated_code || signs.node_interpreter)) {
    // Even with both flags, node's own start-up code has no names.
    if (std::ranges::none_of(
            explanation.capture.stacks.calls, [](const auto& calls) {
              return calls.front().language == Language::kJavaScript;
            }))
      return Fact{kNodeNeedsNames};
    if (signs.node_interpreter) return Fact{kNodeNeedsInterpretedFrames};
  }
  if (signs.cut) return CauseOfCut(explanation);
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

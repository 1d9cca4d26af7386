#include "cli/analysis/gaps.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/method.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

using absl::StrCat;

// What the stacks of the larger sites have in them.
struct Signs {
  const Finding* cut = nullptr;
  const Finding* short_of_own_code = nullptr;
  bool unnamed_generated_code = false;
  bool java = false;
  bool node = false;
  bool node_interpreter = false;
};

Signs LookForSigns(const Explanation& explanation) {
  Signs signs;
  const double least = explanation.RequestedIn(kMallocInUse) / 20;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMalloc || finding.requested <= least)
      continue;
    if (finding.is_cut && signs.cut == nullptr) signs.cut = &finding;
    if (const Standing lead = finding.lead().standing;
        finding.is_truncated && signs.short_of_own_code == nullptr &&
        lead != Standing::kNative && lead != Standing::kOwnScript)
      signs.short_of_own_code = &finding;
    for (const Call* call : finding.calls) {
      signs.unnamed_generated_code |=
          call->is_generated &&
          (!call->is_named || call->function.starts_with('['));
      signs.java |= call->module == "libjvm.so" ||
                    call->module == "libjava.so" || call->module == "libzip.so";
      signs.node |= call->function.starts_with("v8::") ||
                    call->function.starts_with("node::");
      signs.node_interpreter |=
          call->function == "Builtins_InterpreterEntryTrampoline";
    }
  }
  return signs;
}

std::string StateStackGap(const Reading& reading, const Signs& signs) {
  if (signs.java && signs.unnamed_generated_code) {
    return StrCat(
        "For Java's callers, it must have been started with "
        "-XX:+PreserveFramePointer. Then run "
        "`jcmd ",
        reading.live ? StrCat(reading.pid) : "PID",
        " Compiler.perfmap` while it lives.");
  }
  if (signs.java && signs.cut != nullptr)
    return "For the rest of Java's callers, start it with "
           "-XX:+PreserveFramePointer.";
  if (signs.node && (signs.unnamed_generated_code || signs.node_interpreter)) {
    const bool has_names = std::ranges::any_of(
        reading.names->frames().first(reading.names->FramesOf(kNoModule).end),
        [&](Frame frame) {
          const auto lines =
              reading.names->Lines(reading.names->PositionOf(frame));
          return !lines.empty() && lines[0].file != 0;
        });
    // Even with both flags, node's own start-up code has no names.
    if (!has_names || signs.node_interpreter) {
      return StrCat("For JavaScript's callers, start node with ",
                    has_names ? "" : "--perf-basic-prof ",
                    "--interpreted-frames-native-stack.");
    }
  }
  if (signs.cut == nullptr && signs.short_of_own_code != nullptr) {
    return StrCat("The stack of ", signs.short_of_own_code->lead().WithLine(),
                  " is cut before it reaches your own code. A larger "
                  "HEAPSIFT_MAX_DEPTH keeps more of it.");
  }
  if (signs.cut == nullptr) return "";
  const auto last =
      std::find_if(signs.cut->calls.rbegin(), signs.cut->calls.rend(),
                   [](const Call* call) { return !call->module.empty(); });
  if (last == signs.cut->calls.rend()) return "";
  if (reading.snapshot.header.settings.method ==
      static_cast<uint64_t>(Method::kFp)) {
    return StrCat("Stacks stop at ", (*last)->function, " in ", (*last)->module,
                  ", which keeps no frame pointer. Use the default method of "
                  "unwinding in place of fp.");
  }
  return StrCat("Stacks stop at ", (*last)->function, " in ", (*last)->module,
                ", which has no usable unwind table. Build it with "
                "-fasynchronous-unwind-tables or -fno-omit-frame-pointer.");
}

const char* StateBypass(Bypass bypass) {
  switch (bypass) {
    case Bypass::kExecutable:
      return "No block is seen, since its executable has an allocator of its "
             "own.";
    case Bypass::kEarlierLibrary:
      return "No block is seen, since a library with a malloc of its own comes "
             "before heapsift's.";
    case Bypass::kValgrind:
      return "No block is seen, since valgrind has replaced malloc.";
    case Bypass::kNone:
      break;
  }
  return "";
}

}  // namespace

std::vector<std::string> StateGaps(const Explanation& explanation) {
  const LedgerHeader& header = explanation.reading.snapshot.header;
  std::vector<std::string> gaps = {
      StateBypass(header.bypass()),
      StateStackGap(explanation.reading, LookForSigns(explanation))};
  if (const std::string_view trouble = PythonTrouble(header.python());
      !trouble.empty())
    gaps.push_back(StrCat("It runs Python, but ", std::string(trouble), "."));
  if (header.runtimes.missed_names != 0)
    gaps.emplace_back(
        "HEAPSIFT_MAX_MEMORY left no room for the names of some Python "
        "frames.");
  if (header.runtimes.missed_labels != 0)
    gaps.emplace_back(
        "It has had too many labels, so the later ones count as [overflow].");
  if (header.notices.unhooked_functions != 0)
    gaps.emplace_back(
        "Its allocator's own functions could not be hooked, so blocks that "
        "pass through those are missed or shown as leaks.");
  if (header.runtimes.uses_dlmopen != 0)
    gaps.emplace_back(
        "It calls dlmopen, whose namespaces have a malloc of their own that "
        "heapsift cannot see.");
  std::erase(gaps, "");
  return gaps;
}

}  // namespace heapsift::cli

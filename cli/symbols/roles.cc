#include "cli/symbols/roles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "cli/symbols/origins.h"

namespace heapsift::cli {
namespace {

// Samples show only some of a function's callers, and its code shows them all.
constexpr size_t kManyCallersSeen = 4;
constexpr size_t kManyCallersInCode = 16;
constexpr size_t kSeveralCallers = 3;
// As many frames as a wrapper of wrappers may have.
constexpr size_t kWrapperDepth = 6;

// Whether it runs the top level of its file.
bool IsFileBody(const Call& call) {
  return call.function == "<module>" || call.function == "<main>" ||
         call.function == "<top (required)>";
}

struct ScriptEvidence {
  std::set<absl::string_view> serving;  // Packages.
  std::set<const Call*> launchers;
  // Files with no path that are run as programs: -c, standard input or a cell.
  std::set<absl::string_view> typed_in;
};

// Where pip, RubyGems, Bundler and Debian put the script that starts a program.
bool IsConsoleScript(const Call& call) {
  const absl::string_view directory = call.file.substr(0, call.file.rfind('/'));
  if (!IsFileBody(call) || absl::EndsWith(call.file, ".py") ||
      absl::EndsWith(call.file, ".rb"))
    return false;
  // Ruby keeps a path as it was typed.
  return absl::EndsWith(directory, "/bin") ||
         absl::EndsWith(directory, "/sbin") ||
         (directory == "bin" && call.language == Language::kRuby);
}

// `scripts` are the interpreted calls of a stack, from its root.
void ReadScripts(const Calls& scripts, ScriptEvidence& evidence) {
  const Call& root = *scripts.front();
  if (IsFileBody(root) && scripts.size() > 1 &&
      scripts[1]->function == "main" &&
      scripts[1]->origin == Origin::kApplication)
    evidence.launchers.insert(&root);

  const Call* importer = nullptr;
  bool is_by_name = false;
  for (const Call* call : scripts) {
    if (call->origin == Origin::kStandardLibrary) {
      // An import statement runs only importlib's frozen part.
      is_by_name |= absl::EndsWith(call->file, "importlib/__init__.py");
      continue;
    }
    if (IsFileBody(*call) && importer != nullptr &&
        importer->origin == Origin::kApplication) {
      const absl::string_view outer = PackageOf(importer->file);
      const absl::string_view inner = PackageOf(call->file);
      if (outer != inner) evidence.serving.insert(is_by_name ? outer : inner);
    }
    // <string> is also what exec calls any code that it is given.
    if (call->language == Language::kPython && IsFileBody(*call) &&
        call->origin == Origin::kGenerated &&
        (call == &root || (!call->file.empty() && call->file != "<string>")))
      evidence.typed_in.insert(call->file);
    importer = call;
    is_by_name = false;
  }
}

template <typename Visit>
void ForEachCall(Stacks& stacks, Visit visit) {
  for (std::vector<Call>& calls : stacks.calls)
    std::ranges::for_each(calls, visit);
}

void PlaceScripts(Stacks& stacks) {
  bool has_scripts = false;
  ForEachCall(stacks,
              [&](Call& call) { has_scripts |= call.is_interpreted(); });
  ScriptEvidence evidence;
  for (uint32_t i = 0; has_scripts && i < stacks.records.stacks.size(); ++i) {
    Calls scripts = stacks.CallsOf(i);
    std::erase_if(scripts,
                  [](const Call* call) { return !call->is_interpreted(); });
    std::ranges::reverse(scripts);
    if (!scripts.empty()) ReadScripts(scripts, evidence);
  }
  ForEachCall(stacks, [&](Call& call) {
    if (!call.is_interpreted()) return;
    if (call.origin == Origin::kGenerated &&
        evidence.typed_in.contains(call.file))
      call.origin = Origin::kProgram;
    if (call.origin == Origin::kApplication &&
        evidence.serving.contains(PackageOf(call.file)))
      call.origin = Origin::kDependency;
    if (call.origin == Origin::kProgram &&
        (evidence.launchers.contains(&call) || IsConsoleScript(call)))
      call.origin = Origin::kLauncher;
  });
}

struct FunctionUse {
  bool has_many_callers() const {
    return callers.size() >= kManyCallersSeen ||
           callers_in_code >= kManyCallersInCode;
  }

  std::set<uint32_t> callers;  // No more than make it many.
  size_t callers_in_code = 0;
  // A bit for each power of two among the blocks that it asked of the allocator
  // itself. A container's sizes vary whoever calls its owner.
  uint64_t sizes = 0;
};

// As xmalloc and zrealloc_usable are. That is all that a stripped program says
// of a function's type.
bool IsNamedAfterLibc(absl::string_view function) {
  return std::ranges::any_of(
      std::array{"malloc", "calloc", "realloc", "strdup"},
      [&](const char* original) {
        return absl::StrContains(absl::ClippedSubstr(function, 1), original);
      });
}

bool IsWrapper(const Call& call, const std::vector<FunctionUse>& uses) {
  const FunctionUse& use = uses[call.function_id];
  if (use.has_many_callers()) return true;
  // A script's names and sizes say nothing of who chose the size.
  if (call.is_script()) return false;
  const size_t callers = std::max(use.callers.size(), use.callers_in_code);
  if (IsNamedAfterLibc(call.brief) &&
      (use.callers_in_code != 1 || callers > 1 || call.has_type_of_malloc))
    return true;
  const bool sizes_vary = std::popcount(use.sizes) > 1;
  if (callers >= kSeveralCallers) return sizes_vary || call.has_type_of_malloc;
  return sizes_vary && std::ranges::any_of(use.callers, [&](uint32_t caller) {
           return uses[caller].has_many_callers();
         });
}

uint64_t SizeBitOf(const Site& site) {
  const Amount& all = site.allocated.objects != 0 ? site.allocated : site.live;
  return all.objects > 0 && all.bytes > 0
             ? std::bit_floor(static_cast<uint64_t>(all.bytes / all.objects))
             : 0;
}

void NoteUses(const Calls& calls, uint64_t size_bit,
              std::vector<FunctionUse>& uses) {
  const Call* callee = calls[FirstOfHighestStanding(calls)];
  const int standing = StandingOf(*callee);
  if (callee == calls.front()) uses[callee->function_id].sizes |= size_bit;
  size_t depth = 0;
  for (const Call* call : calls) {
    if (StandingOf(*call) != standing ||
        call->function_id == callee->function_id)
      continue;
    if (!call->CanLeadForWrapper() || ++depth > kWrapperDepth) return;
    FunctionUse& use = uses[callee->function_id];
    if (!use.has_many_callers()) use.callers.insert(call->function_id);
    callee = call;
  }
}

void FindWrappers(Capture& capture) {
  std::vector<FunctionUse> uses;
  ForEachCall(capture.stacks, [&](const Call& call) {
    uses.resize(std::max<size_t>(uses.size(), call.function_id + 1));
    FunctionUse& use = uses[call.function_id];
    use.callers_in_code =
        std::max<size_t>(use.callers_in_code, call.callers_in_code);
  });
  uses.resize(uses.size() + capture.stacks.marks.size());
  std::vector<std::optional<uint64_t>> sizes(
      capture.stacks.records.stacks.size());
  for (const Process& process : capture.processes) {
    for (const Site& site : process.sites)
      sizes[site.stack] = sizes[site.stack].value_or(0) | SizeBitOf(site);
  }
  for (uint32_t stack = 0; stack < sizes.size(); ++stack) {
    if (sizes[stack])
      NoteUses(capture.stacks.CallsOf(stack), *sizes[stack], uses);
  }
  ForEachCall(capture.stacks,
              [&](Call& call) { call.is_wrapper = IsWrapper(call, uses); });
}

}  // namespace

void AssignRoles(Capture& capture) {
  PlaceScripts(capture.stacks);
  FindWrappers(capture);
}

}  // namespace heapsift::cli

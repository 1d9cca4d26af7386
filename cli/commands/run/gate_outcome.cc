#include "cli/commands/run/gate_outcome.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Null if a gate can work with these options.
const char* Objection(const Gate& gate, const Options& options) {
  constexpr uint64_t kLeastDepth = 8;
  if (options.exit_profiles.value_or(ExitProfiles::kAll) != ExitProfiles::kAll)
    return "the exit profile of every process (--exit-profiles all)";
  if (options.sample_bytes == 0U) return "samples (--sample-bytes above 0)";
  if (gate.leak_limit &&
      (options.method == Method::kNone || options.max_depth < kLeastDepth)) {
    return "stacks of at least 8 frames (--method, --max-depth), to know what "
           "libc keeps";
  }
  return nullptr;
}

// Empty if the command itself was measured.
std::string WhyUnmeasured(const Coverage& run) {
  if (run.child.start_error != 0) return "The command did not start.";
  if (!run.kept_files) return "Its profiles could not be written or read.";
  const auto own =
      std::ranges::count_if(run.profiles, [&](const ProfileDigest& profile) {
        return profile.is_final() &&
               profile.name.pid == std::to_string(run.child.pid);
      });
  const bool any_exited =
      std::ranges::any_of(run.profiles, [](const ProfileDigest& profile) {
        return profile.name.reason == "exit";
      });
  if (!any_exited && run.leftovers.execs_of_command != 0 &&
      std::cmp_less_equal(own, run.leftovers.execs_of_command)) {
    return "The program that the command executed last left no profile. It is "
           "static, lost LD_PRELOAD, or allocated nothing.";
  }
  // A static command, such as a test driver in Go, can still have children.
  if (!run.profiles.empty()) return "";
  if (run.had_obstacle) return "heapsift cannot see into the command.";
  if (run.options.ledger_off)
    return "With ledgers off, a program that leaves by _exit is not seen.";
  return run.leftovers.running != 0 ? "No process has ended with a profile."
                                    : "";
}

}  // namespace

absl::StatusOr<ResolvedOptions> ResolveFor(const Gate& gate,
                                           const LaunchOptions& options) {
  absl::StatusOr<ResolvedOptions> resolved =
      ResolveOptions(options, BadVariables::kIgnore);
  if (!resolved.ok() || !gate.is_set()) return resolved;
  Options& library = resolved->library;
  if (const char* needed = Objection(gate, library)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a limit on leaks or on the peak needs ", needed,
                     "; a flag or a HEAPSIFT_ variable says otherwise"));
  }
  if (!library.sample_bytes) {
    library.sample_bytes = 1;
    resolved->flag_variables["HEAPSIFT_SAMPLE_BYTES"] = "1";
  }
  return resolved;
}

int ConcludeGate(const Coverage& coverage, GateResult& result) {
  if (const std::string cause = WhyUnmeasured(coverage); !cause.empty()) {
    result.is_complete = false;
    result.notes.push_back(cause);
  }
  if (coverage.leftovers.running != 0)
    result.notes.push_back(absl::StrCat(
        "Not judged, since they still run: ", coverage.leftovers.running,
        " of its processes."));
  if (const uint64_t interval = StartingInterval(coverage.options);
      interval > 1) {
    result.notes.push_back("The figures are estimates, from one sample per " +
                           FormatBytes(static_cast<double>(interval)) + ".");
  }
  absl::FPrintF(stderr, "%s", FormatGateResult(result));
  if (coverage.child.status != 0) return coverage.child.status;
  if (!result.violations.empty()) return kGateFailure;
  if (!result.is_complete) {
    PrintMessage("FAILED: the gate could not measure the command");
    return kSetupError;
  }
  constexpr size_t kMostNamed = 8;
  PrintMessage("the gate passed" +
               (result.programs.empty() || result.programs.size() > kMostNamed
                    ? ""
                    : " for " + absl::StrJoin(result.programs, ", ")));
  return 0;
}

}  // namespace heapsift::cli

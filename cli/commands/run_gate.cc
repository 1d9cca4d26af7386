#include "cli/commands/run_gate.h"

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <iterator>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/method.h"
#include "base/parse.h"
#include "cli/analysis/notes.h"
#include "cli/model/capture.h"
#include "cli/render/run.h"
#include "cli/symbols/calls.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostNamedPrograms = 8;

absl::Status ParseLimit(const char* flag,
                        const std::optional<std::string>& text,
                        std::optional<uint64_t>& limit) {
  if (text) limit = ParseSize(*text);
  return !text || limit
             ? absl::OkStatus()
             : BadValue(flag, *text, "a size such as 0, 64K or 200M");
}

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
std::optional<FactId> WhyUnmeasured(const Coverage& run) {
  if (run.child.start_error != 0) return FactId::kGateNotStarted;
  if (!run.kept_files) return FactId::kGateFilesLost;
  const auto own =
      std::ranges::count_if(run.profiles, [&](const ProfileDigest& profile) {
        return profile.is_final() &&
               std::cmp_equal(profile.name.pid, run.child.pid);
      });
  const bool any_exited =
      std::ranges::any_of(run.profiles, [](const ProfileDigest& profile) {
        return profile.name.reason == "exit";
      });
  if (!any_exited && run.leftovers.execs_of_command != 0 &&
      std::cmp_less_equal(own, run.leftovers.execs_of_command)) {
    return FactId::kGateLastProgramUnseen;
  }
  // A static command, such as a test driver in Go, can still have children.
  if (!run.profiles.empty()) return std::nullopt;
  if (run.had_obstacle) return FactId::kGateCannotSee;
  if (run.options.ledger_off) return FactId::kGateLedgersOff;
  return run.leftovers.running != 0 ? std::optional(FactId::kGateNothingEnded)
                                    : std::nullopt;
}

class Judge {
 public:
  Judge(const Gate& gate, NameCache& names, GateResult& result)
      : gate_(gate), names_(names), result_(result) {}

  void Hold(const ProfileDigest& profile, uint64_t limit);
  void HoldToLeakLimit(const Coverage& run);

 private:
  const Gate& gate_;
  NameCache& names_;
  GateResult& result_;
};

void Judge::Hold(const ProfileDigest& profile, uint64_t limit) {
  result_.programs.insert(PlainText(profile.name.program));
  if (profile.in_use <= static_cast<double>(limit)) return;
  GateRule rule = {.limit = limit, .is_peak = !profile.is_final()};
  if (!gate_.suppressions.empty())
    rule.suppresses =
        std::bind_front(&Suppressions::Match, &gate_.suppressions);

  // Lines are slow to find, and matter only if the process may fail.
  absl::StatusOr<Capture> capture = CaptureProfile(profile.path, nullptr);
  if (capture.ok()) DescribeCalls(*capture);
  if (capture.ok() && ApplyRule(*capture, rule))
    capture = CaptureProfile(profile.path, &names_);
  if (!capture.ok()) {
    result_.notes.push_back(
        {FactId::kGateUnreadProfile,
         {{"error", std::string(capture.status().message())}}});
    result_.is_complete = false;
    return;
  }
  std::ranges::move(LossesOf(*capture), std::back_inserter(result_.notes));
  if (std::optional<Violation> violation = ApplyRule(*capture, rule)) {
    result_.violations.push_back(*std::move(violation));
  } else if (rule.is_peak) {
    result_.notes.push_back({FactId::kGatePeakSuppressed});
  }
}

// A process that was cut short had no chance to free. So it counts only if
// there is no other.
void Judge::HoldToLeakLimit(const Coverage& run) {
  const auto has_finished = [&](const ProfileDigest& profile) {
    return profile.name.reason == "exit" ||
           run.leftovers.finished.contains(std::string(BaseName(profile.path)));
  };
  const bool any_finished = std::ranges::any_of(run.profiles, has_finished);
  double passed_over = 0;
  std::set<std::string> programs;
  for (const ProfileDigest& profile : run.profiles) {
    if (!profile.is_final()) continue;
    if (has_finished(profile) || !any_finished) {
      Hold(profile, *gate_.leak_limit);
      continue;
    }
    ++passed_over;
    if (programs.size() < kMostNamedPrograms)
      programs.insert(profile.name.program);
  }
  if (passed_over == 0) return;
  result_.notes.push_back(
      {FactId::kGateSkippedCutShort,
       {{"count", passed_over}, {"programs", absl::StrJoin(programs, ", ")}}});
}

}  // namespace

absl::StatusOr<Gate> Gate::From(const GateOptions& options) {
  Gate gate;
  absl::Status status =
      ParseLimit("--fail-on-leak", options.fail_on_leak, gate.leak_limit);
  status.Update(
      ParseLimit("--fail-on-peak", options.fail_on_peak, gate.peak_limit));
  if (!status.ok()) return status;
  if (!options.suppressions) return gate;
  if (!gate.is_set()) {
    return absl::InvalidArgumentError(
        "--suppressions needs --fail-on-leak or --fail-on-peak");
  }
  absl::StatusOr<Suppressions> suppressions =
      Suppressions::Read(*options.suppressions);
  if (!suppressions.ok()) return suppressions.status();
  gate.suppressions = *std::move(suppressions);
  return gate;
}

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

GateResult ApplyGate(const Gate& gate, const Coverage& run, NameCache& names) {
  GateResult result;
  Judge judge(gate, names, result);
  if (gate.leak_limit) judge.HoldToLeakLimit(run);
  for (const ProfileDigest& profile : run.profiles) {
    if (gate.peak_limit && profile.name.reason == "peak")
      judge.Hold(profile, *gate.peak_limit);
  }
  std::ranges::stable_sort(result.violations, std::greater(),
                           &Violation::bytes);

  if (const std::optional<FactId> cause = WhyUnmeasured(run)) {
    result.is_complete = false;
    result.notes.push_back({*cause});
  }
  if (run.leftovers.running != 0)
    result.notes.push_back(
        {FactId::kGateSkippedRunning,
         {{"count", static_cast<double>(run.leftovers.running)}}});
  if (const uint64_t interval = StartingInterval(run.options); interval > 1)
    result.notes.push_back({FactId::kGateEstimates,
                            {{"interval", static_cast<double>(interval)}}});
  return result;
}

int ConcludeGate(const GateResult& result, int command_status) {
  absl::FPrintF(stderr, "%s", FormatGateResult(result));
  if (command_status != 0) return command_status;
  if (!result.violations.empty()) return kGateFailure;
  if (!result.is_complete) {
    PrintMessage("FAILED: the gate could not measure the command");
    return kSetupError;
  }
  PrintMessage(
      "the gate passed" +
      (result.programs.empty() || result.programs.size() > kMostNamedPrograms
           ? ""
           : " for " + absl::StrJoin(result.programs, ", ")));
  return 0;
}

}  // namespace heapsift::cli

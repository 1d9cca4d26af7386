#include "cli/commands/run.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/options.h"
#include "cli/analysis/gate.h"
#include "cli/commands/run_profiles.h"
#include "cli/gate/gatekeeper.h"
#include "cli/launch/allocator.h"
#include "cli/launch/child_process.h"
#include "cli/launch/executable.h"
#include "cli/launch/loader.h"
#include "cli/model/capture.h"
#include "cli/render/run.h"
#include "cli/sources/profile_capture.h"
#include "cli/symbols/symbolizer.h"
#include "cli/system/files.h"
#include "cli/system/programs.h"
#include "cli/text.h"
#include "profiler/encoders/profile_file.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

// Processes that change directory would scatter their files under a relative
// path, which is what remains when the working directory cannot be found.
absl::Status RequireAbsolute(const fs::path& directory) {
  if (directory.is_absolute()) return absl::OkStatus();
  std::error_code error;
  const bool found = !fs::current_path(error).empty();
  return absl::FailedPreconditionError(
      absl::StrCat("cannot find the working directory: ",
                   found ? std::strerror(ENAMETOOLONG) : error.message(),
                   ". Give --output an absolute path."));
}

// Warns at once, while the user can still interrupt a long run.
bool PrepareOrWarn(const std::string& directory) {
  const int error = PrepareDirectory({directory.c_str()});
  if (error == 0) return true;
  PrintMessage(absl::StrCat("cannot write profiles to ", directory, ": ",
                            std::strerror(error),
                            ". Running the command anyway."));
  return false;
}

std::string DescribeKill(int signal) {
  return absl::StrFormat(
      "the command was killed by signal %d (%s), "
      "so it wrote no exit profile.",
      signal, strsignal(signal));
}

// Why nothing was written, when the command's file holds no obstacle.
std::string ExplainNoProfile(const Options& options, bool writable,
                             const ChildResult& child) {
  const uint64_t interval = StartingInterval(options);
  if (interval == 0) {
    return "nothing was sampled, since a sampling interval of 0 is off.";
  }
  if (!writable) return "the output directory cannot be written.";
  if (std::error_code error; !fs::exists(options.output.text, error)) {
    return absl::StrCat("the output directory, ", options.output.text,
                        ", has been removed.");
  }
  if (child.signal != 0) {
    return DescribeKill(child.signal) +
           " It left no ledger to recover one from: " +
           (options.ledger_off
                ? "ledgers are off."
                : "it took no sample, or could not create the file.");
  }
  if (options.exit_profiles == ExitProfiles::kNone) {
    return "exit profiles are off (--exit-profiles none).";
  }
  const std::string advice =
      interval == 1
          ? "."
          : absl::StrFormat(
                " (one sample is taken per %s allocated; --sample-bytes 1 "
                "records everything).",
                FormatBytes(static_cast<double>(interval)));
  return absl::StrCat(
      options.exit_profiles == ExitProfiles::kFirst
          ? "only the first process writes one (--exit-profiles first), and in "
            "it "
          : "",
      "nothing was sampled", advice, " Or else the command ",
      options.ledger_off ? "left by _exit with ledgers off, or " : "",
      "is still running as a daemon, which `heapsift ps` would list.");
}

// Null unless that process's peak is the story.
const ProfileDigest* TellingPeakOf(const ProfileDigest& last,
                                   const std::vector<ProfileDigest>& profiles) {
  const auto peak =
      std::ranges::find_if(profiles, [&](const ProfileDigest& other) {
        return other.name.reason == "peak" && other.name.pid == last.name.pid &&
               other.name.program == last.name.program &&
               PeakIsTheStory(other.in_use, last.in_use);
      });
  return peak != profiles.end() ? &*peak : nullptr;
}

void PrintSummary(const std::vector<ProfileDigest>& profiles,
                  const Capture& last, NameCache& names,
                  const std::string& pprof) {
  RunSummary summary = {profiles, last,
                        TellingPeakOf(profiles.front(), profiles)};
  absl::StatusOr<Capture> peak;
  if (summary.peak_file != nullptr)
    peak = CaptureProfile(summary.peak_file->path, &names);
  KeepLines(profiles.front().path, last);
  if (peak.ok()) {
    KeepLines(summary.peak_file->path, *peak);
    summary.peak = &*peak;
  }
  absl::FPrintF(stderr, "%s", FormatSummary(summary, pprof));
  if (!FindInPath(pprof)) {
    PrintMessage("pprof is not installed; see https://github.com/google/pprof");
  }
}

// The flags, with the directories made absolute for every process of the run.
Variables RunVariables(const ResolvedOptions& resolved, uint64_t run_id) {
  const Options& library = resolved.library;
  Variables variables = resolved.flag_variables;
  variables["HEAPSIFT_OUTPUT"] = library.output.text;
  variables["HEAPSIFT_RUN_ID"] = std::to_string(run_id);
  // Or the library would take it for named, and create it if it is deleted.
  const PathOption& relative = library.output.never_made != 0
                                   ? library.output
                                   : library.ledger_directory;
  variables["HEAPSIFT_RUN_DIR"] =
      std::string(relative.text, relative.never_made);
  constexpr char kLedgers[] = "HEAPSIFT_LEDGER_DIR";
  if (!library.ledger_off &&
      (variables.contains(kLedgers) || std::getenv(kLedgers) != nullptr)) {
    variables[kLedgers] = library.ledger_directory.text;
  }
  return variables;
}

// The library reports a bad variable, but never sees one that we replace.
void WarnOfReplacedVariables(const ResolvedOptions& resolved) {
  for (const char* name : {"HEAPSIFT_OUTPUT", "HEAPSIFT_LEDGER_DIR"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || resolved.flag_variables.contains(name)) continue;
    Options unused;
    if (const char* accepted = SetOption(unused, name, value)) {
      PrintMessage(
          absl::StrCat("ignoring ", name, "=", value, ": expected ", accepted));
    }
  }
}

// Asked before a run that may be long.
absl::Status CheckJsonPath(const std::string& path) {
  if (path.starts_with('~')) return UnexpandedTilde("--json", path);
  std::error_code error;
  if (path.empty() || path.starts_with('-') || fs::is_directory(path, error)) {
    return BadValue("--json", path,
                    "a file, since standard output is the command's");
  }
  const fs::path place = fs::exists(path, error)
                             ? fs::path(path)
                             : fs::absolute(path, error).parent_path();
  return access(place.c_str(), W_OK) == 0
             ? absl::OkStatus()
             : SystemError("cannot write " + path, errno);
}

}  // namespace

int Run(const RunOptions& options) {
  const absl::StatusOr<Gate> gate = Gate::From(options.gate);
  if (!gate.ok()) return ExitStatus(gate.status(), kUsageError);
  if (const absl::Status status =
          options.json ? CheckJsonPath(*options.json) : absl::OkStatus();
      !status.ok()) {
    return ExitStatus(status, kUsageError);
  }
  const absl::StatusOr<ResolvedOptions> resolved = ResolveFor(*gate, options);
  if (!resolved.ok()) return ExitStatus(resolved.status(), kUsageError);
  const Options& library = resolved->library;
  // Inspected first: the command may replace its own file.
  const std::string& program = options.command.front();
  const Executable executable = InspectCommand(program);
  std::string obstacle = EnvironmentIsConfined() ? kConfinedObstacle
                                                 : DescribeObstacle(executable);
  absl::StatusOr<Variables> variables = AllocatorVariables(
      AllocatorFor(executable, resolved->allocator), executable);
  if (!variables.ok()) return ExitStatus(variables.status(), kSetupError);
  if (std::string conflict = FindPreloadConflict(executable, *variables);
      !conflict.empty()) {
    PrintMessage(conflict + " Running the command without heapsift.");
    obstacle = "the command ran without heapsift.";
    variables->clear();
  }
  const std::string directory = library.output.text;
  if (const absl::Status status = RequireAbsolute(directory); !status.ok()) {
    return ExitStatus(status, kSetupError);
  }

  WarnOfReplacedVariables(*resolved);
  const bool writable = PrepareOrWarn(directory);
  RunProfiles run_profiles(directory);
  variables->merge(RunVariables(*resolved, run_profiles.run_id()));
  // The command is the first process of this run, even inside another.
  unsetenv("HEAPSIFT_ROOT_PID");
  unsetenv("HEAPSIFT_RUN_GATE");

  NameCache names({.warn = PrintMessage});
  std::optional<Gatekeeper> gatekeeper;
  if (gate->is_set()) {
    if (const absl::Status status = gatekeeper.emplace(*gate, names, program)
                                        .Listen(run_profiles.run_id());
        !status.ok())
      return ExitStatus(status, kSetupError);
    (*variables)["HEAPSIFT_RUN_GATE"] = std::to_string(gatekeeper->key());
  }
  const ChildResult child = RunChild(options.command, *variables,
                                     gatekeeper ? &*gatekeeper : nullptr);
  // A closed stderr must not replace the command's status.
  std::signal(SIGPIPE, SIG_IGN);
  const GateResult judged =
      gatekeeper ? std::move(*gatekeeper)
                       .Conclude(child, library.ledger_directory.text)
                 : GateResult();
  if (!library.ledger_off) {
    RecoverProfiles(run_profiles.run_id(), child, library,
                    gate->limit(GateKind::kPeak).has_value());
  }
  const std::vector<ProfileDigest> profiles = run_profiles.Collect();
  absl::StatusOr<Capture> last;
  if (!profiles.empty()) last = CaptureProfile(profiles.front().path, &names);
  if (child.start_error != 0) {
    PrintMessage(absl::StrCat("cannot run ", ShellQuote(program), ": ",
                              std::strerror(child.start_error)));
  } else if (!profiles.empty()) {
    if (ExitStatus(last.status()) == 0)
      PrintSummary(profiles, *last, names, options.pprof);
    // These files may be its children's alone.
    if (!obstacle.empty() || child.signal != 0)
      PrintMessage("note: " +
                   (obstacle.empty() ? DescribeKill(child.signal) : obstacle));
  } else {
    PrintMessage("no profile was written: " +
                 (obstacle.empty() ? ExplainNoProfile(library, writable, child)
                                   : obstacle));
    if (executable.uses_dlmopen)
      PrintMessage("note: " + DescribeDlmopen(executable));
  }
  if ((child.signal == SIGSEGV || child.signal == SIGABRT) &&
      resolved->allocator != Allocator::kSystem) {
    PrintMessage(
        "note: some programs, such as PHP, crash on any allocator but their "
        "own. Try it with --allocator system.");
  }
  const int status =
      gate->is_set() ? ConcludeGate(judged, child.status) : child.status;
  if (!options.json) return status;
  const absl::Status written = WriteToPath(
      *options.json, RunAsJson({status, child.status, child.signal}, profiles,
                               last.ok() ? &*last : nullptr,
                               gate->is_set() ? &judged : nullptr));
  return ExitStatus(written) == 0 || status != 0 ? status : kSetupError;
}

}  // namespace heapsift::cli

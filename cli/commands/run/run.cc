#include "cli/commands/run/run.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/options.h"
#include "cli/commands/run/recovery.h"
#include "cli/commands/run/run_profiles.h"
#include "cli/commands/run/summary.h"
#include "cli/exit_status.h"
#include "cli/launch/allocator.h"
#include "cli/launch/child_process.h"
#include "cli/launch/executable.h"
#include "cli/launch/preload.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

// As env and timeout use it: the wrapper failed, not the command.
constexpr int kSetupError = 125;

// Absolute, so that processes that change directory write to the same place.
absl::StatusOr<std::string> OutputDirectory(const Options& options) {
  std::error_code error;
  const fs::path directory = options.output.empty()
                                 ? fs::current_path(error)
                                 : fs::absolute(options.output.text, error);
  if (!error) return directory.string();
  return absl::FailedPreconditionError(
      absl::StrCat("cannot find the working directory: ", error.message(),
                   ". Give --output an absolute path."));
}

// Warns at once, while the user can still interrupt a long run.
bool PrepareDirectory(const std::string& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error && access(directory.c_str(), W_OK | X_OK) != 0) {
    error.assign(errno, std::generic_category());
  }
  if (!error) return true;
  PrintMessage(absl::StrCat("cannot write profiles to ", directory, ": ",
                            error.message(), ". Running the command anyway."));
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
  if (child.signal != 0) {
    return DescribeKill(child.signal) +
           " It left no ledger to recover one from: " +
           (options.ledger_off
                ? "ledgers are off."
                : "it took no sample, or could not create the file.");
  }
  const std::string advice =
      interval == 1
          ? "."
          : absl::StrFormat(
                " (one sample is taken per %s allocated; --sample-bytes 1 "
                "records everything).",
                FormatBytes(static_cast<double>(interval)));
  return absl::StrCat(
      "nothing was sampled", advice, " Or else the command ",
      options.ledger_off ? "left by _exit with ledgers off, or " : "",
      "is still running as a daemon, which `heapsift ps` would list.");
}

void Report(const std::vector<ProfileDigest>& profiles,
            const std::string& obstacle, const ChildResult& child,
            const std::string& pprof) {
  absl::FPrintF(stderr, "%s", FormatSummary(profiles, pprof));
  if (!FindInPath(pprof)) {
    PrintMessage("pprof is not installed; see https://github.com/google/pprof");
  }
  // These files may be its children's alone.
  if (!obstacle.empty()) {
    PrintMessage("note: " + obstacle);
  } else if (child.signal != 0) {
    PrintMessage("note: " + DescribeKill(child.signal));
  }
}

// Absolute, for the same reason as the output directory; empty if ledgers are
// off.
std::string LedgerDirectory(const Options& options) {
  if (options.ledger_off) return "";
  if (options.ledger_directory.empty()) {
    return std::string(kDefaultLedgerDirectory);
  }
  Path path;
  AppendAbsolutePath(options.ledger_directory.text, path);
  return path.c_str();
}

}  // namespace

int Run(const RunOptions& options) {
  const absl::StatusOr<Options> resolved = ResolveOptions(options);
  if (!resolved.ok()) return Fail(resolved.status(), kUsageError);
  const absl::StatusOr<Allocator> allocator = ParseAllocator(options.allocator);
  if (!allocator.ok()) return Fail(allocator.status(), kUsageError);
  // Inspected first: the command may replace its own file.
  const std::string& program = options.command.front();
  const Executable executable = InspectCommand(program);
  const std::string obstacle = DescribeObstacle(executable);
  absl::StatusOr<Variables> variables =
      AllocatorVariables(*allocator, executable);
  if (!variables.ok()) return Fail(variables.status(), kSetupError);
  const absl::StatusOr<std::string> directory = OutputDirectory(*resolved);
  if (!directory.ok()) return Fail(directory.status(), kSetupError);

  const bool writable = PrepareDirectory(*directory);
  const RunProfiles run_profiles(*directory);
  for (const auto& [flag, value] : options.settings) {
    (*variables)[flag->variable] = value;
  }
  (*variables)["HEAPSIFT_OUTPUT"] = *directory;
  (*variables)["HEAPSIFT_RUN_ID"] = std::to_string(run_profiles.run_id());
  const std::string ledgers = LedgerDirectory(*resolved);
  if (!resolved->ledger_directory.empty()) {
    (*variables)["HEAPSIFT_LEDGER_DIR"] = ledgers;
  }
  // The command is the first process of this run, even inside another.
  unsetenv("HEAPSIFT_ROOT_PID");

  const ChildResult child = RunChild(options.command, *variables);
  // A closed stderr must not replace the command's status.
  std::signal(SIGPIPE, SIG_IGN);
  if (!ledgers.empty()) {
    RecoverProfiles(run_profiles.run_id(), child.user, ledgers, *directory);
  }

  if (child.start_error != 0) {
    PrintMessage(absl::StrCat("cannot run ", ShellQuote(program), ": ",
                              std::strerror(child.start_error)));
  } else if (const auto profiles = run_profiles.Collect(); !profiles.empty()) {
    Report(profiles, obstacle, child, options.pprof);
  } else {
    PrintMessage("no profile was written: " +
                 (obstacle.empty()
                      ? ExplainNoProfile(*resolved, writable, child)
                      : obstacle));
  }
  return child.status;
}

}  // namespace heapsift::cli

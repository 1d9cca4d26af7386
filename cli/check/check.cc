#include "cli/check/check.h"

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/method.h"
#include "base/options.h"
#include "base/system.h"
#include "cli/check/inspection.h"
#include "cli/check/trial.h"
#include "cli/launch/allocator.h"
#include "cli/launch/executable.h"
#include "cli/launch/loader.h"
#include "cli/system/programs.h"
#include "cli/text.h"
#include "unwind/default_method.h"

namespace heapsift::cli {
namespace {

std::string Subject(const std::string& name, bool chosen) {
  return name + (chosen ? " (chosen)" : "");
}

Judgement CheckLibrary(Allocator allocator, bool chosen,
                       const absl::Status& trial) {
  const std::string subject = Subject(
      absl::StrCat(LibraryName(allocator),
                   allocator == Allocator::kJemalloc ? " over jemalloc" : ""),
      chosen);
  if (trial.ok()) return {Judgement::kOk, subject + " loads and samples"};
  return {chosen ? Judgement::kFailure : Judgement::kNote,
          absl::StrCat(subject, ": ", trial.message())};
}

Judgement CheckMethod(Method method, bool chosen,
                      const absl::StatusOr<TrialResult>& trial) {
  const std::string subject =
      Subject("method " + std::string(MethodName(method)), chosen);
  if (!trial.ok()) {
    return {chosen ? Judgement::kFailure : Judgement::kNote,
            absl::StrCat(subject, ": ", trial.status().message())};
  }
  const Judgement::Level level =
      chosen ? Judgement::kWarning : Judgement::kNote;
  if (!trial->method_ran) {
    return {level, absl::StrCat(trial->messages,
                                ". It needs that library as built for the "
                                "command's C library; Debian's package is ",
                                method == Method::kLibunwind ? "libunwind8."
                                                             : "libgcc-s1.")};
  }
  if (trial->follows_frame_pointers && trial->follows_tables) {
    return {Judgement::kOk, subject + " finds every caller in the test stack"};
  }
  return {level,
          absl::StrCat(subject, " loses callers",
                       trial->follows_frame_pointers
                           ? " in code without frame pointers"
                           : " in the test stack",
                       chosen && method != Method::kCfi ? ". Use cfi." : "")};
}

// A preload of the user's own may name a missing file, or put ours too late.
void AddOwnPreload(const TestProgram& program, const std::string& scratch,
                   std::vector<Judgement>& judgements) {
  const char* preload = std::getenv("LD_PRELOAD");
  if (preload == nullptr || std::strstr(preload, "libheapsift") == nullptr)
    return;
  const absl::Status trial =
      RunTrial(program, {}, Method::kNone, scratch).status();
  judgements.push_back(
      trial.ok() ? Judgement{Judgement::kOk, "LD_PRELOAD works as it is set"}
                 : Judgement{Judgement::kFailure,
                             absl::StrCat("LD_PRELOAD, as it is set: ",
                                          trial.message())});
}

void AddTrials(const Executable& command, Allocator chosen_allocator,
               const Options& options, std::vector<Judgement>& judgements) {
  const std::optional<Executable> host = WithLoader(command);
  if (!host) {
    return judgements.push_back(
        {Judgement::kFailure,
         "cannot try the libraries: no dynamic loader was found. Name a "
         "dynamically linked command after --."});
  }
  // Until the directory is gone again.
  const ScopedSignalBlock block(SignalBit(SIGINT) | SignalBit(SIGTERM) |
                                SignalBit(SIGHUP));
  const std::optional<std::string> scratch = MakeScratchDirectory(options);
  if (!scratch) {
    return judgements.push_back(
        {Judgement::kFailure,
         "cannot try the libraries: there is nowhere to write. Set TMPDIR."});
  }
  const absl::Cleanup remove_scratch = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(*scratch, ignored);
  };

  const TestProgram program(*host, *scratch);
  const absl::StatusOr<std::string> libc = program.LibcName();
  if (!libc.ok()) {
    return judgements.push_back(
        {Judgement::kFailure,
         absl::StrCat("cannot try the libraries under ", host->loader, ": ",
                      libc.status().message())});
  }
  judgements.push_back({Judgement::kOk, *libc + ", loaded by " + host->loader});

  std::optional<Variables> chosen_preload;
  for (const Allocator allocator :
       {Allocator::kSystem, Allocator::kTcmalloc, Allocator::kJemalloc}) {
    const absl::StatusOr<Variables> preload =
        AllocatorVariables(allocator, program.executable());
    const absl::Status trial =
        preload.ok()
            ? RunTrial(program, *preload, Method::kNone, *scratch).status()
            : preload.status();
    const bool chosen = allocator == chosen_allocator;
    judgements.push_back(CheckLibrary(allocator, chosen, trial));
    if (chosen && trial.ok()) chosen_preload = *preload;
  }
  AddOwnPreload(program, *scratch, judgements);
  if (!chosen_preload) return;

  const Method chosen_method = options.method.value_or(DefaultMethod());
  for (const Method method :
       {Method::kCfi, Method::kFp, Method::kLibunwind, Method::kLibgcc}) {
    judgements.push_back(
        CheckMethod(method, method == chosen_method,
                    RunTrial(program, *chosen_preload, method, *scratch)));
  }
  if (chosen_method == Method::kNone) {
    judgements.push_back({Judgement::kWarning,
                          "method none (chosen) records no stacks. Use cfi."});
  }
}

}  // namespace

int Check(const CheckOptions& launch) {
  const absl::StatusOr<ResolvedOptions> resolved =
      ResolveOptions(launch, BadVariables::kReport);
  if (!resolved.ok()) return ExitStatus(resolved.status(), kUsageError);
  const Options& options = resolved->library;

  std::vector<Judgement> judgements;
  // The trials would make the very calls that the filter forbids.
  if (EnvironmentIsConfined()) {
    judgements.push_back({Judgement::kFailure, kConfinedObstacle});
    return PrintJudgements(judgements, launch.json);
  }
  const Executable command = launch.command.empty()
                                 ? Executable{}
                                 : InspectCommand(launch.command.front());
  const Allocator allocator = AllocatorFor(command, resolved->allocator);
  AddTrials(command, allocator, options, judgements);
  if (StartingInterval(options) == 0 &&
      (options.sample_bytes || options.heap_profile.empty())) {
    judgements.push_back(
        {Judgement::kWarning,
         absl::StrCat(options.sample_bytes ? "the sample interval"
                                           : "TCMALLOC_SAMPLE_PARAMETER",
                      " is 0, so nothing is recorded until `heapsift set` "
                      "resumes sampling")});
  }
  judgements.push_back(CheckLedgerDirectory(options));
  judgements.push_back(CheckOutputDirectory(options));
  if (!launch.command.empty()) {
    judgements.push_back(
        CheckCommand(launch.command.front(), command, allocator));
  }
  return PrintJudgements(judgements, launch.json);
}

}  // namespace heapsift::cli

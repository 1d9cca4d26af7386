#include "cli/commands/attach.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/parse.h"
#include "cli/attach/inject.h"
#include "cli/launch/preload.h"
#include "cli/sources/ledger_search.h"
#include "cli/sources/listing.h"
#include "cli/sources/targets.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"
#include "cli/text.h"
#include "cli/usage/variables.h"

namespace heapsift::cli {
namespace {

// Our own variables count as under `run`. The process has its own directory, so
// paths are made absolute.
Variables VariablesFor(const ResolvedOptions& resolved) {
  Variables variables = resolved.flag_variables;
  for (const auto& [flag, needs_fresh_start] : usage::UserVariables()) {
    const char* value = std::getenv(flag.variable);
    if (Options unused; !needs_fresh_start && value != nullptr &&
                        SetOption(unused, flag.variable, value) == nullptr)
      variables.emplace(flag.variable, value);
  }
  const Options& library = resolved.library;
  if (AsksForFiles(library)) variables["HEAPSIFT_OUTPUT"] = library.output.text;
  if (library.ledger_directory_is_named)
    variables["HEAPSIFT_LEDGER_DIR"] = library.ledger_directory.text;
  return variables;
}

// A stop makes epoll_wait fail until the tracer has mended that. So the tracer
// is a child in a session of its own, which finishes its step if we are killed.
absl::StatusOr<Injected> InjectFromHelper(Injection injection) {
  struct Report {
    bool is_complete;
    bool is_ok;
    Injected injected;
    char error[1024];
  };
  void* shared = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return OutOfMemory();
  const std::shared_ptr<Report> report(
      static_cast<Report*>(shared),
      [](Report* one) { munmap(one, sizeof *one); });
  const pid_t parent = getpid();
  // If that is ignored, the helper hears of no stop.
  signal(SIGCHLD, SIG_DFL);
  const pid_t helper = fork();
  if (helper < 0) return SystemError("cannot start a helper", errno);
  if (helper == 0) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    setsid();
    prctl(PR_SET_NAME, "attach-helper");
    // A thread of the host waits whenever we do.
    prctl(PR_SET_TIMERSLACK, 1);
    setpriority(PRIO_PROCESS, 0, -10);
    injection.is_wanted = [parent] { return getppid() == parent; };
    const absl::StatusOr<Injected> result = Inject(injection);
    *report = {true, result.ok(), result.value_or(Injected{}), {}};
    result.status().message().copy(report->error, sizeof report->error - 1);
    _exit(0);
  }
  while (waitpid(helper, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (!report->is_complete)
    return absl::AbortedError("heapsift's helper was killed; try again");
  if (!report->is_ok) return absl::FailedPreconditionError(report->error);
  return report->injected;
}

// It does while it loads the library, and for good if it was forked meanwhile.
bool HoldsLibraryOpen(pid_t pid) {
  const std::filesystem::path directory = ProcDirectory(pid) + "/fd";
  bool has_file = false;
  ForEachName(directory.c_str(), [&](std::string_view name) {
    std::error_code ignored;
    has_file |= IsAttachedFile(
        std::filesystem::read_symlink(directory / name, ignored));
  });
  return has_file;
}

// Two commands at once could each load a copy of the library.
absl::StatusOr<File> AwaitTurn(pid_t pid) {
  const auto within = [](std::chrono::seconds time, const auto& condition) {
    const auto deadline = std::chrono::steady_clock::now() + time;
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return true;
  };
  File lock = File::Open(absl::StrCat("/proc/", pid).c_str(), O_RDONLY);
  if (!lock.ok()) return absl::NotFoundError("it has ended");
  if (!within(std::chrono::seconds(20), [&] {
        return flock(lock.fd(), LOCK_EX | LOCK_NB) == 0 || errno != EAGAIN;
      }))
    return absl::AbortedError("another attach is at work on it; try again");
  // A load goes on after its command has been killed.
  if (HoldsLibraryOpen(pid) && !InspectProcess(pid).ledger.ok())
    within(std::chrono::seconds(1), [&] { return !HoldsLibraryOpen(pid); });
  return lock;
}

// Only the interval can still be changed.
absl::StatusOr<std::string> AttachAgain(const LedgerFile& ledger,
                                        const ResolvedOptions& resolved) {
  if (ledger.header().bypass() != Bypass::kNone) {
    return absl::FailedPreconditionError(
        "it has heapsift loaded, but its malloc does not reach that; `heapsift "
        "why` says what to do");
  }
  Variables flags = resolved.flag_variables;
  std::string text = "is profiled already.";
  if (flags.erase("HEAPSIFT_SAMPLE_BYTES") != 0 ||
      ledger.header().settings.interval == 0) {
    const uint64_t interval = StartingInterval(resolved.library);
    if (absl::Status status = ledger.SetInterval(interval); !status.ok())
      return status;
    text += interval == 0
                ? " It was asked to pause."
                : absl::StrCat(" It was asked to sample every ",
                               FormatBytes(static_cast<double>(interval)), ".");
  }
  return flags.empty() ? text
                       : text + " It keeps the other settings that it has.";
}

v2::Descent DescentOf(pid_t pid) {
  v2::Descent descent = {StartTicksOf(pid), 0, 0};
  const auto parent = static_cast<pid_t>(StatusNumber(pid, "PPid").value_or(0));
  // As for a preloaded process, a shell or a supervisor is not of the family.
  std::error_code ignored;
  if (std::filesystem::equivalent(ProcDirectory(pid) + "/exe",
                                  ProcDirectory(parent) + "/exe", ignored)) {
    descent.parent_pid = StatusNumber(parent, "NSpid").value_or(parent);
    descent.parent_start_ticks = StartTicksOf(parent);
  }
  return descent;
}

// Returns what to say of the process.
absl::StatusOr<std::string> AttachTo(pid_t pid,
                                     const ResolvedOptions& resolved) {
  const absl::StatusOr<File> turn = AwaitTurn(pid);
  if (!turn.ok()) return turn.status();
  const Running running = InspectProcess(pid);
  if (running.ledger.ok()) return AttachAgain(*running.ledger, resolved);
  if (running.state == Running::kNoLedger && HoldsLibraryOpen(pid)) {
    return absl::FailedPreconditionError(
        "it was forked while its parent was being attached, and has only a "
        "part of heapsift; attach to another worker, or restart this one");
  }
  if (running.state == Running::kNoLedger) {
    return absl::FailedPreconditionError(
        "it has heapsift loaded already, but no ledger: " +
        CausesOfNoLedger(pid));
  }
  if (running.state != Running::kUnprofiled) return running.ledger.status();

  const std::string directory = resolved.library.ledger_directory.text;
  if (const char* fault = FaultOfDirectory(ProcDirectory(pid), directory)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the directory for its ledger, ", directory, ", ", fault,
                     "; name another with --ledger-dir"));
  }
  const absl::StatusOr<std::string> library = FindLibrary("libheapsift.so");
  if (!library.ok()) return library.status();
  const absl::StatusOr<Injected> injected = InjectFromHelper(
      {pid, *library, VariablesFor(resolved), directory, DescentOf(pid), {}});
  if (!injected.ok()) return injected.status();
  if (!injected->has_ledger) {
    return absl::FailedPreconditionError(absl::StrCat(
        "it has loaded the library, but could not create a ledger in ",
        directory,
        "; it keeps trying if it was short of descriptors or space"));
  }
  return absl::StrFormat(
      "is now profiled. One of its threads was stopped for %.1f ms.\n"
      "Only new blocks have call sites, so let it run for a while, and then "
      "ask: heapsift why %d",
      1e3 * injected->pause_seconds, pid);
}

}  // namespace

int Attach(const AttachOptions& options) {
  const absl::StatusOr<ResolvedOptions> resolved =
      ResolveOptions(options, BadVariables::kReport);
  if (!resolved.ok()) return ExitStatus(resolved.status(), kUsageError);
  if (resolved->library.ledger_off) {
    return ExitStatus(BadValue("--ledger-dir", "off", "a directory"),
                      kUsageError);
  }
  const absl::StatusOr<pid_t> pid = ResolveRunning(options.target);
  if (!pid.ok()) return ExitStatus(pid.status());
  const std::string subject =
      absl::StrCat(ListingWithoutLedger(*pid).program, " (pid ", *pid, ")");
  const absl::StatusOr<std::string> text = AttachTo(*pid, *resolved);
  if (text.ok())
    return ExitStatus(PrintResult(absl::StrCat(subject, " ", *text, "\n")));
  PrintMessage(absl::StrCat("cannot attach to ", subject, ": ",
                            text.status().message()));
  return kFailure;
}

}  // namespace heapsift::cli

#include "cli/attach/candidates_x86_64.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/attach/host_code.h"
#include "cli/attach/safe_point_x86_64.h"
#include "cli/attach/stopped_thread_x86_64.h"
#include "cli/system/files.h"
#include "cli/system/kernel_roots.h"
#include "cli/system/proc.h"

namespace heapsift::cli {
namespace {

bool MayReadFilters() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct rights[2] = {};
  return syscall(SYS_capget, &header, rights) == 0 &&
         (rights[0].effective >> CAP_SYS_ADMIN & 1) != 0 &&
         StatusNumber(getpid(), "Seccomp").value_or(0) == 0;
}

// Whether a stop may make that call return with only a part of its bytes.
bool IsTransfer(int64_t call) {
  return std::ranges::count(std::array{SYS_write, SYS_writev, SYS_sendto,
                                       SYS_sendmsg, SYS_sendfile, SYS_splice},
                            call) != 0;
}

// A thread that waits for a CPU reads as running, wherever it is. So such looks
// count only once its CPU time has moved, which it does at each tick.
bool IsSeenInTransfer(const std::string& task_directory) {
  using Clock = std::chrono::steady_clock;
  constexpr int kLooks = 100;
  constexpr int kLooksInTick = 25;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  const auto read = [&](const char* name) {
    return ReadText(task_directory + name).value_or("");
  };
  std::string times = read("/schedstat");
  for (int counted = 0, pending = 0;
       counted < kLooks && Clock::now() < deadline;) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    const int64_t call = ParseSyscall(read("/syscall")).call;
    if (IsTransfer(call)) return true;
    ++pending;
    const std::string before = std::exchange(times, read("/schedstat"));
    if (call >= 0 || times.empty() || times != before)
      counted += std::min(std::exchange(pending, 0), kLooksInTick);
  }
  return false;
}

// One that is running may be about to enter any call.
Disturbance DisturbanceTo(const ThreadState& thread) {
  return thread.call < 0 ? Disturbance::kRestart
                         : DisturbanceOf(thread.call, thread.arguments);
}

}  // namespace

absl::Status UnreadFilter() {
  return Refusal(
      "it has a seccomp filter, which cannot be read from here",
      absl::StrCat(
          "run heapsift as root with CAP_SYS_ADMIN, outside any container, or ",
          kRestartWithPreload));
}

absl::Status CheckThreads(pid_t pid) {
  std::optional<std::pair<uint64_t, uint64_t>> seccomp;
  for (const ThreadState& thread : ReadThreads(pid)) {
    const std::string text =
        ReadText(TaskDirectory(pid, thread.id) + "/status").value_or("");
    KeyedNumbers status = ParseKeyedNumbers(text);
    if (!status.contains("VmRSS")) continue;
    if (status["TracerPid"] != 0) {
      return Refusal(
          absl::StrCat("pid ", status["TracerPid"], " is tracing it"),
          "detach that debugger first");
    }
    if (absl::StrContains(text, "\nState:\tT"))
      return Refusal("it is stopped",
                     absl::StrCat("`kill -CONT ", pid,
                                  "` lets it run, and then try again"));
    if (absl::StrContains(text, "\nx86_Thread_features:\tshstk"))
      return Refusal("it has a shadow stack, which forbids our calls");
    const std::pair own(status["Seccomp"], status["Seccomp_filters"]);
    if (seccomp.value_or(own) != own) {
      return Refusal(
          "its threads have different seccomp filters, which are not all shown "
          "to allow heapsift's system calls");
    }
    seccomp = own;
  }
  if (!seccomp) return absl::NotFoundError("it has ended");
  return seccomp->first == 0 ||
                 (seccomp->first == SECCOMP_MODE_FILTER && MayReadFilters())
             ? absl::OkStatus()
             : UnreadFilter();
}

bool Candidates::IsWriter(pid_t thread) {
  if (watched_.insert(thread).second && !writers_.contains(thread) &&
      IsSeenInTransfer(TaskDirectory(pid_, thread)))
    writers_.insert(thread);
  return writers_.contains(thread);
}

std::vector<pid_t> Candidates::Next() {
  // The others may be in other calls by their turn.
  constexpr size_t kMostAtOnce = 8;
  std::vector<ThreadState> threads = ReadThreads(pid_);
  // The main thread comes late, since while it has signals blocked, ignored
  // ones would wake other threads.
  std::ranges::stable_sort(threads, {}, [](const ThreadState& thread) {
    return std::tuple(DisturbanceTo(thread), thread.is_main, thread.call < 0);
  });
  std::vector<pid_t> chosen;
  for (const ThreadState& thread : threads) {
    if (IsTransfer(thread.call)) writers_.insert(thread.id);
    const auto unsafe = unsafe_waits_.find(thread.id);
    // io_uring's workers never leave the kernel.
    if (chosen.size() == kMostAtOnce ||
        DisturbanceTo(thread) == Disturbance::kUnknown ||
        thread.name.starts_with("iou-") ||
        (unsafe != unsafe_waits_.end() &&
         unsafe->second == thread.stack_pointer))
      continue;
    // To watch a running one takes a while, and the first few mostly do.
    if (thread.call < 0 && !watched_.contains(thread.id) && !chosen.empty() &&
        !has_tried_)
      break;
    if (thread.call >= 0 || !IsWriter(thread.id)) chosen.push_back(thread.id);
  }
  has_tried_ = true;
  return chosen;
}

void Candidates::NoteUnsafe(pid_t thread, const user_regs_struct& registers) {
  // Our stop may have cut that one short, so there must be no second.
  if (registers.orig_rax == SYS_write && registers.rax < registers.rdx)
    writers_.insert(thread);
  if (IsInterruptedCall(registers)) unsafe_waits_[thread] = registers.rsp;
}

}  // namespace heapsift::cli

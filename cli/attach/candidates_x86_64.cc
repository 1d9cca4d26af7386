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
// count only as far as its CPU time bears them out, which moves at each tick.
bool IsSeenInTransfer(const std::string& task_directory) {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kLooks = 100;
  constexpr std::chrono::nanoseconds kBetweenLooks(100'000);
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  const auto read = [&](const char* name) {
    return ReadText(task_directory + name).value_or("");
  };
  // 0 if the kernel does not keep it.
  const auto cpu_time = [&] {
    const std::vector<int64_t> numbers = ParseNumbers(read("/schedstat"));
    return numbers.empty() ? 0 : numbers[0] / kBetweenLooks.count();
  };
  int64_t ran = cpu_time();
  for (int64_t counted = 0, pending = 0;
       counted < kLooks && Clock::now() < deadline;) {
    std::this_thread::sleep_for(kBetweenLooks);
    const int64_t call = ParseSyscall(read("/syscall")).call;
    if (IsTransfer(call)) return true;
    const int64_t before = std::exchange(ran, cpu_time());
    ++(call >= 0 || ran == 0 ? counted : pending);
    if (ran > before)
      counted += std::min(std::exchange(pending, 0), ran - before);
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

std::vector<pid_t> Candidates::Next() {
  const Choice choice = Choose();
  // To watch a running one takes a while, and the first few mostly do.
  const bool is_first = !std::exchange(has_tried_, true);
  if (!choice.unwatched || (is_first && !choice.threads.empty()))
    return choice.threads;
  watched_.insert(*choice.unwatched);
  if (IsSeenInTransfer(TaskDirectory(pid_, *choice.unwatched)))
    writers_.insert(*choice.unwatched);
  return Choose().threads;
}

Candidates::Choice Candidates::Choose() {
  // The others may be in other calls by their turn.
  constexpr size_t kMostAtOnce = 8;
  std::vector<ThreadState> threads = ReadThreads(pid_);
  // The main thread comes late, since while it has signals blocked, ignored
  // ones would wake other threads.
  std::ranges::stable_sort(threads, {}, [](const ThreadState& thread) {
    return std::tuple(DisturbanceTo(thread), thread.is_main, thread.call < 0);
  });
  Choice choice;
  for (const ThreadState& thread : threads) {
    if (IsTransfer(thread.call)) writers_.insert(thread.id);
    const auto unsafe = unsafe_waits_.find(thread.id);
    // io_uring's workers never leave the kernel.
    if (choice.threads.size() == kMostAtOnce ||
        DisturbanceTo(thread) == Disturbance::kUnknown ||
        thread.name.starts_with("iou-") ||
        (unsafe != unsafe_waits_.end() &&
         unsafe->second == thread.stack_pointer))
      continue;
    if (thread.call < 0 && writers_.contains(thread.id)) continue;
    if (thread.call >= 0 || watched_.contains(thread.id)) {
      choice.threads.push_back(thread.id);
    } else if (!choice.unwatched) {
      choice.unwatched = thread.id;
    }
  }
  return choice;
}

void Candidates::NoteUnsafe(pid_t thread, const user_regs_struct& registers) {
  // Our stop may have cut that one short, so there must be no second.
  if (registers.orig_rax == SYS_write && registers.rax < registers.rdx)
    writers_.insert(thread);
  if (IsInterruptedCall(registers)) unsafe_waits_[thread] = registers.rsp;
}

}  // namespace heapsift::cli

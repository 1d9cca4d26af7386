#include "cli/attach/filters_x86_64.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <span>

#include "base/needed_calls.h"

namespace heapsift::cli {

namespace {

bool AllowsAttaching(CallJudge judge, int fd, bool starts_thread) {
  const auto at_worst = [&](Verdict worst, std::span<const SystemCall> calls) {
    return std::ranges::all_of(
        calls, [&](const SystemCall& call) { return judge(call) <= worst; });
  };
  // Stand-ins for arguments that are not known yet.
  constexpr const char* kPointer = "";
  constexpr int kSize = 4096;
  constexpr int kCode = PROT_READ | PROT_EXEC;
  constexpr int kData = PROT_READ | PROT_WRITE;
  constexpr int kOfLoader = MAP_PRIVATE | MAP_DENYWRITE;
  const SystemCall to_load[] = {
      SystemCall(SYS_memfd_create, kPointer, MFD_CLOEXEC),
      SystemCall(SYS_mmap, nullptr, kSize, kCode, MAP_SHARED, fd),
      SystemCall(SYS_mmap, nullptr, kSize, kData, MAP_SHARED, fd),
      SystemCall(SYS_mmap, nullptr, kSize, kCode, kOfLoader, fd),
      SystemCall(SYS_mmap, kPointer, kSize, kData, kOfLoader | MAP_FIXED, fd),
      SystemCall(SYS_mmap, nullptr, kSize, kData, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1),
      SystemCall(SYS_mprotect, kPointer, kSize, PROT_READ),
      SystemCall(SYS_mprotect, kPointer, kSize, kData),
      SystemCall(SYS_munmap, kPointer, kSize),
      SystemCall(SYS_faccessat, AT_FDCWD, kPointer, W_OK | X_OK),
      SystemCall(SYS_openat, AT_FDCWD, kPointer, O_RDONLY | O_CLOEXEC),
      SystemCall(SYS_read, fd, kPointer, kSize),
      SystemCall(SYS_newfstatat, fd, kPointer, kPointer, AT_EMPTY_PATH),
      SystemCall(SYS_mmap, kPointer, kSize, kData,
                 MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1),
      SystemCall(SYS_ppoll, nullptr, 0, kPointer),
      SystemCall(SYS_restart_syscall),
      SystemCall(SYS_rt_sigreturn)};
  // Some versions of glibc make these, and go on if they fail.
  const SystemCall may_fail[] = {
      SystemCall(SYS_brk, kPointer), SystemCall(SYS_fstat, fd, kPointer),
      SystemCall(SYS_getrandom, kPointer, sizeof(void*), 1),
      SystemCall(SYS_open, kPointer, O_RDONLY | O_CLOEXEC),
      SystemCall(SYS_prctl, PR_GET_NAME, kPointer)};
  constexpr int kOfThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                            CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
                            CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  const SystemCall for_thread[] = {
      SystemCall(SYS_mremap, kPointer, 0, kSize, MREMAP_MAYMOVE),
      SystemCall(SYS_clone, kOfThread, kPointer, kPointer, kPointer, kPointer),
      SystemCall(SYS_mmap, nullptr, kSize, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1),
      SystemCall(SYS_futex, kPointer, FUTEX_WAIT_PRIVATE),
      SystemCall(SYS_futex, kPointer, FUTEX_WAKE_PRIVATE),
      SystemCall(SYS_rt_sigprocmask, SIG_SETMASK, kPointer, nullptr,
                 sizeof(uint64_t)),
      SystemCall(SYS_exit, 0)};
  const SystemCall may_fail_in_thread[] = {
      SystemCall(SYS_mmap, nullptr, kSize, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1),
      SystemCall(SYS_clone3, kPointer, kSize),
      SystemCall(SYS_madvise, kPointer, kSize, MADV_DONTNEED),
      SystemCall(SYS_rseq, kPointer),
      SystemCall(SYS_sched_getaffinity, 0, kSize, kPointer),
      SystemCall(SYS_set_robust_list, kPointer)};
  return AllowsProfiling(judge, fd) && at_worst(Verdict::kAllowed, to_load) &&
         at_worst(Verdict::kRefused, may_fail) &&
         (!starts_thread || (at_worst(Verdict::kAllowed, for_thread) &&
                             at_worst(Verdict::kRefused, may_fail_in_thread)));
}

}  // namespace

bool FiltersAllowAttaching(const std::vector<FilterProgram>& filters,
                           bool starts_thread) {
  std::deque<HostFilter> chain;
  for (const FilterProgram& program : filters) {
    const HostFilter* earlier = chain.empty() ? nullptr : &chain.back();
    HostFilter& filter = chain.emplace_back();
    filter.program = program;
    filter.earlier = earlier;
  }
  const auto judge = [&](const SystemCall& call) {
    return JudgeBy(chain.empty() ? nullptr : &chain.back(), call);
  };
  // A filter may tell the descriptors that a program starts with from the rest.
  return AllowsAttaching(judge, kFirstFreeDescriptor, starts_thread) &&
         AllowsAttaching(judge, INT32_MAX, starts_thread);
}

}  // namespace heapsift::cli

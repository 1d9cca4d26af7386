// Confines itself in one of several ways, and then leaks 64 MiB.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/arch.h"
#include "tests/confinement/filters.h"

namespace heapsift::subject {

SITE void LeakInside() {
  for (int i = 0; i < 4; ++i) Leak(16 << 20);
}

// NOLINTNEXTLINE(misc-no-recursion): each depth is a new stack.
SITE void LeakFromEachDepth(int depth) {
  Leak(16 << 20);
  if (depth > 1) LeakFromEachDepth(depth - 1);
}

namespace {

// What glibc's malloc and exit need, and nothing else.
Filter OnlyMemory(uint32_t otherwise = SECCOMP_RET_KILL_PROCESS) {
  return Filter(otherwise).On(
      {SYS_brk, SYS_mmap, SYS_munmap, SYS_getrandom, SYS_exit_group},
      SECCOMP_RET_ALLOW);
}

template <uint32_t kVerdict>
void ByPrctl() {
  OnlyMemory(kVerdict).Install();
  LeakInside();
}

void BySeccomp() {
  // As libseccomp asks what the kernel supports.
  REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, nullptr) == -1);
  REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                  OnlyMemory().Program()) == 0);
  LeakInside();
}

void ByRawPrctl() {
  REQUIRE(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  OnlyMemory().Program()) == 0);
  LeakInside();
}

// As Python's ctypes does.
void ByHandle() {
  const auto control = reinterpret_cast<decltype(&prctl)>(
      dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl"));
  REQUIRE(control(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  OnlyMemory().Program()) == 0);
  LeakInside();
}

void Mildly() {
  Filter(SECCOMP_RET_ALLOW)
      .On({SYS_ptrace}, SECCOMP_RET_KILL_PROCESS)
      .Install();
  LeakInside();
}

void WhileThreadsSample() {
  static std::atomic<int> started = 0;
  static std::atomic<int> rounds = 0;
  for (int i = 0; i < 3; ++i) {
    std::thread([] {
      Churn(100'000);
      ++started;
      for (;; ++rounds) Churn(100'000);
    }).detach();
  }
  // The filter forbids what libc calls as a thread starts.
  while (started < 3 || rounds < 100) {
  }
  Filter filter = OnlyMemory().On({SYS_mprotect, SYS_madvise, SYS_futex},
                                  SECCOMP_RET_ALLOW);
  REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                  SECCOMP_FILTER_FLAG_TSYNC, filter.Program()) == 0);
  LeakInside();
}

void ThenFork() {
  Filter filter = OnlyMemory();
  filter.On({SYS_clone, SYS_set_robust_list, SYS_wait4}, SECCOMP_RET_ALLOW);
#if __GLIBC_PREREQ(2, 41)
  // Its own fork blocks signals.
  filter.On({SYS_rt_sigprocmask}, SECCOMP_RET_ALLOW);
#endif
  filter.Install();
  RunInChild(fork, LeakInside);
  LeakInside();
}

void ThenCrash() {
  OnlyMemory().Install();
  LeakInside();
  __builtin_trap();
}

void ThenUseManyStacks() {
  OnlyMemory().Install();
  LeakFromEachDepth(100);
}

// It allows not even memory, so the heap is prepared beforehand.
void InStrictMode() {
  LeakInside();
  for (int i = 0; i < 2; ++i) Churn(8 << 20);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  for (int i = 0; i < 100; ++i) Churn(8 << 20);
  syscall(SYS_exit, 0);
}

// Not through libc, so we learn of it only when a call is refused.
void Unseen() {
  Filter filter(SECCOMP_RET_ALLOW);
  filter.On({SYS_openat}, SECCOMP_RET_ERRNO | EACCES)
      .On({SYS_getdents64, SYS_geteuid, SYS_mkdirat, SYS_unlinkat, SYS_write},
          SECCOMP_RET_KILL_PROCESS);
  REQUIRE(RawSyscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                     reinterpret_cast<intptr_t>(filter.Program())) == 0);
  LeakInside();
}

void FailToInstall() {
  Filter filter = OnlyMemory();
  const sock_fprog* good = filter.Program();
  const sock_fprog no_return = {1, good->filter};
  const sock_fprog bad_code = {1, reinterpret_cast<sock_filter*>(4096)};
  for (const sock_fprog* program :
       {static_cast<const sock_fprog*>(nullptr),
        reinterpret_cast<const sock_fprog*>(4096), &bad_code, &no_return}) {
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program) == -1);
    REQUIRE(errno == EFAULT || errno == EINVAL);
  }
  LeakInside();
}

void WithoutTimeStampCounter() {
  REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  LeakInside();
}

void EnterJail() {
  REQUIRE(chroot(std::getenv("JAIL")) == 0 && chdir("/") == 0);
  RunInChild(fork, LeakInside);
  LeakInside();
}

void DeleteWorkingDirectory() {
  LeakInside();
  char path[4096];
  REQUIRE(getcwd(path, sizeof path) != nullptr && rmdir(path) == 0);
}

// Runs the program again for each system call, under a filter that kills for
// it. Prints the calls that the program cannot do without.
void ForbidEachCall() {
  constexpr uint32_t kCalls = 452;
  for (uint32_t call = 0; call < kCalls; ++call) {
    const pid_t child = fork();
    if (child == 0) {
      Filter(SECCOMP_RET_ALLOW).On({call}, SECCOMP_RET_KILL_PROCESS).Install();
      execl("/proc/self/exe", "prisoner", "unconfined", nullptr);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    if (status != 0) dprintf(STDOUT_FILENO, "%u ", call);
  }
}

void Unconfined() {
  REQUIRE(Opaque(std::malloc(Opaque(size_t{1} << 60))) == nullptr);
  LeakFromEachDepth(100);
  RunInChild(fork, LeakInside);
}

// As after gVisor or qemu-user, whose filters the test installs.
void ForkWithoutHandlers() {
  LeakInside();
  RunInChild(_Fork, LeakInside);
  RunInChild(
      [] {
        return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
      },
      LeakInside);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(argc, argv,
                     {{"kill", ByPrctl<SECCOMP_RET_KILL_PROCESS>},
                      {"trap", ByPrctl<SECCOMP_RET_TRAP>},
                      {"errno", ByPrctl<SECCOMP_RET_ERRNO | EPERM>},
                      {"seccomp", BySeccomp},
                      {"raw_prctl", ByRawPrctl},
                      {"handle", ByHandle},
                      {"mild", Mildly},
                      {"threads", WhileThreadsSample},
                      {"fork", ThenFork},
                      {"crash", ThenCrash},
                      {"many_stacks", ThenUseManyStacks},
                      {"strict", InStrictMode},
                      {"unseen", Unseen},
                      {"fail_to_install", FailToInstall},
                      {"no_tsc", WithoutTimeStampCounter},
                      {"jail", EnterJail},
                      {"delete_directory", DeleteWorkingDirectory},
                      {"forbid_each_call", ForbidEachCall},
                      {"unconfined", Unconfined},
                      {"fork_without_handlers", ForkWithoutHandlers}});
}

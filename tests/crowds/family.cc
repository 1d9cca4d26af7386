// Services of many processes, and the ways in which a process can end.
// Usage: family SCENARIO [ARGUMENT...]

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstddef>
#include <cstring>
#include <iterator>

#include "tests/harness/subject.h"

namespace heapsift::subject {

constexpr size_t kMiB = 1 << 20;

char** arguments = nullptr;  // Those after the scenario.

size_t Number(int index) { return std::strtoul(arguments[index], nullptr, 10); }

// Large enough to be sampled at the default interval.
SITE void LargeSite(size_t mebibytes) { Leak(mebibytes * kMiB); }

// Each `path` below 2^depth has a stack of its own.
SITE void BranchSite(size_t path, int depth) {
  if (depth == 0) return Leak(16);
  if (path % 2 == 0) return BranchSite(path / 2, depth - 1);
  BranchSite(path / 2, depth - 1);
  asm volatile("nop");  // Keeps the two calls from being merged.
}

void Say(size_t number) { std::printf("%zu\n", number); }

// A daemon leaves the test's process group, so it must also end by itself.
[[noreturn]] void Idle() {
  alarm(300);
  while (true) pause();
}

[[noreturn]] void SayPidAndIdle() {
  Say(getpid());
  Idle();
}

// A page that the file system has no room for raises SIGBUS.
void UseSharedMemory(const char* path, size_t size) {
  const int fd = open(path, O_RDWR | O_CREAT, 0600);
  REQUIRE(ftruncate(fd, static_cast<off_t>(size)) == 0);
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  REQUIRE(pages != MAP_FAILED);
  std::memset(pages, 1, size);
}

// Arguments: the workers, the stacks of each, and a file for 24 MiB.
void Workers() {
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  for (size_t i = 0; i < Number(0); ++i) {
    if (fork() == 0) {
      for (size_t path = 0; path < Number(1); ++path) BranchSite(path, 40);
      REQUIRE(write(ready[1], "", 1) == 1);
      Idle();
    }
    char byte = 0;
    REQUIRE(read(ready[0], &byte, 1) == 1);
  }
  UseSharedMemory(arguments[2], 24 * kMiB);
  SayPidAndIdle();
}

pid_t RunWorker(size_t mebibytes, bool killed) {
  const pid_t child = fork();
  if (child == 0) {
    LargeSite(mebibytes);
    if (killed) raise(SIGKILL);
    _exit(0);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
  return child;
}

// One short-lived worker is killed with 1 GiB, among hundreds of others.
void Recycle() {
  for (int i = 0; i < 30; ++i) RunWorker(2048, /*killed=*/false);
  Say(RunWorker(1024, /*killed=*/true));
  for (int i = 0; i < 300; ++i) RunWorker(16, /*killed=*/i % 2 == 0);
}

void ForkTwice() {
  LargeSite(16);
  if (fork() != 0) _exit(0);
  REQUIRE(setsid() > 0);
  if (fork() != 0) _exit(0);
  SayPidAndIdle();
}

void CallDaemon() {
  LargeSite(16);
  REQUIRE(daemon(1, 1) == 0);
  SayPidAndIdle();
}

void CallDaemonUnsampled() {
  REQUIRE(daemon(1, 1) == 0);
  SayPidAndIdle();
}

// No handler runs in the child, so it keeps its parent's mappings.
void CloneRaw() {
  LargeSite(16);
  const auto child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child != 0) Say(child);
  Idle();
}

void ForbidOpening() {
  sock_filter program[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter = {std::size(program), program};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

void ForkConfined() {
  ForbidOpening();
  if (fork() != 0) Idle();
  LargeSite(16);
  SayPidAndIdle();
}

// Arguments: how, and for chroot the directory.
void End() {
  const std::string_view how = arguments[0];
  if (how == "filter") ForbidOpening();
  if (how == "chroot") REQUIRE(chroot(arguments[1]) == 0);
  LargeSite(16);
  if (how == "kill") raise(SIGKILL);
  if (how == "_exit") _exit(0);
  if (how == "exec") execlp("true", "true", nullptr);
}

// A forked child and an executed one, which ends as the argument says.
void Children() {
  LargeSite(16);
  RunInChild(fork, [] { LargeSite(32); });
  const pid_t child = fork();
  if (child == 0) {
    execl("/proc/self/exe", "family", "end", arguments[0], nullptr);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  namespace subject = heapsift::subject;
  // Unbuffered, so that printing allocates nothing.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  subject::arguments = argv + 2;
  return subject::RunScenario(
      argc, argv,
      {{"workers", subject::Workers},
       {"recycle", subject::Recycle},
       {"fork_twice", subject::ForkTwice},
       {"daemon", subject::CallDaemon},
       {"unsampled_daemon", subject::CallDaemonUnsampled},
       {"idle", subject::SayPidAndIdle},
       {"clone", subject::CloneRaw},
       {"fork_confined", subject::ForkConfined},
       {"end", subject::End},
       {"children", subject::Children}});
}

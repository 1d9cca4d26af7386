// Holds some memory, and then ends in the way that it is told to.
// Usage: holdout HOW [MEBIBYTES].

#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void* Hold(size_t size) { return Opaque(malloc(size)); }
SITE void Swell() { REQUIRE(Opaque(malloc(256 << 10)) != nullptr); }
SITE void* Swollen() { return Opaque(malloc(300 << 20)); }
SITE void* InChild() { return Opaque(malloc(30 << 20)); }
SITE void MapForAWhile() {
  constexpr size_t kSize = 100 << 20;
  munmap(Opaque(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
         kSize);
}
SITE void AskTooMuch() { REQUIRE(Opaque(malloc(size_t{1} << 50)) == nullptr); }

namespace {

void* held = nullptr;

// Takes thousands of samples at an even pace, and prints its total now and
// then. It does not touch the blocks.
void SwellUntilKilled() {
  for (size_t blocks = 1; blocks < 60'000; ++blocks) {
    Swell();
    if (blocks % 100 == 0) {
      std::printf("%zu\n", blocks << 18);
      std::fflush(stdout);
    }
    usleep(1000);
  }
}

// Two at once, which free their blocks on the way out.
void RunWorkers() {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  for (const size_t mebibytes : {30, 10}) {
    if (fork() != 0) continue;
    void* block = Hold(mebibytes << 20);
    close(ends[1]);
    char nothing = 0;
    REQUIRE(read(ends[0], &nothing, 1) == 0);
    // Endings are timed by the coarse clock.
    usleep(50'000);
    free(block);
    exit(0);
  }
  close(ends[1]);
  while (wait(nullptr) > 0) continue;
}

// It holds less than its parent once did, and frees that on the way out.
void RunLateChild() {
  free(Swollen());
  const pid_t child = fork();
  if (child == 0) {
    free(InChild());
    free(held);
    exit(0);
  }
  std::printf("%d\n", child);
  wait(nullptr);
}

void RunThread() {
  pthread_t thread;
  const auto work = [](void*) -> void* {
    Churn(8 << 20);
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, nullptr, work, nullptr) == 0);
  REQUIRE(pthread_join(thread, nullptr) == 0);
}

void JumpOutOfHandlerAndDie() {
  static sigjmp_buf place;
  signal(SIGINT, [](int) { siglongjmp(place, 1); });
  if (sigsetjmp(place, 1) == 0) raise(SIGINT);
  raise(SIGKILL);
}

void RaiseAgainFromHandler() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { raise(signal); };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGTERM, &action, nullptr);
  raise(SIGTERM);
}

void ExitInStrictMode() {
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  syscall(SYS_exit, 0);
}

int Main(int argc, char** argv) {
  held = Hold(std::strtoul(argc > 2 ? argv[2] : "20", nullptr, 10) << 20);
  return RunScenario(argc, argv,
                     {
                         {"exit", [] {}},
                         {"_exit", [] { _exit(0); }},
                         {"quick_exit", [] { quick_exit(0); }},
                         {"exit_group", [] { syscall(SYS_exit_group, 0); }},
                         {"pthread_exit", [] { pthread_exit(nullptr); }},
                         {"kill", [] { raise(SIGKILL); }},
                         {"raise", [] { raise(SIGTERM); }},
                         {"kill_itself", [] { kill(getpid(), SIGINT); }},
                         {"raise_again", RaiseAgainFromHandler},
                         {"jump", JumpOutOfHandlerAndDie},
                         {"thread_exit", [] { syscall(SYS_exit, 0); }},
                         {"strict", ExitInStrictMode},
                         {"thread", RunThread},
                         {"map", MapForAWhile},
                         {"tidy_exit", [] { free(held); }},
                         {"fail", AskTooMuch},
                         {"stay", [] { pause(); }},
                         {"swell", SwellUntilKilled},
                         {"workers", RunWorkers},
                         {"late_child", RunLateChild},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

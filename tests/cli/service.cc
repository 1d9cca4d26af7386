// A process for `heapsift ps`, `dump` and `set` to look at. Its blocks are
// large enough to be sampled at the default interval.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "tests/harness/subject.h"

using heapsift::subject::Churn;
using heapsift::subject::Leak;

// clang-format off
constexpr int kInlinedLine = __LINE__ + 1;
extern "C" [[gnu::always_inline]] inline void InlinedHelper() { Leak(32 << 20); }
constexpr int kCallerLine = __LINE__ + 1;
SITE void OldLeak() { InlinedHelper(); }
// clang-format on
SITE void Spike() { Churn(128 << 20); }
SITE void NewLeak() { Leak(64 << 20); }

namespace {

// Prints a line once idle, and another after each SIGUSR1, which makes it leak.
void Wait() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  for (int signal = 0;; NewLeak()) {
    dprintf(STDOUT_FILENO, "%d %d\n", kInlinedLine, kCallerLine);
    REQUIRE(sigwait(&signals, &signal) == 0);
  }
}

void LeakAndWait() {
  OldLeak();
  Spike();
  Wait();
}

void LeaveItToAThread() {
  std::thread([main_thread = pthread_self()] {
    pthread_join(main_thread, nullptr);
    LeakAndWait();
  }).detach();
  pthread_exit(nullptr);
}

void LeakFromGeneratedCode() {
  // sub $8,%rsp; call *%rsi; add $8,%rsp; ret
  constexpr char kCode[] = "\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3";
  void* code = mmap(nullptr, sizeof kCode, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(code != MAP_FAILED);
  std::memcpy(code, kCode, sizeof kCode);
  char path[64];
  std::snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = std::fopen(path, "w");
  REQUIRE(map != nullptr);
  std::fprintf(map,
               "%p b replaced\nnot a line\n%lx b hot\x1b[2J\n%p b half-writt",
               code, reinterpret_cast<unsigned long>(code), code);
  std::fclose(map);
  reinterpret_cast<void (*)(size_t, void* (*)(size_t))>(code)(32 << 20,
                                                              std::malloc);
  Wait();
}

}  // namespace

int main(int argc, char** argv) {
  return heapsift::subject::RunScenario(argc, argv,
                                        {{"leak", LeakAndWait},
                                         {"wait", Wait},
                                         {"thread", LeaveItToAThread},
                                         {"jit", LeakFromGeneratedCode}});
}

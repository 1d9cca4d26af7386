// A long-running program with a known heap.

#include <csignal>

#include "tests/harness/subject.h"

using heapsift::subject::Churn;
using heapsift::subject::Opaque;

namespace {

constexpr int kPoolSize = 20'000;
void* pool[kPoolSize];

void Say(std::string_view line) {
  REQUIRE(write(STDOUT_FILENO, line.data(), line.size()) > 0);
}

}  // namespace

SITE void Cache() { Opaque(std::malloc(8 << 20)); }
SITE void Spike() { Churn(64 << 20); }
SITE void Growing() { Opaque(std::malloc(1000)); }
SITE void Shrinking() {
  for (void*& block : pool) block = Opaque(std::malloc(100));
}
SITE void PlantedLeak() {
  for (int i = 0; i < 100; ++i) Opaque(std::malloc(3000));
}

// One site grows and one shrinks all the time. SIGUSR1 plants a leak, SIGHUP
// plants it and dies at once, SIGUSR2 executes the program again, and SIGTERM
// ends it cleanly.
int main(int /*argc*/, char** argv) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGUSR1, SIGUSR2, SIGTERM}) {
    sigaddset(&signals, signal);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Cache();
  Spike();
  Shrinking();
  for (int round = 0; round < kPoolSize; ++round) {
    Growing();
    std::free(pool[round]);
    if (round == 0) Say("ready\n");
    const timespec pause = {0, 10'000'000};
    const int signal = sigtimedwait(&signals, nullptr, &pause);
    if (signal == SIGTERM) break;
    if (signal == SIGUSR2) REQUIRE(execv(argv[0], argv) == 0);
    if (signal == SIGUSR1 || signal == SIGHUP) {
      PlantedLeak();
      if (signal == SIGHUP) raise(SIGKILL);
      Say("leaked\n");
    }
  }
  return 0;
}

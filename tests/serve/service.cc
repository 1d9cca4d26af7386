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

// Each path has a stack of its own.
SITE void Wander(unsigned path, int turns) {
  if (turns == 0) return Churn(1000);
  // NOLINTNEXTLINE(bugprone-branch-clone): the calls must have two addresses.
  if (path % 2 == 0) {
    Wander(path / 2, turns - 1);
    asm volatile("nop");
  } else {
    Wander(path / 2, turns - 1);
  }
}

// At each SIGUSR1 it takes more paths, and in time comes back to the first.
[[noreturn]] void WanderInRounds(const sigset_t& signals) {
  constexpr int kTurns = 11;
  constexpr int kPathsInARound = 700;
  unsigned path = 0;
  for (int round = 0;; ++round) {
    for (int i = 0; i < kPathsInARound; ++i) Wander(path++, kTurns);
    char line[32];
    std::snprintf(line, sizeof line, "round %d\n", round);
    Say(line);
    while (sigwaitinfo(&signals, nullptr) != SIGUSR1) continue;
  }
}

// One site grows and one shrinks all the time. SIGUSR1 plants a leak, SIGHUP
// plants it and dies at once, SIGUSR2 executes the program again, and SIGTERM
// ends it cleanly. With the argument "wander", it does only that.
int main(int argc, char** argv) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGUSR1, SIGUSR2, SIGTERM}) {
    sigaddset(&signals, signal);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  if (argc > 1 && std::string_view(argv[1]) == "wander")
    WanderInRounds(signals);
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

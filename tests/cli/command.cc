// Commands for `heapsift run` to run.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

using heapsift::subject::Opaque;

// Large enough to be sampled at the default interval.
SITE void LeakBlock() { Opaque(std::malloc(64 << 20)); }

namespace {

void LeakAndQuit() {
  LeakBlock();
  _exit(3);
}

sigset_t BlockSignals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  return all;
}

// Prints the number of each signal that arrives, until SIGTERM.
void PrintSignals() {
  const sigset_t all = BlockSignals();
  dprintf(STDOUT_FILENO, "ready\n");
  for (int signal = 0; signal != SIGTERM;) {
    REQUIRE(sigwait(&all, &signal) == 0);
    dprintf(STDOUT_FILENO, "%d\n", signal);
  }
}

void SignalParent() {
  BlockSignals();
  kill(getppid(), SIGUSR1);
  PrintSignals();
}

}  // namespace

int main(int argc, char** argv) {
  return heapsift::subject::RunScenario(argc, argv,
                                        {{"leak", LeakBlock},
                                         {"quit", LeakAndQuit},
                                         {"signals", PrintSignals},
                                         {"signal_parent", SignalParent}});
}

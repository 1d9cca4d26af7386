// Holds some memory, and then ends in the way that it is told to.
// Usage: service HOW [MEBIBYTES].

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void* Hold(size_t size) { return Opaque(malloc(size)); }
SITE void Swell() { REQUIRE(Opaque(malloc(256 << 10)) != nullptr); }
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

// The parent holds little, as a master does.
void RunWorkers() {
  for (const size_t mebibytes : {30, 10}) {
    RunInChild(fork, [=] { Hold(mebibytes << 20); });
  }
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
                         {"tidy_exit", [] { free(held); }},
                         {"fail", AskTooMuch},
                         {"stay", [] { pause(); }},
                         {"swell", SwellUntilKilled},
                         {"workers", RunWorkers},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

// Makes child processes. Usage: forker SCENARIO fork|_Fork.

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void* BeforeFork() { return Opaque(std::malloc(1000)); }
SITE void InParent() { Leak(2000); }
SITE void InChild(size_t size) { Leak(size); }

namespace {

pid_t (*fork_function)();

// The child frees one of two inherited blocks. Prints the child's id.
void OneChild() {
  BeforeFork();
  void* block = BeforeFork();
  const pid_t child = RunInChild(fork_function, [block] {
    std::free(block);
    InChild(3000);
  });
  InParent();
  std::printf("%d\n", child);
}

void IdleChild() {
  BeforeFork();
  RunInChild(fork_function, [] {});
}

// Every child starts from the same sampler state, and does the same work.
void Twins(int children, int blocks, size_t size) {
  BeforeFork();
  for (int i = 0; i < children; ++i) {
    RunInChild(fork_function, [=] {
      for (int j = 0; j < blocks; ++j) InChild(size);
    });
  }
}

void BusyTwins() { Twins(8, 2000, 40'000); }

// The default interval times ln 2: a block of this size is sampled half the
// time.
void CoinTossTwins() { Twins(40, 1, 363'409); }

// Other threads are often inside the profiler at the moment of the fork.
void UnderLoad() {
  std::atomic<bool> stop = false;
  std::array<std::thread, 2> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&stop] {
      while (!stop) Churn(500);
    });
  }
  for (int i = 0; i < 50; ++i) RunInChild(fork_function, [] { InChild(3000); });
  stop = true;
  for (std::thread& thread : threads) thread.join();
}

int Main(int argc, char** argv) {
  REQUIRE(argc == 3);
  fork_function = std::string_view(argv[2]) == "_Fork" ? _Fork : fork;
  return RunScenario(argc, argv,
                     {
                         {"one_child", OneChild},
                         {"idle_child", IdleChild},
                         {"busy_twins", BusyTwins},
                         {"coin_toss_twins", CoinTossTwins},
                         {"under_load", UnderLoad},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

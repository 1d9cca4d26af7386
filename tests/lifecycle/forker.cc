// Makes child processes. Usage: forker SCENARIO fork|_Fork.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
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

// Each value of `path` gives another stack.
[[gnu::noinline]] void LeakBy(unsigned path, int depth) {
  if (depth == 0) {
    Leak(8);
  } else if (path % 2 == 0) {
    LeakBy(path / 2, depth - 1);
    asm volatile("# even");
  } else {
    LeakBy(path / 2, depth - 1);
    asm volatile("# odd");
  }
}

// The child takes one sample, and is killed. Prints its id.
void ChildOfLargeParent() {
  for (unsigned path = 0; path < 40'000; ++path) LeakBy(path, 30);
  InParent();
  const pid_t child = fork_function();
  if (child == 0) {
    InChild(3000);
    raise(SIGKILL);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
  std::printf("%d\n", child);
}

void RequireNoLedgerInChild() {
  BeforeFork();
  RunInChild(fork_function, [] {
    static char maps[1 << 16];
    const int file = open("/proc/self/maps", O_RDONLY);
    for (ssize_t size = 0, got = 1; got > 0; size += got) {
      got = read(file, maps + size, sizeof maps - 1 - size);
    }
    REQUIRE(std::strstr(maps, "[stack]") != nullptr);
    REQUIRE(std::strstr(maps, ".ledger") == nullptr);
  });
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
                         {"large_parent", ChildOfLargeParent},
                         {"no_ledger_in_child", RequireNoLedgerInChild},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

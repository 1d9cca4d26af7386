// A service that does what its arguments say, in order.
// Usage: actor STEP[=NUMBER]...

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <random>
#include <thread>

#include "malloc_hooks/heapsift.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {

constexpr size_t kBlock = 1024;
constexpr size_t kMiB = 1 << 20;

std::atomic<bool> told_to_continue = false;
void* held_blocks = nullptr;  // Each holds the address of the next.

[[gnu::always_inline]] inline void LeakBlocks(size_t bytes) {
  for (size_t i = 0; i < bytes / kBlock; ++i) Leak(kBlock);
}

SITE void FirstSite(size_t bytes) { LeakBlocks(bytes); }
SITE void SecondSite(size_t bytes) { LeakBlocks(bytes); }
SITE void ThirdSite(size_t bytes) { LeakBlocks(bytes); }
SITE void LargeSite(size_t bytes) { Leak(bytes); }

SITE void ChurnSite(size_t bytes) {
  for (size_t i = 0; i < bytes / kBlock; ++i) Churn(kBlock);
}

SITE void HoldSite(size_t bytes) {
  for (size_t i = 0; i < bytes / kBlock; ++i) {
    void* block = Opaque(std::malloc(kBlock));
    REQUIRE(block != nullptr);
    *static_cast<void**>(block) = held_blocks;
    held_blocks = block;
  }
}

void Release(size_t) {
  while (void* block = held_blocks) {
    held_blocks = *static_cast<void**>(block);
    std::free(block);
  }
}

// Each `path` below 2^depth has a stack of its own.
SITE void* BranchSite(size_t path, int depth, size_t size) {
  if (depth == 0) return Opaque(std::malloc(size));
  if (path % 2 == 0) return Opaque(BranchSite(path / 2, depth - 1, size));
  void* block = Opaque(BranchSite(path / 2, depth - 1, size));
  asm volatile("nop");  // Keeps the two calls from being merged.
  return block;
}

void LeakFromManyStacks(size_t count) {
  for (size_t path = 0; path < count; ++path) {
    REQUIRE(BranchSite(path, 16, kBlock) != nullptr);
  }
}

// Holds at most 256 KiB.
void AllocateUntilTold(size_t seed) {
  std::minstd_rand random(seed);
  void* blocks[64] = {};
  while (!told_to_continue) {
    void*& block = blocks[random() % std::size(blocks)];
    const size_t size = 1 + random() % 4096;
    if (random() % 8 == 0) {
      block = std::realloc(block, size);
    } else {
      std::free(block);
      block = BranchSite(random(), 7, size);
    }
    REQUIRE(block != nullptr);
  }
  for (void* block : blocks) std::free(block);
}

void SayWaiting() {
  told_to_continue = false;
  std::puts("waiting");
}

void Idle(size_t) {
  SayWaiting();
  while (!told_to_continue) usleep(1000);
}

void Load(size_t threads) {
  if (threads == 1) {
    SayWaiting();
    return AllocateUntilTold(threads);
  }
  std::thread other(AllocateUntilTold, threads);
  Load(threads - 1);
  other.join();
}

void Dump(size_t count) {
  char path[4096];
  for (size_t i = 0; i < count; ++i) {
    const int error = heapsift_dump(path, sizeof path);
    std::puts(error == 0 ? path : std::strerror(error));
  }
}

void RunShortLivedChildren(size_t count) {
  for (size_t i = 0; i < count; ++i) {
    RunInChild(fork, [] {
      LargeSite(16 * kMiB);
      _exit(0);
    });
  }
}

// Leaves the profiler only `headroom` bytes to map.
void LimitAddressSpace(size_t headroom) {
  // The heap gets its room first, and keeps it.
  REQUIRE(mallopt(M_TRIM_THRESHOLD, 1 << 30) == 1);
  REQUIRE(mallopt(M_MMAP_MAX, 0) == 1);
  Churn(32 * kMiB);
  size_t pages = 0;
  FILE* statm = std::fopen("/proc/self/statm", "r");
  REQUIRE(statm != nullptr && std::fscanf(statm, "%zu", &pages) == 1);
  std::fclose(statm);
  const rlim_t bytes = pages * getpagesize() + headroom;
  const rlimit limit = {bytes, bytes};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
}

void LockMemory(size_t) {
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) std::puts("cannot lock");
}

// With no descriptor to be had, the process cannot create a ledger.
void SampleWithoutDescriptors(size_t interval) {
  rlimit usual = {};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none = {0, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  REQUIRE(heapsift_set_sample_bytes(interval) == 0);
  FirstSite(kBlock);
  REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
}

// As some shells do, against the rules.
void SampleInVforkChild(size_t) {
  REQUIRE(heapsift_set_sample_bytes(1) == 0);
  const pid_t child = vfork();
  if (child == 0) {
    FirstSite(kBlock);
    _exit(0);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
}

// Each child returns from the handler into the sample that was under way.
void ForkInSignalHandler(size_t count) {
  static std::atomic<bool> is_child = false;
  static std::atomic<size_t> forks = 0;
  std::signal(SIGALRM, [](int) {
    const pid_t child = fork();
    int status = 0;
    is_child = child == 0;
    REQUIRE(is_child || (waitpid(child, &status, 0) == child && status == 0));
    ++forks;
  });
  // A free that takes no lock of glibc's, which fork would wait for.
  for (size_t armed = 0; forks < count && !is_child; Churn(64)) {
    if (armed == forks) ualarm(100 + armed++, 0);
  }
  if (is_child) _exit(0);
}

struct Step {
  std::string_view name;
  void (*run)(size_t number);
};

constexpr Step kSteps[] = {
    {"first", FirstSite},
    {"second", SecondSite},
    {"third", ThirdSite},
    {"large", LargeSite},
    {"churn", ChurnSite},
    {"hold", HoldSite},
    {"release", Release},
    {"stacks", LeakFromManyStacks},
    {"sleep_ms", [](size_t millis) { usleep(millis * 1000); }},
    // These two print "waiting", and go on until SIGUSR1.
    {"idle", Idle},
    {"load", Load},
    {"dump", Dump},
    {"interval",
     [](size_t bytes) { REQUIRE(heapsift_set_sample_bytes(bytes) == 0); }},
    {"children", RunShortLivedChildren},
    {"no_descriptors", SampleWithoutDescriptors},
    {"vfork", SampleInVforkChild},
    {"handler_forks", ForkInSignalHandler},
    {"headroom", LimitAddressSpace},
    {"mlockall", LockMemory},
    {"kill", [](size_t) { raise(SIGKILL); }},
};

void RunSteps(char** steps);

// These hand the remaining steps to another process or image.
bool HandOver(char** steps) {
  const std::string_view name = steps[0];
  if (name == "fork") {
    RunInChild(fork, [&] { RunSteps(steps + 1); });
  } else if (name == "exec") {
    REQUIRE(execv("/proc/self/exe", steps) == 0);
  }
  return name == "fork";
}

void RunSteps(char** steps) {
  for (; *steps != nullptr && !HandOver(steps); ++steps) {
    const std::string_view text = *steps;
    const size_t equals = text.find('=');
    char* unit = nullptr;
    size_t number = std::strtoull(
        equals == text.npos ? "1" : *steps + equals + 1, &unit, 10);
    if (*unit == 'K') number <<= 10;
    if (*unit == 'M') number <<= 20;
    const Step* step = std::find_if(
        std::begin(kSteps), std::end(kSteps), [&](const Step& known) {
          return known.name == text.substr(0, equals);
        });
    REQUIRE(step != std::end(kSteps));
    step->run(number);
  }
}

}  // namespace heapsift::subject

int main(int, char** argv) {
  // Unbuffered, so that printing allocates nothing.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  std::signal(SIGUSR1, [](int) { heapsift::subject::told_to_continue = true; });
  heapsift::subject::RunSteps(argv + 1);
}

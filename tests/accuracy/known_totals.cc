// Allocates in a named pattern, and prints what it really did: one line
// "SITE SIZE ALLOCATED LIVE" for each site and block size.
//
// Usage: known_totals PATTERN DIVISOR. The full amount of work gives each site
// a hundred samples or more at the default interval; DIVISOR scales it down.

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void* FirstSite(size_t size) { return Opaque(malloc(size)); }
SITE void* SecondSite(size_t size) { return Opaque(malloc(size)); }
SITE void* Resize(void* block, size_t size) {
  return Opaque(realloc(block, size));
}
SITE void* Nudge(void* block, size_t size) {
  return Opaque(realloc(block, size));
}

namespace {

constexpr size_t kDefaultInterval = size_t{512} << 10;

struct Counts {
  long allocated = 0;
  long live = 0;
};

std::map<std::pair<std::string_view, size_t>, Counts> truth;
int divisor = 1;

int Scaled(int count) { return count / divisor; }

void Record(std::string_view site, size_t size, long allocated, long live) {
  Counts& counts = truth[{site, size}];
  counts.allocated += allocated;
  counts.live += live;
}

void KeepOrFree(std::string_view site, void* block, size_t size, bool keep) {
  REQUIRE(block != nullptr);
  Record(site, size, 1, keep ? 1 : 0);
  if (!keep) free(block);
}

void EveryEntryPoint() {
  constexpr size_t kSize = 40'002;
  const size_t page = getpagesize();
  const size_t in_pages = (kSize + page - 1) / page * page;
  for (const EntryPoint& entry : AllEntryPoints()) {
    std::vector<void*> blocks(Scaled(4000));
    // All are live at once, so that a missed free cannot hide behind a later
    // sample at the same address.
    for (void*& block : blocks) block = entry.allocate(kSize);
    for (size_t i = 0; i < blocks.size(); ++i) {
      const bool keep = i % 4 == 0;
      Record(entry.site, entry.rounds_to_pages ? in_pages : kSize, 1,
             keep ? 1 : 0);
      if (!keep) entry.release(blocks[i], kSize);
    }
  }
}

// Scaling a site's sum by its mean size gets this wrong.
void TinyAndHuge() {
  for (int i = 0; i < Scaled(4'000'000); ++i) {
    const size_t size = i % 50'000 == 0 ? 4 * kDefaultInterval : 24;
    KeepOrFree("FirstSite", FirstSite(size), size, i % 3 == 0);
  }
}

// Here a weight of interval / size is furthest from the right one.
void NearTheInterval() {
  for (int i = 0; i < Scaled(6000); ++i) {
    const size_t size = kDefaultInterval / 2 << (i % 3);
    KeepOrFree("FirstSite", FirstSite(size), size, i % 20 == 0);
  }
}

// The period is the interval: a fixed stride would always hit the same site.
void Periodic() {
  constexpr size_t kSmall = 8192;
  constexpr size_t kLarge = kDefaultInterval - kSmall;
  for (int i = 0; i < Scaled(16'000); ++i) {
    KeepOrFree("FirstSite", FirstSite(kSmall), kSmall, i % 4 == 0);
    KeepOrFree("SecondSite", SecondSite(kLarge), kLarge, i % 64 == 0);
  }
}

// Blocks grow and shrink, in place and by moving.
void ReallocChains() {
  constexpr size_t kFirst = 20'000;
  constexpr size_t kSteps[] = {20'001, 90'000, 300'000, 100, 50'000};
  constexpr size_t kLast = 30'000;
  for (int i = 0; i < Scaled(4000); ++i) {
    void* block = FirstSite(kFirst);
    Record("FirstSite", kFirst, 1, 0);
    for (const size_t size : kSteps) {
      block = Resize(block, size);
      Record("Resize", size, 1, 0);
    }
    KeepOrFree("Resize", Resize(block, kLast), kLast, i % 2 == 0);
  }
}

// Blocks change by a few bytes at a time, in turns. Another thread frees some,
// and others take a long step down.
void CreepingBlocks() {
  constexpr size_t kStep = 40;
  constexpr size_t kLast = 152'000;
  std::vector<void*> blocks(600);
  for (size_t size = 140'000; size < kLast; size += kStep) {
    for (void*& block : blocks) block = Nudge(Resize(block, size), size + 1);
    Record("Resize", size, std::ssize(blocks), 0);
    Record("Nudge", size + 1, std::ssize(blocks), 0);
  }
  for (void*& block : blocks) block = Resize(block, kLast);
  Record("Resize", kLast, std::ssize(blocks), std::ssize(blocks) / 2);
  std::thread([&] {
    for (size_t i = 0; i < blocks.size(); i += 4) free(blocks[i]);
  }).join();
  for (size_t i = 1; i < blocks.size(); i += 4) free(Resize(blocks[i], 100));
  Record("Resize", 100, std::ssize(blocks) / 4, 0);
}

// The block stays live, and can still be freed; the failure counts for nothing.
void FailedReallocs() {
  constexpr size_t kSize = 40'000;
  for (int i = 0; i < Scaled(4000); ++i) {
    void* block = FirstSite(kSize);
    REQUIRE(Resize(block, PTRDIFF_MAX / 2) == nullptr);
    KeepOrFree("FirstSite", block, kSize, i % 2 == 0);
  }
  Record("Resize", kSize, 0, 0);
}

// No thread lives for a whole interval, so only first intervals count.
void ShortLivedThreads() {
  constexpr size_t kSize = 20'000;
  for (int i = 0; i < Scaled(3000); ++i) {
    std::thread([] {
      KeepOrFree("FirstSite", FirstSite(kSize), kSize, true);
      KeepOrFree("SecondSite", SecondSite(kSize), kSize, false);
    }).join();
  }
}

void FreesOnAnotherThread() {
  constexpr size_t kSize = 30'000;
  std::vector<void*> blocks(Scaled(8000));
  std::thread producer([&] {
    for (void*& block : blocks) block = FirstSite(kSize);
  });
  producer.join();
  for (size_t i = 0; i < blocks.size(); ++i) {
    KeepOrFree("FirstSite", blocks[i], kSize, i % 4 == 0);
  }
}

// Threads free each other's blocks while those addresses are being reused.
void RacingThreads() {
  constexpr size_t kSize = 20'000;
  constexpr size_t kSlots = 2000;
  static std::array<std::atomic<void*>, kSlots> slots;
  const int rounds = Scaled(80'000);
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([rounds] {
      for (int i = 0; i < rounds; ++i) {
        free(slots[i % kSlots].exchange(Resize(FirstSite(kSize / 2), kSize)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  const long allocated = rounds * static_cast<long>(threads.size());
  Record("FirstSite", kSize / 2, allocated, 0);
  Record("Resize", kSize, allocated, kSlots);
}

void ZeroAndOneByte() {
  for (int i = 0; i < 100; ++i) {
    KeepOrFree("FirstSite", FirstSite(0), 0, i % 2 == 0);
    KeepOrFree("SecondSite", SecondSite(1), 1, i % 2 == 0);
  }
}

int Main(int argc, char** argv) {
  REQUIRE(argc == 3);
  divisor = static_cast<int>(std::strtol(argv[2], nullptr, 10));
  const int status =
      RunScenario(argc, argv,
                  {
                      {"every_entry_point", EveryEntryPoint},
                      {"tiny_and_huge", TinyAndHuge},
                      {"near_the_interval", NearTheInterval},
                      {"periodic", Periodic},
                      {"realloc_chains", ReallocChains},
                      {"creeping_blocks", CreepingBlocks},
                      {"failed_reallocs", FailedReallocs},
                      {"short_lived_threads", ShortLivedThreads},
                      {"frees_on_another_thread", FreesOnAnotherThread},
                      {"racing_threads", RacingThreads},
                      {"zero_and_one_byte", ZeroAndOneByte},
                  });
  for (const auto& [key, counts] : truth) {
    const auto& [site, size] = key;
    std::printf("%.*s %zu %ld %ld\n", static_cast<int>(site.size()),
                site.data(), size, counts.allocated, counts.live);
  }
  return status;
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

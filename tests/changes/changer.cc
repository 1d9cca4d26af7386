// Scenes for `diff`, for churn and for the page. Those that last print "N s" as
// each second passes.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/subject.h"

using heapsift::subject::Leak;
using heapsift::subject::Opaque;

namespace {

constexpr size_t kMiB = 1 << 20;

[[gnu::always_inline]] inline void* Filled(size_t size) {
  return Opaque(std::memset(Opaque(std::malloc(size)), 1, size));
}

// Calls `step` with its number, about a hundred times a second.
[[noreturn]] void Live(const std::function<void(int)>& step) {
  for (int tick = 1;; ++tick) {
    step(tick);
    usleep(10'000);
    if (tick % 100 == 0) dprintf(STDOUT_FILENO, "%d s\n", tick / 100);
  }
}

}  // namespace

SITE size_t Tiny(std::string copy) {
  return Opaque(copy.data()) != nullptr ? copy.size() : 0;
}  // NOLINT(performance-unnecessary-value-param)
SITE void PassByValue() {
  static const std::string key(20, 'k');
  for (int i = 0; i < 200; ++i) Tiny(key);
}
SITE void Big() { std::free(Opaque(std::malloc(60'000))); }
SITE void WarmUp() {
  for (int i = 0; i < 3'000'000; ++i) std::free(Opaque(std::malloc(24)));
}

SITE void AtOnce() { std::free(Opaque(std::malloc(100))); }
SITE void* Outlived() { return Opaque(std::malloc(100)); }
SITE void* Resized() { return Opaque(std::malloc(100)); }
SITE void* Slept() { return Opaque(std::malloc(100)); }
SITE void Kept() { Opaque(std::malloc(100)); }

SITE void Remember() { Filled(1200); }
#define HANDLER(name) \
  SITE void name() { Remember(); }
#define FOUR(apply, prefix) \
  apply(prefix##1) apply(prefix##2) apply(prefix##3) apply(prefix##4)
#define TWELVE(apply) FOUR(apply, Get) FOUR(apply, Put) FOUR(apply, List)
TWELVE(HANDLER)

SITE void Descend(int depth) {  // NOLINT(misc-no-recursion)
  if (depth > 0) return Descend(depth - 1);
  std::free(Opaque(std::malloc(kMiB)));
}

SITE void Serve(size_t size) { Filled(size); }
SITE void Config() { Filled(20 * kMiB); }
SITE void* Load() { return Filled(100 * kMiB); }

SITE void FillCache() {
  static std::vector<void*> cache(25'000);
  for (void*& block : cache) block = Filled(4096);
}
std::list<std::string> audit;
SITE void Audit(int number) {
  audit.push_back(std::string(1500, 'a') + std::to_string(number) +
                  std::string(3000, 'b'));
}

namespace {

void Calls() {
  for (int i = 0; i < 20'000; ++i) {
    for (int j = 0; j < 4; ++j) Big();
    PassByValue();
  }
}

void Lifetimes() {
  for (int i = 0; i < 40; ++i) {
    AtOnce();
    void* outlived = Outlived();
    AtOnce();
    std::free(outlived);
    std::free(Opaque(std::realloc(Resized(), 5000)));
    void* slept = Slept();
    Kept();
    usleep(20'000);
    std::free(slept);
  }
}

// Under a filter of its own, a process may read only the coarse clock.
void FilteredLifetimes() {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog filter = {1, &allow};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  Lifetimes();
}

// By an instruction of its own, which no hook sees.
void WithoutCounter() {
  AtOnce();
#ifdef __x86_64__
  int64_t result = SYS_prctl;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(PR_SET_TSC), "S"(PR_TSC_SIGSEGV)
               : "rcx", "r11", "memory");
#endif
  AtOnce();
  _exit(0);
}

// Blocks of many sizes, whose numbers do not change.
void Steady() {
  for (int i = 0; i < 100'000; ++i) Leak(200);
  for (int i = 0; i < 3000; ++i) Leak(4000);
  for (int i = 0; i < 10; ++i) Leak(100'000);
  for (int i = 0; i < 3; ++i) Leak(kMiB);
  Leak(2 * kMiB);
  for (int i = 0; i < 3000; ++i) Remember();
}

void TwelveCallers() {
  Live([](int) {
#define CALL(name) name();
    TWELVE(CALL)
  });
}

// The large tenant has all of its memory first, and then the small one grows.
void Tenants() {
  std::thread([] {
    pthread_setname_np(pthread_self(), "big");
    for (int i = 0; i < 1000; ++i) Serve(100'000);
  }).join();
  std::thread([] {
    pthread_setname_np(pthread_self(), "small");
    Live([](int) { Serve(100'000); });
  }).join();
}

// A parent with a large table and many idle sites, and workers that leak for a
// while, from their second second on.
void Workers() {
  FillCache();
  for (int depth = 0; depth < 120; ++depth) Descend(depth);
  for (int worker = 0; worker < 3; ++worker) {
    if (fork() != 0) continue;
    sleep(2);
    for (int i = 0; i < 200; ++i) {
      Serve(50'000);
      usleep(10'000);
    }
    pause();
  }
  Live([](int) {});
}

void Step(bool is_undone) {
  Config();
  usleep(1'100'000);
  Config();
  void* loaded = Load();
  if (is_undone) {
    usleep(500'000);
    Config();
    std::free(loaded);
  }
  Live([](int) {});
}

}  // namespace

int main(int argc, char** argv) {
  return heapsift::subject::RunScenario(
      argc, argv,
      {{"calls", Calls},
       {"calls_after_warm_up",
        [] {
          WarmUp();
          Live([](int) { PassByValue(); });
        }},
       {"lifetimes", Lifetimes},
       {"filtered_lifetimes", FilteredLifetimes},
       {"without_counter", WithoutCounter},
       {"steady", Steady},
       {"freed_at_exit", [] { std::free(Load()); }},
       {"twelve_callers", TwelveCallers},
       {"tenants", Tenants},
       {"workers", Workers},
       {"step", [] { Step(false); }},
       {"spike", [] { Step(true); }},
       {"leak_beside_cache", [] {
          FillCache();
          Live([](int tick) {
            for (int i = 0; tick > 300 && i < 8; ++i) Audit(tick);
          });
        }}});
}

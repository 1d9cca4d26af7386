// Usage: two_leaks child | threads | untouched | once
//
// `child` has a parent that churns and a child that leaks, whose pid it prints.
// `threads` leaks in the threads "big" and "small". `untouched` leaks 100
// MiB/s, of which little is resident. `once` leaks, and exits.

#include <pthread.h>

#include <cstdio>
#include <cstring>
#include <thread>

#include "tests/harness/subject.h"

using heapsift::subject::Churn;
using heapsift::subject::Opaque;

SITE void StartUp() { Opaque(std::malloc(8 << 20)); }
SITE void Leak(size_t size) { memset(Opaque(std::malloc(size)), 1, size); }

namespace {

[[noreturn]] void LeakForever(const char* thread, size_t size) {
  pthread_setname_np(pthread_self(), thread);
  for (int round = 0; round < 6000; ++round) {
    Leak(size);
    // A process follows `heapsift set` only as it allocates.
    Churn(1 << 20);
    usleep(10'000);
  }
  _exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view scene = argc == 2 ? argv[1] : "";
  StartUp();
  if (scene == "once") {
    for (int i = 0; i < 10'000; ++i) Leak(1000 + i % 7 * 300);
    return 0;
  }
  for (int round = 0; scene == "untouched" && round < 6000; ++round) {
    Opaque(std::malloc(1 << 20));
    usleep(10'000);
  }
  if (scene == "threads") {
    const std::jthread big(LeakForever, "big", 200 << 10);
    LeakForever("small", 10 << 10);
  }
  const pid_t child = fork();
  if (child == 0) LeakForever("child", 100 << 10);
  std::printf("%d\n", child);
  std::fflush(stdout);
  for (int round = 0; round < 6000; ++round) {
    Churn(1 << 20);
    usleep(10'000);
  }
}

// Allocates at awkward moments of a process's and a thread's life.

#include <pthread.h>
#include <sys/time.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/harness/subject.h"
#include "tests/lifecycle/early_library.h"

namespace heapsift::subject {

SITE void InMain() { Leak(300); }
SITE void InExitHandler() { Leak(500); }
SITE void InThreadDestructor(void* /*value*/) { Leak(700); }

namespace {

void* preinit_block;

// The loader calls this before any constructor, even libc's.
void BeforeLibc(int argc, char** argv, char** /*environment*/) {
  if (argc > 1 && std::string_view(argv[1]) == "before_libc") {
    preinit_block = std::calloc(1, 100);
  }
}

[[gnu::used, gnu::section(".preinit_array")]] constexpr auto* kPreinit =
    BeforeLibc;

void UsePreinitBlock() {
  REQUIRE(preinit_block != nullptr);
  std::free(Opaque(std::realloc(preinit_block, 5000)));
  InMain();
}

void Ordinary() {
  std::free(EarlyBlock());
  InMain();
  std::atexit(InExitHandler);
  // These destructors run after those of thread_local variables.
  pthread_key_t key;
  REQUIRE(pthread_key_create(&key, InThreadDestructor) == 0);
  std::thread([&key] { pthread_setspecific(key, &key); }).join();
}

void Fork() { RunInChild(fork, InMain); }

// With every allocation sampled, most of this loop's time is in the profiler.
void ExitInSignalHandler() {
  InMain();
  // NOLINTNEXTLINE(bugprone-signal-handler): real programs do this.
  std::signal(SIGALRM, [](int) { std::exit(0); });
  const itimerval soon = {.it_interval = {},
                          .it_value = {.tv_sec = 0, .tv_usec = 2000}};
  REQUIRE(setitimer(ITIMER_REAL, &soon, nullptr) == 0);
  while (true) Churn(64);
}

void ExitWhileThreadsAllocate() {
  static std::atomic<int> rounds;
  InMain();
  for (int i = 0; i < 3; ++i) {
    std::thread([] {
      while (true) Churn(1 + rounds++ % 5000);
    }).detach();
  }
  while (rounds < 1000) std::this_thread::yield();
}

void ExitOnTheSmallestStack() {
  InMain();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
  pthread_t thread;
  const auto run = [](void*) -> void* { std::exit(0); };
  REQUIRE(pthread_create(&thread, &attributes, run, nullptr) == 0);
  pthread_join(thread, nullptr);
}

void ExitWithStatus() {
  InMain();
  std::exit(42);
}

int Main(int argc, char** argv) {
  return RunScenario(
      argc, argv,
      {
          {"before_libc", UsePreinitBlock},
          {"ordinary", Ordinary},
          {"fork", Fork},
          {"exit_in_signal_handler", ExitInSignalHandler},
          {"exit_while_threads_allocate", ExitWhileThreadsAllocate},
          {"exit_on_the_smallest_stack", ExitOnTheSmallestStack},
          {"exit_with_status", ExitWithStatus},
      });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

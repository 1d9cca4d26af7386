// Threads that throw, sort and raise signals, while timers interrupt them at
// arbitrary instructions. Usage: interrupted ROUNDS MICROSECONDS

#include <alloca.h>
#include <dlfcn.h>

#include <csignal>
#include <ctime>
#include <functional>
#include <map>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/differential/tally.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

void (*compare_unwinders)() = nullptr;
thread_local timer_t timer;
int64_t timer_nanos = 0;

// One shot at a time, so that a thread advances however slow its handler is.
void ArmTimer() {
  const itimerspec once = {.it_interval = {}, .it_value = {0, timer_nanos}};
  timer_settime(timer, 0, &once, nullptr);
}

void OnTimer(int) {
  compare_unwinders();
  ArmTimer();
}

// Raised synchronously, so it may allocate.
void OnRaised(int) { Churn(24); }

struct AllocatesInCleanup {
  ~AllocatesInCleanup() { Churn(16); }
};

void Format(unsigned seed) {
  std::map<std::string, double> values;
  std::ostringstream text;
  for (int i = 0; i < 200; ++i) text << seed / (i + 1.0);
  values[text.str()] = seed;
}

void SortThroughLibc(unsigned seed) {
  std::vector<unsigned> values(300);
  for (unsigned& value : values) value = seed = seed * 69069 + 1;
  qsort(values.data(), values.size(), sizeof(unsigned),
        [](const void* left, const void* right) {
          const unsigned a = *static_cast<const unsigned*>(left);
          const unsigned b = *static_cast<const unsigned*>(right);
          if ((a ^ b) % 1024 == 0) Churn(8);
          return static_cast<int>(a > b) - static_cast<int>(a < b);
        });
}

void ReadClockInVdso() {
  timespec now{};
  for (int i = 0; i < 300; ++i) clock_gettime(CLOCK_MONOTONIC, &now);
}

void Work(unsigned seed) {
  switch (seed % 6) {
    case 0:
      throw std::runtime_error("thrown by the program");
    case 1:
      Opaque(std::stoi("thrown by libstdc++"));
      return;
    case 2:
      return Format(seed);
    case 3:
      return SortThroughLibc(seed);
    case 4:
      return ReadClockInVdso();
    default:
      REQUIRE(raise(SIGUSR1) == 0);
  }
}

using Callback = std::function<void()>;

SITE void WithRealignedFrame(size_t size, const Callback& next) {
  alignas(128) char aligned[128];
  Opaque(&aligned[0]);
  Opaque(alloca(size));
  next();
}

SITE void WithCleanup(const Callback& next) {
  const AllocatesInCleanup cleanup;
  next();
}

SITE void WithRethrow(const Callback& next) {
  try {
    next();
  } catch (...) {
    Churn(32);
    throw;
  }
}

// Reaches Work through a random chain of frames.
void Descend(std::minstd_rand& random) {
  const Callback next = [&random] { Descend(random); };
  switch (random() % 7) {
    case 0:
      return Work(random());
    case 1:
    case 2:
      return WithRealignedFrame(random() % 512, next);
    case 3:
      return WithRethrow(next);
    default:
      return WithCleanup(next);
  }
}

void RunThread(unsigned index, int rounds) {
  // Every other thread takes its signals on a stack of their own.
  std::vector<char> signal_stack(256 << 10);
  stack_t stack = {signal_stack.data(), 0, signal_stack.size()};
  if (index % 2 == 1) REQUIRE(sigaltstack(&stack, nullptr) == 0);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGALRM;
  event._sigev_un._tid = gettid();
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  ArmTimer();

  std::minstd_rand random(index + 1);
  for (int i = 0; i < rounds; ++i) {
    try {
      Descend(random);
    } catch (const std::exception&) {
      Churn(48);
    }
  }
  REQUIRE(timer_delete(timer) == 0);
  stack.ss_flags = SS_DISABLE;
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
}

void Handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
#ifdef __aarch64__
  // If a signal interrupts another's trampoline, libgcc looks for the outer
  // frame in the wrong place, and may loop for ever over what it finds.
  sigaddset(&action.sa_mask, SIGALRM);
#endif
  REQUIRE(sigaction(number, &action, nullptr) == 0);
}

void Run(int rounds) {
  compare_unwinders = reinterpret_cast<void (*)()>(
      dlsym(RTLD_DEFAULT, differential::kCompareFunction));
  REQUIRE(compare_unwinders != nullptr);
  Handle(SIGALRM, OnTimer);
  Handle(SIGUSR1, OnRaised);
  std::vector<std::jthread> threads;
  for (unsigned i = 1; i < 4; ++i) threads.emplace_back(RunThread, i, rounds);
  RunThread(0, rounds);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  heapsift::subject::timer_nanos = 1000 * std::stol(argv[2]);
  heapsift::subject::Run(std::stoi(argv[1]));
}

// Interrupts its own allocations in the ways that real programs do.

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <csetjmp>
#include <csignal>
#include <thread>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void LeakAfterwards() {
  for (int i = 0; i < 51'200; ++i) Leak(4096);
}

namespace {

sem_t suspended;
sem_t resumed;
sem_t running;

void Await(sem_t& semaphore) {
  while (sem_wait(&semaphore) != 0) {
  }
}

// Its blocks stay in the thread's cache, so the allocator takes no lock.
pthread_t StartAllocating() {
  std::thread thread([] {
    Churn(1000);
    sem_post(&running);
    while (true) Churn(1000);
  });
  const pthread_t handle = thread.native_handle();
  thread.detach();
  Await(running);
  return handle;
}

// As a garbage collector does.
void StopTheWorld() {
  signal(SIGUSR1, [](int) {
    sem_post(&suspended);
    Await(resumed);
    sem_post(&running);
  });
  const pthread_t threads[] = {StartAllocating(), StartAllocating()};
  for (int round = 0; round < 1000; ++round) {
    for (const pthread_t thread : threads) {
      pthread_kill(thread, SIGUSR1);
      Await(suspended);
    }
    Churn(4 << 20);
    for (size_t i = 0; i < std::size(threads); ++i) sem_post(&resumed);
    for (size_t i = 0; i < std::size(threads); ++i) Await(running);
    usleep(100);
  }
  _exit(0);
}

int64_t TimesBlocked() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// Each wake-up preempts a thread of the lowest priority, often inside a sample.
void PreemptAnotherThread() {
  cpu_set_t one_cpu = {};
  CPU_SET(sched_getcpu(), &one_cpu);
  REQUIRE(sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0);
  const sched_param no_priority = {};
  REQUIRE(pthread_setschedparam(StartAllocating(), SCHED_IDLE, &no_priority) ==
          0);
  int64_t blocked = 0;
  for (int i = 0; i < 1000; ++i) {
    usleep(200);
    const int64_t before = TimesBlocked();
    Churn(1000);
    // The first calls fault pages in.
    if (i >= 10) blocked += TimesBlocked() - before;
  }
  dprintf(STDOUT_FILENO, "%jd", intmax_t{blocked});
  _exit(0);
}

// A realloc that changes nothing, so that the allocator has no state to tear.
void TimeOutByJumping() {
  static sigjmp_buf timed_out;
  static void* block = std::malloc(4096);
  static int round = 0;
  signal(SIGALRM, [](int) { siglongjmp(timed_out, 1); });
  sigsetjmp(timed_out, 1);
  if (++round > 100) return;
  const itimerval soon = {{}, {0, 300}};
  setitimer(ITIMER_REAL, &soon, nullptr);
  while (true) block = std::realloc(block, 4096);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  for (sem_t* semaphore : {&suspended, &resumed, &running})
    sem_init(semaphore, 0, 0);
  return RunScenario(argc, argv,
                     {{"stop_the_world", StopTheWorld},
                      {"preempt", PreemptAnotherThread},
                      {"jump",
                       [] {
                         TimeOutByJumping();
                         LeakAfterwards();
                       }},
                      {"jump_then_thread", [] {
                         TimeOutByJumping();
                         std::thread(LeakAfterwards).join();
                       }}});
}

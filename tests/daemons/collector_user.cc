// Threads allocate from malloc while Boehm's collector stops them by signal,
// and its callback allocates while they are stopped.

#define GC_THREADS
#include <gc/gc.h>
#include <pthread.h>

#include <atomic>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void WhileStopped(GC_EventType event) {
  if (event == GC_EVENT_MARK_START) Leak(16 << 20);
}

namespace {

std::atomic<bool> done = false;
std::atomic<int> ready = 0;

// Its malloc blocks stay in the thread's cache, which takes no lock.
void* Mutate(void* /*argument*/) {
  Churn(1000);
  ++ready;
  while (!done) {
    for (int i = 0; i < 10'000; ++i) Churn(1000);
    REQUIRE(GC_MALLOC(16) != nullptr);
  }
  return nullptr;
}

}  // namespace
}  // namespace heapsift::subject

int main() {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  GC_INIT();
  pthread_t threads[2];
  for (pthread_t& thread : threads)
    REQUIRE(pthread_create(&thread, nullptr, Mutate, nullptr) == 0);
  while (ready < 2) usleep(1000);
  GC_set_on_collection_event(WhileStopped);
  for (int i = 0; i < 200; ++i) {
    GC_gcollect();
    usleep(200);
  }
  done = true;
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

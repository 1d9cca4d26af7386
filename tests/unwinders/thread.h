// Threads with chosen attributes.

#ifndef TESTS_UNWINDERS_THREAD_H_
#define TESTS_UNWINDERS_THREAD_H_

#include <pthread.h>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE inline void* ThreadEntry(void* work) {
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}

inline pthread_t StartThread(void (*work)(),
                             const pthread_attr_t* attributes = nullptr) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, attributes, ThreadEntry,
                         reinterpret_cast<void*>(work)) == 0);
  return thread;
}

inline void Join(pthread_t thread) {
  REQUIRE(pthread_join(thread, nullptr) == 0);
}

inline void RunOnThread(void (*work)(),
                        const pthread_attr_t* attributes = nullptr) {
  Join(StartThread(work, attributes));
}

}  // namespace heapsift::subject

#endif  // TESTS_UNWINDERS_THREAD_H_

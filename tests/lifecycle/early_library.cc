#include "tests/lifecycle/early_library.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <new>

#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

void* early_block;
void* block_for_destructor;

}  // namespace

SITE void InForkHandler() { Churn(100); }

SITE __attribute__((constructor)) void EarlyConstructor() {
  early_block = std::calloc(1, 1000);
  block_for_destructor = operator new(200);
  Leak(4 << 20);
  Leak(60 << 20);
  REQUIRE(early_block != nullptr);
  // Registered this early, they may run between the profiler's own handlers.
  REQUIRE(pthread_atfork(InForkHandler, InForkHandler, InForkHandler) == 0);
}

SITE __attribute__((destructor)) void LateDestructor() {
  operator delete(block_for_destructor);
  Churn(60 << 20);
  std::puts("destroyed");
}

extern "C" void* EarlyBlock() { return early_block; }

}  // namespace heapsift::subject

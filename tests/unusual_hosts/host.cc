#include <fcntl.h>
#include <malloc.h>

#include <cfenv>
#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

#ifndef REPLACEABLE_SITE
#define REPLACEABLE_SITE Loaded
#endif

using heapsift::subject::Leak;
using heapsift::subject::Opaque;

// More than any countdown, so it is always sampled.
constexpr size_t kHuge = 32 << 20;

SITE void Layered() {
  for (int i = 0; i < 1000; ++i) {
    REQUIRE(Opaque(calloc(10, 1000)) != nullptr);
    REQUIRE(Opaque(memalign(64, 10000)) != nullptr);
  }
}

SITE void Operators() {
  delete[] Opaque(new char[Opaque(size_t{0})]);
  delete Opaque(new long);
}

SITE void REPLACEABLE_SITE() {
  REQUIRE(rename("replacement", "program") == 0);
  Leak(kHuge);
}

SITE void ReuseStderr() {
  close(STDERR_FILENO);
  REQUIRE(open("data", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
  Leak(kHuge);
}

SITE void TrapInexactResults() {
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_ALL_EXCEPT);
  for (int i = 0; i < 1000; ++i) Leak(10000);
  REQUIRE(fetestexcept(FE_ALL_EXCEPT) == 0);
}

int main(int argc, char** argv) {
  return heapsift::subject::RunScenario(argc, argv,
                                        {{"layered", Layered},
                                         {"operators", Operators},
                                         {"replace", REPLACEABLE_SITE},
                                         {"reuse-stderr", ReuseStderr},
                                         {"trap", TrapInexactResults}});
}

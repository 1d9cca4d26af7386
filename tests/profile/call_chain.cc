// Allocates under known callers. Prints the line of the call in Leaf, and then
// its memory map.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <thread>

#include "tests/harness/subject.h"

using heapsift::subject::Leak;
using heapsift::subject::Opaque;

namespace shop {

[[gnu::noinline]] void FillCart(int items) { Leak(items); }

}  // namespace shop

// The instruction after this call belongs to the next line, which is what pprof
// would show if the profile held the return address itself.
constexpr int kLineOfMalloc = __LINE__ + 2;
SITE void* Leaf() {
  void* block = std::malloc(1000);
  return Opaque(block);
}

SITE void Middle() { Opaque(Leaf()); }
SITE void Outer() { Middle(); }

SITE void ManySizes() {
  for (const size_t size : {1, 100, 128, 129, 5000, 3 << 20}) Leak(size);
}

SITE void CallsStrdup() { Opaque(strdup("text")); }

SITE int Compare(const void* /*left*/, const void* /*right*/) {
  Leak(10);
  return 0;
}

SITE void CallsQsort() {
  int pair[2] = {};
  std::qsort(pair, 2, sizeof(int), Compare);
}

SITE void Recurse(int depth) {
  if (depth == 0) {
    Leak(10);
  } else {
    Recurse(depth - 1);
  }
}

SITE void OnThread() { Leak(10); }

int main() {
  Outer();
  ManySizes();
  CallsStrdup();
  CallsQsort();
  Recurse(300);
  shop::FillCart(Opaque(7 << 20));
  std::thread(OnThread).join();
  std::cout << kLineOfMalloc << '\n'
            << std::ifstream("/proc/self/maps").rdbuf();
}

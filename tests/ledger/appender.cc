// Grows buffers by realloc, before and after a pause, and is then killed.

#include <csignal>
#include <vector>

#include "tests/harness/subject.h"

namespace heapsift::subject {

SITE void* Stride(void* block, size_t size) {
  return Opaque(std::realloc(block, size));
}
SITE void* Creep(void* block, size_t size) {
  return Opaque(std::realloc(block, size));
}
SITE void* Young(void* block, size_t size) {
  return Opaque(std::realloc(block, size));
}

struct Buffers {
  void Grow(int steps) {
    for (int i = 0; i < steps; ++i) {
      size += step;
      for (void*& block : blocks) block = resize(block, size);
    }
  }

  void* (*resize)(void*, size_t);
  size_t size;
  size_t step;
  std::vector<void*> blocks = std::vector<void*>(20);
};

}  // namespace heapsift::subject

int main() {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  // At these sizes a fresh draw often misses, but never so many in a row.
  Buffers strides = {Stride, 300'000, 5'000};
  Buffers creeps = {Creep, 100'000, 10};
  Buffers young = strides;
  young.resize = Young;
  strides.Grow(50);
  creeps.Grow(1000);
  usleep(2'300'000);
  strides.Grow(50);
  creeps.Grow(1000);
  young.Grow(50);
  raise(SIGKILL);
}

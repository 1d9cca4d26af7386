#include <new>

#include "tests/conformance/traced_heap.h"

void* operator new(size_t size, std::align_val_t /*alignment*/) {
  return heapsift::subject::TracedNew(size);
}

void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  heapsift::subject::TracedDelete(block);
}

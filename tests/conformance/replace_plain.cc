#include <new>

#include "tests/conformance/traced_heap.h"

void* operator new(size_t size) { return heapsift::subject::TracedNew(size); }

void operator delete(void* block) noexcept {
  heapsift::subject::TracedDelete(block);
}

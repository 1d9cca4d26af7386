// A program with an allocator linked into the executable.

#include <cstdlib>

#include "tests/harness/subject.h"

extern "C" void* __libc_malloc(size_t size);

extern "C" void* malloc(size_t size) noexcept { return __libc_malloc(size); }

int main() { heapsift::subject::Opaque(malloc(64 << 20)); }

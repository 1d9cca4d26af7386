// An allocator whose functions call one another through the PLT, and a clock
// that allocates, as libfaketime's does.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <ctime>

namespace {

alignas(4096) char heap[64 << 20];
size_t used = 0;

}  // namespace

extern "C" {

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  used = (used + sizeof size + alignment - 1) / alignment * alignment + size;
  memcpy(heap + used - size - sizeof size, &size, sizeof size);
  return heap + used - size;
}
void* memalign(size_t alignment, size_t size) noexcept {
  return aligned_alloc(alignment, size);
}
// Refuses 0 bytes, as C allows.
void* malloc(size_t size) noexcept {
  return size == 0 ? nullptr : memalign(16, size);
}
void* calloc(size_t count, size_t size) noexcept {
  return malloc(count * size);
}
void free(void* /*block*/) noexcept {}

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  free(malloc(1));
  return static_cast<int>(syscall(SYS_clock_gettime, clock, now));
}

}  // extern "C"

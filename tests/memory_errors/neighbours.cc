// A library that is preloaded behind ours. It has a malloc that cannot tell a
// block's size, and wraps sigaction as Java's libjsig does.

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

alignas(16) char heap[16 << 20];
size_t used = 0;

// Blocks are never reused. The word before each is not glibc's size field.
size_t& SizeOf(void* block) { return static_cast<size_t*>(block)[-2]; }

}  // namespace

extern "C" {

void* malloc(size_t size) noexcept {
  void* block = heap + used + 16;
  used += 32 + size / 16 * 16;
  SizeOf(block) = size;
  return block;
}

void* calloc(size_t count, size_t size) noexcept {
  return malloc(count * size);
}

void free(void* /*block*/) noexcept {}

void* realloc(void* block, size_t size) noexcept {
  void* moved = malloc(size);
  if (block == nullptr) return moved;
  return memcpy(moved, block, size < SizeOf(block) ? size : SizeOf(block));
}

int sigaction(int number, const struct sigaction* action,
              struct sigaction* previous) noexcept {
  if (number == SIGSEGV && action != nullptr &&
      write(STDOUT_FILENO, "wrapper\n", 8) != 8) {
    return -1;
  }
  return reinterpret_cast<decltype(&sigaction)>(dlsym(RTLD_NEXT, "sigaction"))(
      number, action, previous);
}

}  // extern "C"

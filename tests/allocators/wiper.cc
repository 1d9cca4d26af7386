// A preload that wraps only free and sdallocx, to wipe each block. It says at
// exit whether it has seen a large one.

#include <dlfcn.h>
#include <malloc.h>

#include <cstdio>
#include <cstring>

namespace {

size_t largest = 0;
void (*next_free)(void*) = nullptr;

[[gnu::constructor]] void FindNextFree() {
  next_free = reinterpret_cast<void (*)(void*)>(dlsym(RTLD_NEXT, "free"));
}

[[gnu::destructor]] void Report() {
  std::puts(largest >= 300'000 ? "wiped" : "bypassed");
}

}  // namespace

extern "C" void sdallocx(void* block, size_t size, int flags) {
  explicit_bzero(block, size);
  reinterpret_cast<decltype(&sdallocx)>(dlsym(RTLD_NEXT, "sdallocx"))(
      block, size, flags);
}

extern "C" void free(void* block) noexcept {
  if (block == nullptr || next_free == nullptr) return;
  const size_t size = malloc_usable_size(block);
  if (size > largest) largest = size;
  explicit_bzero(block, size);
  next_free(block);
}

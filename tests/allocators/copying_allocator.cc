// Stands in for a newer mimalloc: an allocator with its own strdup and the
// like, which do not call the exported malloc. The heap is Debian's mimalloc's.

#include <dlfcn.h>

#include <cstddef>
#include <cstring>
#include <cwchar>

extern "C" {

void* mi_calloc(size_t count, size_t size);
void* mi_realloc(void* block, size_t size);
void mi_free(void* block);

void* malloc(size_t size) { return mi_calloc(1, size); }
void* calloc(size_t count, size_t size) { return mi_calloc(count, size); }
void* realloc(void* block, size_t size) { return mi_realloc(block, size); }
void free(void* block) { mi_free(block); }

// libc's header would let the compiler drop the test for null.
char* StrdupOrNull(const char* text) asm("strdup");

char* strndup(const char* text, size_t limit) noexcept {
  const size_t size = strnlen(text, limit);
  return static_cast<char*>(memcpy(mi_calloc(1, size + 1), text, size));
}

char* StrdupOrNull(const char* text) {
  if (text == nullptr) return nullptr;
  const size_t size = strlen(text) + 1;
  return static_cast<char*>(memcpy(mi_calloc(1, size), text, size));
}

wchar_t* wcsdup(const wchar_t* text) noexcept {
  const size_t count = wcslen(text) + 1;
  return wmemcpy(static_cast<wchar_t*>(mi_calloc(count, sizeof *text)), text,
                 count);
}

char* realpath(const char* path, char* buffer) {
  auto* next =
      reinterpret_cast<decltype(&realpath)>(dlsym(RTLD_NEXT, "realpath"));
  return next(path, buffer != nullptr ? buffer
                                      : static_cast<char*>(mi_calloc(1, 4096)));
}

}  // extern "C"

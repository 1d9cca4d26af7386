// A preload that only passes each call on. No shim can cost less.

#include <dlfcn.h>

#include <cstddef>

namespace {

// It starts at a function that looks the real one up, so no call needs a test.
template <const char* kName, typename Result, typename... Arguments>
struct Next {
  static Result Resolve(Arguments... arguments) {
    call = reinterpret_cast<decltype(call)>(dlsym(RTLD_NEXT, kName));
    return call(arguments...);
  }
  static inline Result (*call)(Arguments...) = Resolve;
};

constexpr char kMalloc[] = "malloc";
constexpr char kFree[] = "free";
constexpr char kCalloc[] = "calloc";
constexpr char kRealloc[] = "realloc";
constexpr char kUsableSize[] = "malloc_usable_size";

}  // namespace

extern "C" {

void* malloc(size_t size) noexcept {
  return Next<kMalloc, void*, size_t>::call(size);
}
void free(void* block) noexcept { Next<kFree, void, void*>::call(block); }
void* calloc(size_t count, size_t size) noexcept {
  return Next<kCalloc, void*, size_t, size_t>::call(count, size);
}
void* realloc(void* block, size_t size) noexcept {
  return Next<kRealloc, void*, void*, size_t>::call(block, size);
}
size_t malloc_usable_size(void* block) noexcept {
  return Next<kUsableSize, size_t, void*>::call(block);
}

}  // extern "C"

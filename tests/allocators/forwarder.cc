// A malloc that passes each call to the next one, as tracing tools do.

#include <dlfcn.h>

#include <cstdlib>

extern "C" void* malloc(size_t size) noexcept {
  static void* (*next)(size_t) = nullptr;
  if (next == nullptr) {
    next = reinterpret_cast<decltype(next)>(dlsym(RTLD_NEXT, "malloc"));
  }
  return next(size);
}

// libc's functions that return a copy in a block from malloc. Some allocators
// have versions of their own, as mimalloc has of strdup, which do not call
// malloc: we would miss their blocks, and under the replacement they would come
// from the wrong heap. So libc's versions serve, which do call it.

#include <atomic>
#include <cstddef>

#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/next_function.h"

namespace heapsift {
namespace {

template <typename Function>
class CopyFunction {
 public:
  constexpr explicit CopyFunction(const char* name)
      : name_(name), next_(name) {}

  // A call that makes no block goes where it would without us. mimalloc's
  // strdup accepts null, for one, and libc's does not.
  Function* For(bool allocates) {
    if (!allocates) return *next_;
    Function* function = counted_.load(std::memory_order_relaxed);
    return function != nullptr ? function : FindCounted();
  }

 private:
  [[gnu::noinline]] Function* FindCounted() {
    Definition definition = FindNextDefinition(name_);
    if (DynamicSymbols(definition.object).Find("malloc") != nullptr) {
      definition = FindDefinition(LibcObject(), name_);
    }
    Function* function = nullptr;
    definition.BindTo(function);
    counted_.store(function, std::memory_order_relaxed);
    return function;
  }

  const char* name_;
  NextFunction<Function> next_;
  std::atomic<Function*> counted_ = nullptr;
};

constinit CopyFunction<char*(const char*)> strdups("strdup");
constinit CopyFunction<char*(const char*, size_t)> strndups("strndup");
constinit CopyFunction<wchar_t*(const wchar_t*)> wcsdups("wcsdup");
constinit CopyFunction<char*(const char*, char*)> realpaths("realpath");

}  // namespace

// Named by labels, because libc's headers declare that no argument is null.
// Each is a tail call, so stacks have no frame of ours.
char* Strdup(const char* text) asm("strdup");
char* Strndup(const char* text, size_t limit) asm("strndup");
wchar_t* Wcsdup(const wchar_t* text) asm("wcsdup");
char* Realpath(const char* path, char* buffer) asm("realpath");

HEAPSIFT_EXPORT char* Strdup(const char* text) {
  return strdups.For(text != nullptr)(text);
}

HEAPSIFT_EXPORT char* Strndup(const char* text, size_t limit) {
  return strndups.For(text != nullptr)(text, limit);
}

HEAPSIFT_EXPORT wchar_t* Wcsdup(const wchar_t* text) {
  return wcsdups.For(text != nullptr)(text);
}

HEAPSIFT_EXPORT char* Realpath(const char* path, char* buffer) {
  return realpaths.For(path != nullptr && buffer == nullptr)(path, buffer);
}

}  // namespace heapsift

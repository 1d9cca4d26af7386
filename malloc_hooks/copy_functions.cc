// libc's functions that return a copy in a block from malloc. Some allocators
// have versions of their own, as mimalloc has of strdup, which do not call
// malloc. Their blocks are counted here. Under the replacement they would come
// from the wrong heap, so there libc's versions serve, which do call malloc.

#include <atomic>
#include <cstddef>

#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/slow_path.h"
#include "malloc_hooks/started.h"
#include "profiler/process/busy.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

template <size_t kRow, typename Character, typename... Arguments>
class CopyFunction {
 public:
  // A call that makes no block goes where it would without us. mimalloc's
  // strdup accepts null, for one, and libc's does not.
  static Character* Call(bool allocates, Arguments... arguments) {
    if (!allocates) return Next()(arguments...);
    Function* function = counted_.load(std::memory_order_relaxed);
    return (function != nullptr ? function : FindCounted())(arguments...);
  }

 private:
  using Function = Character*(Arguments...);

  static Function* Next() {
    return reinterpret_cast<Function*>(Original(kRow));
  }

  static Character* CallAndCount(Arguments... arguments) {
    Character* copy = nullptr;
    {
      // It may call malloc after all.
      const BusyScope busy(BusyScope::kAllocator);
      const Sampler sampler = thread_sampler;
      copy = Next()(arguments...);
      thread_sampler = sampler;
    }
    CountText<Character>(copy);
    return copy;
  }

  [[gnu::noinline]] static Function* FindCounted() {
    if (!TryToStart()) return Next();
    const link_map* object = ObjectAt(Original(kRow));
    Function* function = Next();
    if (object != LibcObject() &&
        DynamicSymbols(object).Find("malloc") != nullptr) {
      FindDefinition(LibcObject(), kHooks[kRow].name).BindTo(function);
      if (object == AllocatorObject()) function = CallAndCount;
    }
    counted_.store(function, std::memory_order_relaxed);
    return function;
  }

  static inline constinit std::atomic<Function*> counted_ = nullptr;
};

using Strdups = CopyFunction<RowOf("strdup"), char, const char*>;
using Strndups = CopyFunction<RowOf("strndup"), char, const char*, size_t>;
using Wcsdups = CopyFunction<RowOf("wcsdup"), wchar_t, const wchar_t*>;
using Realpaths = CopyFunction<RowOf("realpath"), char, const char*, char*>;

}  // namespace

// Named by labels, because libc's headers declare that no argument is null.
// Each is a tail call, so stacks have no frame of ours.
char* Strdup(const char* text) asm("strdup");
char* Strndup(const char* text, size_t limit) asm("strndup");
wchar_t* Wcsdup(const wchar_t* text) asm("wcsdup");
char* Realpath(const char* path, char* buffer) asm("realpath");

HEAPSIFT_EXPORT char* Strdup(const char* text) {
  return Strdups::Call(text != nullptr, text);
}

HEAPSIFT_EXPORT char* Strndup(const char* text, size_t limit) {
  return Strndups::Call(text != nullptr, text, limit);
}

HEAPSIFT_EXPORT wchar_t* Wcsdup(const wchar_t* text) {
  return Wcsdups::Call(text != nullptr, text);
}

HEAPSIFT_EXPORT char* Realpath(const char* path, char* buffer) {
  return Realpaths::Call(path != nullptr && buffer == nullptr, path, buffer);
}

}  // namespace heapsift

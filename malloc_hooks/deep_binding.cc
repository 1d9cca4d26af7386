#include "malloc_hooks/deep_binding.h"

#include <string_view>

#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "base/text.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/backend.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/patching.h"
#include "malloc_hooks/program_inspection.h"
#include "profiler/process/options.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

// Our export for the row, if that leads straight to the function of `object`. A
// wrapper in between would find us where it looks for that function.
void* OursIfNextTo(const link_map* object, size_t row,
                   const DynamicSymbols& ours) {
  void* original = Original(row);
  return original != nullptr && ObjectAt(original) == object
             ? ours.Find(kHooks[row].name)
             : nullptr;
}

void RedirectLibc(bool loads_libraries) {
  const link_map* libc = LibcObject();
  const DynamicSymbols ours(OwnObject());
  const bool is_first = ObjectWithEarlierMalloc() == nullptr;
  const bool replaces = is_first && ReplacesAllocator();
  // Over another allocator, such a plugin has a heap of its own without us too.
  const bool is_allocator = is_first && loads_libraries &&
                            NextAllocatorKind() == AllocatorKind::kGlibc;
  RedirectSymbols(libc, [&](size_t row) -> void* {
    const char* name = kHooks[row].name;
    switch (kHooks[row].family) {
      case Family::kConfinement:
        return loads_libraries ? OursIfNextTo(libc, row, ours) : nullptr;
      case Family::kAllocation:
        if (!is_allocator) return replaces ? ours.Find(name) : nullptr;
        if (void* hook = OursIfNextTo(libc, row, ours)) return hook;
        // It is wrapped, and this name goes past the wrapper.
        return ours.Find(TextBuffer<64>("__libc_", name).view());
      case Family::kSecondName:
        // Each name may cost a private page, and these matter only with two
        // heaps.
        return replaces ? ours.Find(name) : nullptr;
      default:
        return nullptr;
    }
  });
}

// For a plugin that links the allocator, and so finds it before libc.
void RedirectAllocator() {
  const DynamicSymbols ours(OwnObject());
  RedirectSymbols(AllocatorObject(), [&](size_t row) {
    const Family family = kHooks[row].family;
    return family == Family::kAllocation || family == Family::kOperator
               ? OursIfNextTo(AllocatorObject(), row, ours)
               : nullptr;
  });
}

}  // namespace

void CatchDeepBoundPlugins() {
  const bool loads_libraries = ProcessIsProfiled() && ProgramLoadsLibraries();
  if (loads_libraries || ReplacesAllocator()) RedirectLibc(loads_libraries);
  const AllocatorKind kind = NextAllocatorKind();
  if (loads_libraries && ObjectWithEarlierMalloc() == nullptr &&
      !ReplacesAllocator() &&
      (kind == AllocatorKind::kJemalloc || kind == AllocatorKind::kTcmalloc ||
       kind == AllocatorKind::kMimalloc)) {
    RedirectAllocator();
  }
}

}  // namespace heapsift

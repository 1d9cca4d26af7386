#include "malloc_hooks/allocator.h"

#include <cerrno>

#include "base/dynamic_symbols.h"
#include "base/text.h"
#include "malloc_hooks/startup.h"

namespace heapsift {
namespace {

constinit const link_map* allocator_object = nullptr;
constinit bool allocator_wraps_libc = false;
using PosixMemalign = int(void**, size_t, size_t);
constinit PosixMemalign* next_posix_memalign = nullptr;

template <const Allocator& kAllocator>
constexpr Allocator kUnbound = {
    .free =
        [](void* block) {
          EnsureStarted();
          kAllocator.free(block);
        },
    .usable_size =
        [](void* block) {
          EnsureStarted();
          return kAllocator.usable_size(block);
        },
};

void Bind(std::string_view prefix, Allocator& allocator) {
  const auto next = [&](std::string_view name) {
    return FindNextDefinition(TextBuffer<32>(prefix, name).view());
  };
  next("malloc").BindTo(allocator.malloc);
  next("calloc").BindTo(allocator.calloc);
  next("realloc").BindTo(allocator.realloc);
  next("memalign").BindTo(allocator.memalign);
  next("free").BindTo(allocator.free);
  FindNextDefinition("malloc_usable_size").BindTo(allocator.usable_size);
}

// An allocator that has only posix_memalign must still serve every aligned
// block: glibc's memalign would mix two heaps.
void PreferOwnAlignedAllocation() {
  const DynamicSymbols symbols(allocator_object);
  if (symbols.Find("memalign") != nullptr) return;
  next_posix_memalign =
      reinterpret_cast<PosixMemalign*>(symbols.Find("posix_memalign"));
  if (next_posix_memalign == nullptr) return;
  next_allocator.memalign = [](size_t alignment, size_t size) {
    void* block = nullptr;
    if (const int error = next_posix_memalign(&block, alignment, size)) {
      errno = error;
    }
    return block;
  };
}

}  // namespace

constinit Allocator next_allocator = kUnbound<next_allocator>;
constinit Allocator libc_allocator = kUnbound<libc_allocator>;

Definition FindDefinition(const link_map* first, std::string_view name) {
  for (const link_map* object = first; object != nullptr;
       object = object->l_next) {
    if (void* address = DynamicSymbols(object).Find(name)) {
      return {object, address};
    }
  }
  return {};
}

Definition FindNextDefinition(std::string_view name) {
  const Definition next = FindDefinition(OwnObject()->l_next, name);
  if (next.address != nullptr) return next;
  // We were loaded after libc, as the dependency of a dependency.
  const Definition first = FindDefinition(FirstObject(), name);
  return first.object != OwnObject() ? first : Definition{};
}

void BindAllocators() {
  Bind("", next_allocator);
  Bind("__libc_", libc_allocator);
  allocator_object = FindNextDefinition("malloc").object;
  allocator_wraps_libc =
      DynamicSymbols(allocator_object).Imports("__libc_malloc");
  PreferOwnAlignedAllocation();
}

const link_map* AllocatorObject() { return allocator_object; }

const link_map* ObjectWithEarlierMalloc() {
  const link_map* object = FindDefinition(FirstObject(), "malloc").object;
  return object != OwnObject() ? object : nullptr;
}

bool AllocatorWrapsLibc() { return allocator_wraps_libc; }

}  // namespace heapsift

#include "malloc_hooks/allocator.h"

#include <cerrno>

#include "base/dynamic_symbols.h"
#include "base/file.h"
#include "base/text.h"
#include "malloc_hooks/backend.h"
#include "malloc_hooks/started.h"
#include "profiler/process/busy.h"
#include "profiler/sampling/sampler.h"

namespace heapsift {
namespace {

constinit const link_map* allocator_object = nullptr;
constinit AllocatorKind allocator_kind = AllocatorKind::kOther;
constinit bool knows_block_sizes = false;
constinit decltype(&NextAlignedAlloc) next_aligned_alloc = nullptr;
constinit decltype(&NextPosixMemalign) next_posix_memalign = nullptr;
// What next_allocator wraps, if it is of an unknown kind.
constinit Allocator unknown_allocator = {};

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

// The allocator's own function; for one that it lacks, what the program would
// get without us.
Definition FindInAllocator(std::string_view name) {
  void* own = DynamicSymbols(allocator_object).Find(name);
  return own != nullptr ? Definition{allocator_object, own}
                        : FindNextDefinition(name);
}

void Bind(std::string_view prefix, Allocator& allocator) {
  const auto find = [&](std::string_view name) {
    return FindInAllocator(TextBuffer<32>(prefix, name).view());
  };
  find("malloc").BindTo(allocator.malloc);
  find("calloc").BindTo(allocator.calloc);
  find("realloc").BindTo(allocator.realloc);
  find("memalign").BindTo(allocator.memalign);
  find("free").BindTo(allocator.free);
  FindInAllocator("malloc_usable_size").BindTo(allocator.usable_size);
}

// An allocator that has only posix_memalign must still serve every aligned
// block: glibc's memalign would mix two heaps.
void PreferOwnAlignedAllocation() {
  const DynamicSymbols symbols(allocator_object);
  if (symbols.Find("memalign") != nullptr ||
      symbols.Find("posix_memalign") == nullptr) {
    return;
  }
  next_allocator.memalign = [](size_t alignment, size_t size) {
    void* block = nullptr;
    if (const int error = next_posix_memalign(&block, alignment, size)) {
      errno = error;
    }
    return block;
  };
}

AllocatorKind Recognise(const link_map* object) {
  const DynamicSymbols symbols(object);
  if (symbols.Find("gnu_get_libc_version") != nullptr) {
    return AllocatorKind::kGlibc;
  }
  if (symbols.Find("mallctl") != nullptr) return AllocatorKind::kJemalloc;
  if (symbols.Find("mi_malloc") != nullptr) return AllocatorKind::kMimalloc;
  // The debug build checks that delete follows new, and ours follows malloc.
  const bool is_debug =
      BaseName(object->l_name).find("debug") != std::string_view::npos;
  return symbols.Find("tc_malloc") != nullptr && !is_debug
             ? AllocatorKind::kTcmalloc
             : AllocatorKind::kOther;
}

// An unknown allocator may build calloc on malloc, or malloc on __libc_malloc.
// Such a call comes back through us, and must not be counted again.
template <auto kFunction, typename... Args>
void* CallUncounted(Args... args) {
  const BusyScope busy(BusyScope::kAllocator);
  const Sampler sampler = thread_sampler;
  void* block = (unknown_allocator.*kFunction)(args...);
  thread_sampler = sampler;
  return block;
}

void WrapUnknownAllocator() {
  unknown_allocator = next_allocator;
  next_allocator.malloc = CallUncounted<&Allocator::malloc>;
  next_allocator.calloc = CallUncounted<&Allocator::calloc>;
  next_allocator.realloc = CallUncounted<&Allocator::realloc>;
  next_allocator.memalign = CallUncounted<&Allocator::memalign>;
}

}  // namespace

constinit Allocator next_allocator = kUnbound<next_allocator>;
constinit Allocator libc_allocator = kUnbound<libc_allocator>;

void BindAllocators() {
  allocator_object = ChooseAllocatorObject();
  if (allocator_object == nullptr) __builtin_trap();  // libc has a malloc.
  allocator_kind = Recognise(allocator_object);
  knows_block_sizes =
      FindInAllocator("malloc_usable_size").object == allocator_object;
  Bind("", next_allocator);
  Bind("__libc_", libc_allocator);
  FindInAllocator("aligned_alloc").BindTo(next_aligned_alloc);
  FindInAllocator("posix_memalign").BindTo(next_posix_memalign);
  PreferOwnAlignedAllocation();
  if (allocator_kind == AllocatorKind::kOther) WrapUnknownAllocator();
}

const link_map* AllocatorObject() { return allocator_object; }

bool AllocatorKnowsBlockSizes() { return knows_block_sizes; }

AllocatorKind NextAllocatorKind() { return allocator_kind; }

void* NextAlignedAlloc(size_t alignment, size_t size) {
  return next_aligned_alloc(alignment, size);
}

int NextPosixMemalign(void** out, size_t alignment, size_t size) {
  return next_posix_memalign(out, alignment, size);
}

}  // namespace heapsift

#include "malloc_hooks/allocator.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <string_view>
#include <type_traits>

#include "base/dynamic_symbols.h"
#include "base/file.h"
#include "base/libc.h"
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
constinit bool has_allocating_wrapper = false;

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

// A library between us and the allocator may wrap some of its functions, as one
// that wipes freed blocks wraps only free. The replacement is an allocator
// itself, and so passes nothing on.
void PutWrappersInFront(Allocator& allocator) {
  const auto wrap = [](auto& function, std::string_view name) {
    const Definition next = FindNextDefinition(name);
    const link_map* at = OwnObject();
    while (at != nullptr && at != allocator_object && at != next.object) {
      at = NextInSearchOrder(at);
    }
    if (at == nullptr || at == allocator_object) return false;
    next.BindTo(function);
    return true;
  };
  if (ReplacesAllocator() ||
      NextInSearchOrder(OwnObject()) == allocator_object) {
    return;
  }
  wrap(allocator.free, "free");
  wrap(allocator.free_sized, "free_sized");
  wrap(allocator.free_aligned_sized, "free_aligned_sized");
  wrap(allocator.usable_size, "malloc_usable_size");
  for (const bool is_wrapped :
       {wrap(allocator.calloc, "calloc"), wrap(allocator.realloc, "realloc"),
        wrap(allocator.reallocarray, "reallocarray"),
        wrap(allocator.memalign, "memalign"),
        wrap(allocator.aligned_alloc, "aligned_alloc"),
        wrap(allocator.posix_memalign, "posix_memalign"),
        wrap(allocator.valloc, "valloc"), wrap(allocator.pvalloc, "pvalloc")}) {
    has_allocating_wrapper |= is_wrapped;
  }
}

// tcmalloc's wraps around, and gives one page.
template <const Allocator& kAllocator>
void* CheckedPvalloc(size_t size) {
  return kAllocator.memalign(RealPageSize(),
                             WholePages(std::max<size_t>(size, 1)));
}

// These stand in for functions that an allocator lacks, as jemalloc lacks
// pvalloc. They have glibc's edge behaviour.
template <const Allocator& kAllocator>
struct StandIns {
  static void* Memalign(size_t alignment, size_t size) {
    void* block = nullptr;
    const int error =
        alignment > kLargestRequest + 1
            ? EINVAL
            : kAllocator.posix_memalign(
                  &block, std::bit_ceil(std::max(alignment, sizeof(void*))),
                  size);
    if (error != 0) errno = error;
    return block;
  }
  static int PosixMemalign(void** out, size_t alignment, size_t size) {
    if (!IsOrdinaryAlignment(alignment)) return EINVAL;
    void* block = kAllocator.memalign(alignment, size);
    if (block == nullptr) return ENOMEM;
    *out = block;
    return 0;
  }
  static void* Valloc(size_t size) {
    return kAllocator.memalign(RealPageSize(), size);
  }
  static void* Pvalloc(size_t size) { return Valloc(WholePages(size)); }
};

// The functions for aligned blocks come from one object, or two heaps would be
// mixed. What that object lacks is built on what it has.
template <Allocator& kAllocator>
void BindAlignedFunctions(std::string_view prefix,
                          std::string_view posix_name) {
  const link_map* object = allocator_object;
  if (DynamicSymbols(object).Find(posix_name) == nullptr) {
    object = FindInAllocator(TextBuffer<32>(prefix, "memalign").view()).object;
  }
  const DynamicSymbols symbols(object);
  const auto find = [&](auto... name) {
    return Definition{object, symbols.Find(TextBuffer<32>(name...).view())};
  };
  find(prefix, "memalign").BindTo(kAllocator.memalign);
  find(prefix, "aligned_alloc").BindTo(kAllocator.aligned_alloc);
  find(prefix, "valloc").BindTo(kAllocator.valloc);
  find(prefix, "pvalloc").BindTo(kAllocator.pvalloc);
  // tcmalloc's only checks the alignment and calls tc_memalign, which is ours.
  if (!ReplacesAllocator()) find(posix_name).BindTo(kAllocator.posix_memalign);
  if (ReplacesAllocator()) kAllocator.pvalloc = CheckedPvalloc<kAllocator>;
  const auto supply = [](auto& function, auto* stand_in) {
    if (function == nullptr) function = stand_in;
  };
  supply(kAllocator.memalign, StandIns<kAllocator>::Memalign);
  supply(kAllocator.aligned_alloc, kAllocator.memalign);
  supply(kAllocator.posix_memalign, StandIns<kAllocator>::PosixMemalign);
  supply(kAllocator.valloc, StandIns<kAllocator>::Valloc);
  supply(kAllocator.pvalloc, StandIns<kAllocator>::Pvalloc);
}

template <Allocator& kAllocator>
void Bind(std::string_view prefix, std::string_view posix_name) {
  const auto find = [&](std::string_view name) {
    return FindInAllocator(TextBuffer<32>(prefix, name).view());
  };
  find("malloc").BindTo(kAllocator.malloc);
  find("calloc").BindTo(kAllocator.calloc);
  find("realloc").BindTo(kAllocator.realloc);
  find("free").BindTo(kAllocator.free);
  FindInAllocator("malloc_usable_size").BindTo(kAllocator.usable_size);
  BindAlignedFunctions<kAllocator>(prefix, posix_name);
}

// Those that have no __libc_* name.
void BindOptionalFunctions() {
  const auto own = [](std::string_view name) {
    return Definition{allocator_object,
                      DynamicSymbols(allocator_object).Find(name)};
  };
  own("tc_malloc_skip_new_handler")
      .BindTo(next_allocator.malloc_skip_new_handler);
  if (next_allocator.malloc_skip_new_handler == nullptr) {
    next_allocator.malloc_skip_new_handler = next_allocator.malloc;
  }
  if (allocator_kind != AllocatorKind::kGlibc) {
    own("reallocarray").BindTo(next_allocator.reallocarray);
  }
}

AllocatorKind Recognise(const link_map* object) {
  const DynamicSymbols symbols(object);
  if (object == LibcObject() && !LibcIsMusl()) return AllocatorKind::kGlibc;
  if (symbols.Find("mcheck_pedantic") != nullptr) {
    return AllocatorKind::kGlibcDebug;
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

// An allocator may build calloc on malloc, or malloc on __libc_malloc. Such a
// call comes back through us, and must not be counted again.
template <Allocator& kAllocator, auto kFunction>
void StopCountingInside() {
  static constinit std::remove_reference_t<decltype(kAllocator.*kFunction)>
      plain = nullptr;
  plain = kAllocator.*kFunction;
  if (plain == nullptr) return;
  kAllocator.*kFunction = [](auto... args) {
    const BusyScope busy(BusyScope::kAllocator);
    const Sampler sampler = thread_sampler;
    const auto result = plain(args...);
    thread_sampler = sampler;
    return result;
  };
}

template <Allocator& kAllocator, auto... kFunctions>
void StopCountingInsideEach() {
  (StopCountingInside<kAllocator, kFunctions>(), ...);
}

void AvoidCountingTwice() {
  // It is built on the __libc_* names. A wrapper around it would become the
  // caller that mtrace logs.
  libc_allocator.is_inner = allocator_kind == AllocatorKind::kGlibcDebug;
  const bool unknown =
      allocator_kind == AllocatorKind::kOther || has_allocating_wrapper;
  if (unknown) {
    StopCountingInsideEach<
        next_allocator, &Allocator::malloc, &Allocator::calloc,
        &Allocator::realloc, &Allocator::memalign, &Allocator::aligned_alloc,
        &Allocator::posix_memalign, &Allocator::malloc_skip_new_handler,
        &Allocator::reallocarray>();
    StopCountingInside<libc_allocator, &Allocator::posix_memalign>();
  }
  // tcmalloc builds these on tc_memalign.
  if (unknown || ReplacesAllocator()) {
    StopCountingInsideEach<next_allocator, &Allocator::valloc,
                           &Allocator::pvalloc>();
    StopCountingInsideEach<libc_allocator, &Allocator::valloc,
                           &Allocator::pvalloc>();
  }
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
  Bind<next_allocator>("", "posix_memalign");
  if (!LibcIsMusl()) Bind<libc_allocator>("__libc_", "__posix_memalign");
  BindOptionalFunctions();
  PutWrappersInFront(next_allocator);
  AvoidCountingTwice();
  // It has no such names, but a program that was built for glibc may use ours.
  if (LibcIsMusl()) libc_allocator = next_allocator;
}

const link_map* AllocatorObject() { return allocator_object; }

bool AllocatorKnowsBlockSizes() { return knows_block_sizes; }

AllocatorKind NextAllocatorKind() { return allocator_kind; }

}  // namespace heapsift

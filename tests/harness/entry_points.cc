#include "tests/harness/entry_points.h"

#include <dlfcn.h>
#include <malloc.h>

#include <cerrno>
#include <cstdlib>
#include <new>

#include "tests/harness/subject.h"

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void* __libc_valloc(size_t);
void* __libc_pvalloc(size_t);
void __libc_free(void*);
}

namespace heapsift::subject {
namespace {

constexpr size_t kNatural = alignof(std::max_align_t);
constexpr size_t kWide = 256;
constexpr std::align_val_t kAlign{kWide};
using std::nothrow;

// Found at run time, because the linker cannot find them in glibc.
void (*retired_cfree)(void*);
void (*libc_cfree)(void*);
void (*c23_free_sized)(void*, size_t);
void (*c23_free_aligned_sized)(void*, size_t, size_t);
int (*libc_posix_memalign)(void**, size_t, size_t);

template <typename Function>
void Resolve(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  Require(function != nullptr, name, __FILE__, __LINE__);
}

// Gives a posix_memalign the interface of malloc, without adding a frame.
[[gnu::always_inline]] inline void* Memalign(int (*call)(void**, size_t,
                                                         size_t),
                                             size_t size) {
  void* block = nullptr;
  const int error = call(&block, kWide, size);
  if (error != 0) errno = error;
  return block;
}

}  // namespace

// Defines the EntryPoint kNAME, and its site, the function ViaNAME.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ENTRY_POINT(name, allocation, release, ...)                       \
  SITE void* Via##name(size_t size) { return Opaque(allocation); }        \
  constexpr EntryPoint k##name = {                                        \
      "Via" #name, Via##name,                                             \
      [](void* block, [[maybe_unused]] size_t size) { (void)(release); }, \
      __VA_ARGS__}
// NOLINTEND(bugprone-macro-parentheses)

ENTRY_POINT(Malloc, malloc(size), free(block), kNatural);
ENTRY_POINT(Calloc, size % 2 == 0 ? calloc(2, size / 2) : calloc(1, size),
            free(block), kNatural);
ENTRY_POINT(Realloc, realloc(nullptr, size), Opaque(realloc(block, 0)),
            kNatural);
ENTRY_POINT(Reallocarray, reallocarray(nullptr, size, 1), free(block),
            kNatural);
ENTRY_POINT(Memalign, memalign(kWide, size), free(block), kWide);
ENTRY_POINT(AlignedAlloc, aligned_alloc(kWide, size), free(block), kWide);
ENTRY_POINT(PosixMemalign, Memalign(posix_memalign, size), free(block), kWide);
ENTRY_POINT(Valloc, valloc(size), free(block), kPageSize);
ENTRY_POINT(Pvalloc, pvalloc(size), free(block), kPageSize, /*throws=*/false,
            /*rounds_to_pages=*/true);
ENTRY_POINT(LibcMalloc, __libc_malloc(size), __libc_free(block), kNatural);
ENTRY_POINT(LibcCalloc, __libc_calloc(size, 1), free(block), kNatural);
ENTRY_POINT(LibcRealloc, __libc_realloc(nullptr, size),
            Opaque(__libc_realloc(block, 0)), kNatural);
ENTRY_POINT(LibcMemalign, __libc_memalign(kWide, size), free(block), kWide);
ENTRY_POINT(LibcValloc, __libc_valloc(size), free(block), kPageSize);
ENTRY_POINT(LibcPvalloc, __libc_pvalloc(size), free(block), kPageSize,
            /*throws=*/false, /*rounds_to_pages=*/true);

std::vector<EntryPoint> MallocEntryPoints() {
  return {kMalloc,       kCalloc,       kRealloc,       kReallocarray,
          kMemalign,     kAlignedAlloc, kPosixMemalign, kValloc,
          kPvalloc,      kLibcMalloc,   kLibcCalloc,    kLibcRealloc,
          kLibcMemalign, kLibcValloc,   kLibcPvalloc};
}

ENTRY_POINT(Cfree, malloc(size), retired_cfree(block), kNatural);
ENTRY_POINT(LibcCfree, malloc(size), libc_cfree(block), kNatural);
ENTRY_POINT(FreeSized, malloc(size), c23_free_sized(block, size), kNatural);
ENTRY_POINT(FreeAlignedSized, aligned_alloc(kWide, size),
            c23_free_aligned_sized(block, kWide, size), kWide);
ENTRY_POINT(LibcPosixMemalign, Memalign(libc_posix_memalign, size), free(block),
            kWide);

std::vector<EntryPoint> ExtraMallocEntryPoints() {
  Resolve(retired_cfree, "cfree");
  Resolve(libc_cfree, "__libc_cfree");
  Resolve(c23_free_sized, "free_sized");
  Resolve(c23_free_aligned_sized, "free_aligned_sized");
  Resolve(libc_posix_memalign, "__posix_memalign");
  return {kCfree, kLibcCfree, kFreeSized, kFreeAlignedSized,
          kLibcPosixMemalign};
}

ENTRY_POINT(New, operator new(size), operator delete(block), kNatural,
            /*throws=*/true);
ENTRY_POINT(NewSized, operator new(size), operator delete(block, size),
            kNatural, /*throws=*/true);
ENTRY_POINT(
    NewNothrow, operator new(size, nothrow), operator delete(block, nothrow),
    kNatural);
ENTRY_POINT(
    NewAligned, operator new(size, kAlign), operator delete(block, kAlign),
    kWide, /*throws=*/true);
ENTRY_POINT(NewAlignedSized, operator new(size, kAlign),
                             operator delete(block, size, kAlign), kWide,
            /*throws=*/true);
ENTRY_POINT(NewAlignedNothrow, operator new(size, kAlign, nothrow),
                               operator delete(block, kAlign, nothrow), kWide);
ENTRY_POINT(Array, operator new[](size), operator delete[](block), kNatural,
            /*throws=*/true);
ENTRY_POINT(ArraySized, operator new[](size), operator delete[](block, size),
            kNatural, /*throws=*/true);
ENTRY_POINT(ArrayNothrow, operator new[](size, nothrow),
                          operator delete[](block, nothrow), kNatural);
ENTRY_POINT(ArrayAligned, operator new[](size, kAlign),
                          operator delete[](block, kAlign), kWide,
            /*throws=*/true);
ENTRY_POINT(ArrayAlignedSized, operator new[](size, kAlign),
                               operator delete[](block, size, kAlign), kWide,
            /*throws=*/true);
ENTRY_POINT(ArrayAlignedNothrow, operator new[](size, kAlign, nothrow),
                                 operator delete[](block, kAlign, nothrow),
            kWide);

std::vector<EntryPoint> OperatorEntryPoints() {
  return {kNew,          kNewSized,          kNewNothrow,
          kNewAligned,   kNewAlignedSized,   kNewAlignedNothrow,
          kArray,        kArraySized,        kArrayNothrow,
          kArrayAligned, kArrayAlignedSized, kArrayAlignedNothrow};
}

std::vector<EntryPoint> AllEntryPoints() {
  std::vector<EntryPoint> all;
  for (const auto& group :
       {MallocEntryPoints(), ExtraMallocEntryPoints(), OperatorEntryPoints()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace heapsift::subject

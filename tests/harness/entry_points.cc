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
[[gnu::weak]] int mallctl(const char*, void*, size_t*, void*, size_t);
}

namespace heapsift::subject {
namespace {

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

void FreeLibcBlock(void* block) {
  (LibcNamesHaveTheirOwnHeap() ? __libc_free : free)(block);
}

}  // namespace

bool LibcNamesHaveTheirOwnHeap() { return mallctl != nullptr; }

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
ENTRY_POINT(LibcCalloc, __libc_calloc(size, 1), FreeLibcBlock(block), kNatural);
ENTRY_POINT(LibcRealloc, __libc_realloc(nullptr, size),
            Opaque(__libc_realloc(block, 0)), kNatural);
ENTRY_POINT(LibcMemalign, __libc_memalign(kWide, size), FreeLibcBlock(block),
            kWide);
ENTRY_POINT(LibcValloc, __libc_valloc(size), FreeLibcBlock(block), kPageSize);
ENTRY_POINT(LibcPvalloc, __libc_pvalloc(size), FreeLibcBlock(block), kPageSize,
            /*throws=*/false, /*rounds_to_pages=*/true);

std::vector<EntryPoint> MallocEntryPoints() {
  return {kMalloc,       kCalloc,       kRealloc,       kReallocarray,
          kMemalign,     kAlignedAlloc, kPosixMemalign, kValloc,
          kPvalloc,      kLibcMalloc,   kLibcCalloc,    kLibcRealloc,
          kLibcMemalign, kLibcValloc,   kLibcPvalloc};
}

ENTRY_POINT(Cfree, malloc(size), retired_cfree(block), kNatural);
ENTRY_POINT(LibcCfree, __libc_malloc(size), libc_cfree(block), kNatural);
ENTRY_POINT(FreeSized, malloc(size), c23_free_sized(block, size), kNatural);
ENTRY_POINT(FreeAlignedSized, aligned_alloc(kWide, size),
            c23_free_aligned_sized(block, kWide, size), kWide);
ENTRY_POINT(LibcPosixMemalign, Memalign(libc_posix_memalign, size),
            FreeLibcBlock(block), kWide);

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

void PrintTotals(const char* site, size_t objects, size_t bytes,
                 size_t live_objects, size_t live_bytes) {
  std::printf("%s %zu %zu %zu %zu\n", site, objects, bytes, live_objects,
              live_bytes);
}

void KeepSomeBlocks(const std::vector<EntryPoint>& entries) {
  constexpr size_t kSizes[] = {1, 8, 100, 5000, 40'002, 300'000};
  constexpr size_t kCopies = 4;
  // All are live at once, so that a missed free cannot hide behind a later
  // sample at the same address.
  std::vector<void*> blocks;
  blocks.reserve(entries.size() * std::size(kSizes) * kCopies);
  for (const EntryPoint& entry : entries) {
    const size_t unit = entry.rounds_to_pages ? getpagesize() : 1;
    size_t bytes = 0;
    for (const size_t size : kSizes) {
      bytes += (size + unit - 1) / unit * unit;
      REQUIRE(entry.allocate(size) != nullptr);
      for (size_t i = 1; i < kCopies; ++i) {
        blocks.push_back(entry.allocate(size));
      }
    }
    PrintTotals(entry.site, kCopies * std::size(kSizes), kCopies * bytes,
                std::size(kSizes), bytes);
  }
  auto block = blocks.begin();
  for (const EntryPoint& entry : entries) {
    for (const size_t size : kSizes) {
      for (size_t i = 1; i < kCopies; ++i) entry.release(*block++, size);
    }
  }
}

}  // namespace heapsift::subject

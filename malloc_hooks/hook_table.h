// Every function that we stand in for: its name, its family, and the original.
//
// A hook takes effect in one of two ways. Most are exported, and the loader
// prefers them; the build makes the list of exports from this table. An
// allocator's own functions cannot be, since programs look for those names to
// learn which allocator they have. Their hooks are put in the allocator's own
// symbol table, and one template makes them all from the last two columns.

#ifndef HEAPSIFT_MALLOC_HOOKS_HOOK_TABLE_H_
#define HEAPSIFT_MALLOC_HOOKS_HOOK_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace heapsift {

enum class Family : uint8_t {
  // Both libraries export these.
  kAllocation,
  kSecondName,  // Of one of those, or built on one.
  kOperator,
  kCopy,
  kMapping,
  kThread,
  kProcess,
  kSignal,
  kConfinement,
  kApi,
  // The replacement exports these too.
  kGperftools,
  kTcmalloc,
  // These are never exported.
  kJemalloc,
  kMimalloc,
  kHelper,  // Not hooked, only called by hooks.
};

// What one of an allocator's own functions does to the heap.
enum class Action : uint8_t {
  kNone,
  kAllocate,
  kNew,  // It allocates or resizes, and throws rather than fail.
  kAllocatePages,
  kAllocateInto,  // Like posix_memalign.
  kResize,
  kResizeOrFree,
  kResizeThrough,  // Its block comes and goes through a pointer.
  kResizeInPlace,  // It returns the block or null.
  kResizeBetween,  // In place, by up to some more. It returns the real size.
  kCopyText,
  kCopyWideText,  // Of 16-bit units.
  kCopyTextInto,
  kMeasure,
  kFree,
  kDestroyHeap,
};

// It holds no pointer, so that the loader has nothing to relocate.
struct Hook {
  char name[36];
  Family family;
  Action action = Action::kNone;
  // A letter for each: p for the block, s for its size, n for a count of that
  // size, o for a pointer to the block, b for a buffer that spares it one, and
  // - for any other.
  char arguments[7] = "";
};

// One row to a line, as library.bzl reads them.
// clang-format off
inline constexpr Hook kHooks[] = {
    {"malloc", Family::kAllocation},
    {"free", Family::kAllocation},
    {"calloc", Family::kAllocation},
    {"realloc", Family::kAllocation},
    {"memalign", Family::kAllocation},
    {"aligned_alloc", Family::kAllocation},
    {"posix_memalign", Family::kAllocation},
    {"valloc", Family::kAllocation},
    {"pvalloc", Family::kAllocation},
    {"malloc_usable_size", Family::kAllocation},
    {"free_sized", Family::kAllocation},
    {"free_aligned_sized", Family::kAllocation},
    {"reallocarray", Family::kSecondName},
    {"cfree", Family::kSecondName},
    {"__libc_malloc", Family::kSecondName},
    {"__libc_free", Family::kSecondName},
    {"__libc_cfree", Family::kSecondName},
    {"__libc_calloc", Family::kSecondName},
    {"__libc_realloc", Family::kSecondName},
    {"__libc_memalign", Family::kSecondName},
    {"__libc_valloc", Family::kSecondName},
    {"__libc_pvalloc", Family::kSecondName},
    {"__posix_memalign", Family::kSecondName},
    {"_Znwm", Family::kOperator},
    {"_ZnwmRKSt9nothrow_t", Family::kOperator},
    {"_ZnwmSt11align_val_t", Family::kOperator},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", Family::kOperator},
    {"_Znam", Family::kOperator},
    {"_ZnamRKSt9nothrow_t", Family::kOperator},
    {"_ZnamSt11align_val_t", Family::kOperator},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", Family::kOperator},
    {"_ZdlPv", Family::kOperator},
    {"_ZdlPvm", Family::kOperator},
    {"_ZdlPvRKSt9nothrow_t", Family::kOperator},
    {"_ZdlPvSt11align_val_t", Family::kOperator},
    {"_ZdlPvmSt11align_val_t", Family::kOperator},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", Family::kOperator},
    {"_ZdaPv", Family::kOperator},
    {"_ZdaPvm", Family::kOperator},
    {"_ZdaPvRKSt9nothrow_t", Family::kOperator},
    {"_ZdaPvSt11align_val_t", Family::kOperator},
    {"_ZdaPvmSt11align_val_t", Family::kOperator},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", Family::kOperator},
    {"strdup", Family::kCopy},
    {"strndup", Family::kCopy},
    {"wcsdup", Family::kCopy},
    {"realpath", Family::kCopy},
    {"mmap", Family::kMapping},
    {"mmap64", Family::kMapping},
    {"mprotect", Family::kMapping},
    {"mremap", Family::kMapping},
    {"munmap", Family::kMapping},
    {"sbrk", Family::kMapping},
    {"pthread_create", Family::kThread},
    {"pthread_detach", Family::kThread},
    {"pthread_join", Family::kThread},
    {"pthread_tryjoin_np", Family::kThread},
    {"pthread_timedjoin_np", Family::kThread},
    {"pthread_clockjoin_np", Family::kThread},
    {"pthread_setname_np", Family::kThread},
    {"_Fork", Family::kProcess},
    {"_exit", Family::kProcess},
    {"_Exit", Family::kProcess},
    {"setsid", Family::kProcess},
    {"daemon", Family::kProcess},
    {"execl", Family::kProcess},
    {"execle", Family::kProcess},
    {"execlp", Family::kProcess},
    {"execv", Family::kProcess},
    {"execve", Family::kProcess},
    {"execveat", Family::kProcess},
    {"execvp", Family::kProcess},
    {"execvpe", Family::kProcess},
    {"fexecve", Family::kProcess},
    {"posix_spawn", Family::kProcess},
    {"posix_spawnp", Family::kProcess},
    {"sigaction", Family::kSignal},
    {"signal", Family::kSignal},
    {"__sysv_signal", Family::kSignal},
    {"raise", Family::kSignal},
    {"kill", Family::kSignal},
    {"prctl", Family::kConfinement},
    {"syscall", Family::kConfinement},
    {"chroot", Family::kConfinement},
    {"pivot_root", Family::kConfinement},
    {"heapsift_dump", Family::kApi},
    {"heapsift_get_totals", Family::kApi},
    {"heapsift_record_alloc", Family::kApi},
    {"heapsift_record_free", Family::kApi},
    {"heapsift_set_label", Family::kApi},
    {"heapsift_set_sample_bytes", Family::kApi},
    {"HeapProfilerStart", Family::kGperftools},
    {"HeapProfilerStop", Family::kGperftools},
    {"HeapProfilerDump", Family::kGperftools},
    {"IsHeapProfilerRunning", Family::kGperftools},
    {"GetHeapProfile", Family::kGperftools},
    {"mallinfo", Family::kGperftools},
    {"mallinfo2", Family::kGperftools},
    {"__libc_mallinfo", Family::kGperftools},
    {"tc_mallinfo2", Family::kGperftools},
    {"malloc_info", Family::kGperftools},
    {"malloc_stats", Family::kGperftools},
    {"malloc_trim", Family::kGperftools},
    {"fork", Family::kHelper},
    {"pthread_getcpuclockid", Family::kHelper},
    {"pthread_attr_getstack", Family::kHelper},
    {"pthread_attr_getdetachstate", Family::kHelper},
    {"mi_heap_visit_blocks", Family::kHelper},
    {"mallocx", Family::kJemalloc, Action::kAllocate, "s-"},
    {"rallocx", Family::kJemalloc, Action::kResize, "ps-"},
    {"xallocx", Family::kJemalloc, Action::kResizeBetween, "ps--"},
    {"sallocx", Family::kJemalloc, Action::kMeasure, "p-"},
    {"dallocx", Family::kJemalloc, Action::kFree, "p-"},
    {"sdallocx", Family::kJemalloc, Action::kFree, "p--"},
    {"tc_malloc", Family::kTcmalloc, Action::kAllocate, "s"},
    {"tc_malloc_skip_new_handler", Family::kTcmalloc, Action::kAllocate, "s"},
    {"tc_calloc", Family::kTcmalloc, Action::kAllocate, "ns"},
    {"tc_memalign", Family::kTcmalloc, Action::kAllocate, "-s"},
    {"tc_valloc", Family::kTcmalloc, Action::kAllocate, "s"},
    {"tc_new_nothrow", Family::kTcmalloc, Action::kAllocate, "s-"},
    {"tc_newarray_nothrow", Family::kTcmalloc, Action::kAllocate, "s-"},
    {"tc_new_aligned_nothrow", Family::kTcmalloc, Action::kAllocate, "s--"},
    {"tc_newarray_aligned_nothrow", Family::kTcmalloc, Action::kAllocate, "s--"},
    {"tc_new", Family::kTcmalloc, Action::kNew, "s"},
    {"tc_newarray", Family::kTcmalloc, Action::kNew, "s"},
    {"tc_new_aligned", Family::kTcmalloc, Action::kNew, "s-"},
    {"tc_newarray_aligned", Family::kTcmalloc, Action::kNew, "s-"},
    {"tc_pvalloc", Family::kTcmalloc, Action::kAllocatePages, "s"},
    {"tc_posix_memalign", Family::kTcmalloc, Action::kAllocateInto, "o-s"},
    {"tc_realloc", Family::kTcmalloc, Action::kResize, "ps"},
    {"tc_malloc_size", Family::kTcmalloc, Action::kMeasure, "p"},
    {"malloc_size", Family::kTcmalloc, Action::kMeasure, "p"},
    {"tc_free", Family::kTcmalloc, Action::kFree, "p"},
    {"tc_cfree", Family::kTcmalloc, Action::kFree, "p"},
    {"tc_free_sized", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_free_aligned_sized", Family::kTcmalloc, Action::kFree, "p--"},
    {"tc_delete", Family::kTcmalloc, Action::kFree, "p"},
    {"tc_delete_sized", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_delete_nothrow", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_delete_aligned", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_delete_sized_aligned", Family::kTcmalloc, Action::kFree, "p--"},
    {"tc_delete_aligned_nothrow", Family::kTcmalloc, Action::kFree, "p--"},
    {"tc_deletearray", Family::kTcmalloc, Action::kFree, "p"},
    {"tc_deletearray_sized", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_deletearray_nothrow", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_deletearray_aligned", Family::kTcmalloc, Action::kFree, "p-"},
    {"tc_deletearray_sized_aligned", Family::kTcmalloc, Action::kFree, "p--"},
    {"tc_deletearray_aligned_nothrow", Family::kTcmalloc, Action::kFree, "p--"},
    {"mi_malloc", Family::kMimalloc, Action::kAllocate, "s"},
    {"mi_heap_malloc", Family::kMimalloc, Action::kAllocate, "-s"},
    {"mi_zalloc", Family::kMimalloc, Action::kAllocate, "s"},
    {"mi_heap_zalloc", Family::kMimalloc, Action::kAllocate, "-s"},
    {"mi_calloc", Family::kMimalloc, Action::kAllocate, "ns"},
    {"mi_heap_calloc", Family::kMimalloc, Action::kAllocate, "-ns"},
    {"mi_mallocn", Family::kMimalloc, Action::kAllocate, "ns"},
    {"mi_heap_mallocn", Family::kMimalloc, Action::kAllocate, "-ns"},
    {"mi_malloc_small", Family::kMimalloc, Action::kAllocate, "s"},
    {"mi_heap_malloc_small", Family::kMimalloc, Action::kAllocate, "-s"},
    {"mi_malloc_aligned", Family::kMimalloc, Action::kAllocate, "s-"},
    {"mi_heap_malloc_aligned", Family::kMimalloc, Action::kAllocate, "-s-"},
    {"mi_malloc_aligned_at", Family::kMimalloc, Action::kAllocate, "s--"},
    {"mi_heap_malloc_aligned_at", Family::kMimalloc, Action::kAllocate, "-s--"},
    {"mi_zalloc_aligned", Family::kMimalloc, Action::kAllocate, "s-"},
    {"mi_heap_zalloc_aligned", Family::kMimalloc, Action::kAllocate, "-s-"},
    {"mi_zalloc_aligned_at", Family::kMimalloc, Action::kAllocate, "s--"},
    {"mi_heap_zalloc_aligned_at", Family::kMimalloc, Action::kAllocate, "-s--"},
    {"mi_calloc_aligned", Family::kMimalloc, Action::kAllocate, "ns-"},
    {"mi_heap_calloc_aligned", Family::kMimalloc, Action::kAllocate, "-ns-"},
    {"mi_calloc_aligned_at", Family::kMimalloc, Action::kAllocate, "ns--"},
    {"mi_heap_calloc_aligned_at", Family::kMimalloc, Action::kAllocate, "-ns--"},
    {"mi_zalloc_small", Family::kMimalloc, Action::kAllocate, "s"},
    {"mi_memalign", Family::kMimalloc, Action::kAllocate, "-s"},
    {"mi_aligned_alloc", Family::kMimalloc, Action::kAllocate, "-s"},
    {"mi_valloc", Family::kMimalloc, Action::kAllocate, "s"},
    {"mi_new_nothrow", Family::kMimalloc, Action::kAllocate, "s"},
    {"mi_new_aligned_nothrow", Family::kMimalloc, Action::kAllocate, "s-"},
    {"_aligned_malloc", Family::kMimalloc, Action::kAllocate, "-s"},
    {"mi_new", Family::kMimalloc, Action::kNew, "s"},
    {"mi_new_aligned", Family::kMimalloc, Action::kNew, "s-"},
    {"mi_new_n", Family::kMimalloc, Action::kNew, "ns"},
    {"mi_heap_alloc_new", Family::kMimalloc, Action::kNew, "-s"},
    {"mi_heap_alloc_new_n", Family::kMimalloc, Action::kNew, "-ns"},
    {"mi_new_realloc", Family::kMimalloc, Action::kNew, "ps"},
    {"mi_new_reallocn", Family::kMimalloc, Action::kNew, "pns"},
    {"mi_pvalloc", Family::kMimalloc, Action::kAllocatePages, "s"},
    {"mi_posix_memalign", Family::kMimalloc, Action::kAllocateInto, "o-s"},
    {"mi_realloc", Family::kMimalloc, Action::kResize, "ps"},
    {"mi_heap_realloc", Family::kMimalloc, Action::kResize, "-ps"},
    {"mi_reallocn", Family::kMimalloc, Action::kResize, "pns"},
    {"mi_heap_reallocn", Family::kMimalloc, Action::kResize, "-pns"},
    {"mi_rezalloc", Family::kMimalloc, Action::kResize, "ps"},
    {"mi_heap_rezalloc", Family::kMimalloc, Action::kResize, "-ps"},
    {"mi_recalloc", Family::kMimalloc, Action::kResize, "pns"},
    {"mi_heap_recalloc", Family::kMimalloc, Action::kResize, "-pns"},
    {"mi_realloc_aligned", Family::kMimalloc, Action::kResize, "ps-"},
    {"mi_heap_realloc_aligned", Family::kMimalloc, Action::kResize, "-ps-"},
    {"mi_realloc_aligned_at", Family::kMimalloc, Action::kResize, "ps--"},
    {"mi_heap_realloc_aligned_at", Family::kMimalloc, Action::kResize, "-ps--"},
    {"mi_rezalloc_aligned", Family::kMimalloc, Action::kResize, "ps-"},
    {"mi_heap_rezalloc_aligned", Family::kMimalloc, Action::kResize, "-ps-"},
    {"mi_rezalloc_aligned_at", Family::kMimalloc, Action::kResize, "ps--"},
    {"mi_heap_rezalloc_aligned_at", Family::kMimalloc, Action::kResize, "-ps--"},
    {"mi_recalloc_aligned", Family::kMimalloc, Action::kResize, "pns-"},
    {"mi_heap_recalloc_aligned", Family::kMimalloc, Action::kResize, "-pns-"},
    {"mi_recalloc_aligned_at", Family::kMimalloc, Action::kResize, "pns--"},
    {"mi_heap_recalloc_aligned_at", Family::kMimalloc, Action::kResize, "-pns--"},
    {"mi_reallocarray", Family::kMimalloc, Action::kResize, "pns"},
    {"mi_aligned_recalloc", Family::kMimalloc, Action::kResize, "pns-"},
    {"mi_aligned_offset_recalloc", Family::kMimalloc, Action::kResize, "pns--"},
    {"mi_reallocf", Family::kMimalloc, Action::kResizeOrFree, "ps"},
    {"mi_heap_reallocf", Family::kMimalloc, Action::kResizeOrFree, "-ps"},
    {"reallocf", Family::kMimalloc, Action::kResizeOrFree, "ps"},
    {"mi_reallocarr", Family::kMimalloc, Action::kResizeThrough, "ons"},
    {"reallocarr", Family::kMimalloc, Action::kResizeThrough, "ons"},
    {"mi_expand", Family::kMimalloc, Action::kResizeInPlace, "ps"},
    {"mi__expand", Family::kMimalloc, Action::kResizeInPlace, "ps"},
    {"mi_strdup", Family::kMimalloc, Action::kCopyText, "-"},
    {"mi_heap_strdup", Family::kMimalloc, Action::kCopyText, "--"},
    {"mi_strndup", Family::kMimalloc, Action::kCopyText, "--"},
    {"mi_heap_strndup", Family::kMimalloc, Action::kCopyText, "---"},
    {"mi_realpath", Family::kMimalloc, Action::kCopyText, "-b"},
    {"mi_heap_realpath", Family::kMimalloc, Action::kCopyText, "--b"},
    {"mi_mbsdup", Family::kMimalloc, Action::kCopyText, "-"},
    {"mi_wcsdup", Family::kMimalloc, Action::kCopyWideText, "-"},
    {"mi_dupenv_s", Family::kMimalloc, Action::kCopyTextInto, "o--"},
    {"mi_usable_size", Family::kMimalloc, Action::kMeasure, "p"},
    {"mi_malloc_size", Family::kMimalloc, Action::kMeasure, "p"},
    {"mi_malloc_usable_size", Family::kMimalloc, Action::kMeasure, "p"},
    {"malloc_size", Family::kMimalloc, Action::kMeasure, "p"},
    {"mi_free", Family::kMimalloc, Action::kFree, "p"},
    {"mi_cfree", Family::kMimalloc, Action::kFree, "p"},
    {"mi_free_size", Family::kMimalloc, Action::kFree, "p-"},
    {"mi_free_aligned", Family::kMimalloc, Action::kFree, "p-"},
    {"mi_free_size_aligned", Family::kMimalloc, Action::kFree, "p--"},
    {"vfree", Family::kMimalloc, Action::kFree, "p"},
    {"mi_heap_destroy", Family::kMimalloc, Action::kDestroyHeap, "-"},
};
// clang-format on

inline constexpr size_t kHookCount = std::size(kHooks);

// It does not compile unless the table has that name.
consteval size_t RowOf(std::string_view name) {
  size_t row = 0;
  while (kHooks[row].name != name) ++row;
  return row;
}

// By row; null until it has been looked for.
extern constinit void* originals[kHookCount] [[gnu::visibility("hidden")]];

// What the program would call without us, or null. It is found at its first
// use, with no lock, so this works before start-up and in a signal handler.
void* FindOriginal(size_t row);
inline void* Original(size_t row) {
  void* known = std::atomic_ref(originals[row]).load(std::memory_order_relaxed);
  return known != nullptr ? known : FindOriginal(row);
}

// The original of one row, with its type.
template <typename Function>
class NextFunction {
 public:
  consteval explicit NextFunction(std::string_view name) : row_(RowOf(name)) {}

  Function* operator*() const {
    return reinterpret_cast<Function*>(Original(row_));
  }
  const char* name() const { return kHooks[row_].name; }

 private:
  size_t row_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_MALLOC_HOOKS_HOOK_TABLE_H_

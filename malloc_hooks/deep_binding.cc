#include "malloc_hooks/deep_binding.h"

#include <elf.h>
#include <sys/mman.h>

#include <atomic>
#include <initializer_list>
#include <string_view>

#include "absl/types/span.h"
#include "base/dynamic_symbols.h"
#include "base/system.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/backend.h"
#include "malloc_hooks/confinement_functions.h"
#include "malloc_hooks/program_inspection.h"
#include "profiler/process/options.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

bool WantsAllocationFunctions(bool loads_libraries) {
  if (ObjectWithEarlierMalloc() != nullptr) return false;
  if (ReplacesAllocator()) return true;
  // Over another allocator, such a plugin has a heap of its own without us too.
  // And an allocator that wraps libc's would find us in its place.
  return NextAllocatorKind() == AllocatorKind::kGlibc && ProcessIsProfiled() &&
         loads_libraries;
}

// The size of libc's first segment, if that holds `symbol` and is plain
// read-only data; otherwise 0. Code is never made writable.
size_t SizeOfTables(const link_map* libc, const Elf64_Sym* symbol) {
  if (ObjectAt(reinterpret_cast<void*>(libc->l_addr)) != libc) return 0;
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(libc->l_addr);
  const auto* segments =
      reinterpret_cast<const Elf64_Phdr*>(libc->l_addr + header->e_phoff);
  const uintptr_t offset = reinterpret_cast<uintptr_t>(symbol) - libc->l_addr;
  for (const Elf64_Phdr& segment : absl::MakeSpan(segments, header->e_phnum)) {
    if (segment.p_type == PT_LOAD && segment.p_vaddr == 0 &&
        segment.p_flags == PF_R && offset < segment.p_memsz) {
      return segment.p_memsz;
    }
  }
  return 0;
}

void Redirect(const link_map* libc,
              std::initializer_list<std::string_view> names) {
  const DynamicSymbols theirs(libc);
  const DynamicSymbols ours(OwnObject());
  for (const std::string_view name : names) {
    if (auto* symbol = const_cast<Elf64_Sym*>(theirs.FindSymbol(name))) {
      // The loader adds the bias back, modulo 2^64.
      std::atomic_ref(symbol->st_value)
          .store(reinterpret_cast<uintptr_t>(ours.Find(name)) - libc->l_addr,
                 std::memory_order_relaxed);
    }
  }
}

}  // namespace

void CatchDeepBoundPlugins() {
  const bool loads_libraries = ProgramImportsExactly({"dlopen", "dlmopen"});
  const bool allocation = WantsAllocationFunctions(loads_libraries);
  // A later wrapper of these would find us where it looks for libc's.
  const bool confinement = loads_libraries && ProcessIsProfiled() &&
                           ConfinementFunctionsLeadToLibc();
  if (!allocation && !confinement) return;
  const link_map* libc = LibcObject();
  const size_t size =
      SizeOfTables(libc, DynamicSymbols(libc).FindSymbol("free"));
  if (size == 0 ||
      Syscall(SYS_mprotect, libc->l_addr, size, PROT_READ | PROT_WRITE) != 0) {
    return;
  }
  if (confinement) Redirect(libc, {"prctl", "syscall", "chroot", "pivot_root"});
  if (allocation) {
    Redirect(libc, {"malloc", "free", "calloc", "realloc", "memalign",
                    "aligned_alloc", "posix_memalign", "valloc", "pvalloc",
                    "malloc_usable_size", "free_sized", "free_aligned_sized"});
  }
  // Each name may cost a private page, and these matter only with two heaps.
  if (allocation && ReplacesAllocator()) {
    Redirect(libc, {"cfree", "__libc_malloc", "__libc_free", "__libc_calloc",
                    "__libc_realloc", "__libc_memalign", "__libc_valloc",
                    "__libc_pvalloc"});
  }
  Syscall(SYS_mprotect, libc->l_addr, size, PROT_READ);
}

}  // namespace heapsift

#include "malloc_hooks/patching.h"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "base/align.h"
#include "base/atomic_words.h"
#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "base/permanent_memory.h"
#include "base/system.h"
#include "malloc_hooks/hook_table.h"
#include "unwind/memory.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

// Opens one read-only part of an object at a time. It takes the whole part, so
// that the kernel need not split a mapping.
class WriteAccess {
 public:
  explicit WriteAccess(const link_map* object) : object_(object) {}
  WriteAccess(const WriteAccess&) = delete;
  WriteAccess& operator=(const WriteAccess&) = delete;
  ~WriteAccess() { Close(); }

  // Whether `place` can now be written.
  bool Reach(const void* place) {
    const auto address = reinterpret_cast<uint64_t>(place);
    if (open_.Contains(address)) return true;
    if (headers_.empty()) headers_ = ProgramHeadersOf(object_);
    bool is_writable = false;
    for (const Elf64_Phdr& header : headers_) {
      const uint64_t start = object_->l_addr + header.p_vaddr;
      const uint64_t end = start + header.p_memsz;
      const uint64_t first_page = RoundDown(start, RealPageSize());
      // The loader protects no page that reaches past its end.
      const AddressRange relro = {first_page, RoundDown(end, RealPageSize())};
      if (header.p_type == PT_GNU_RELRO && relro.Contains(address)) {
        // We may have been started by a resolver, while it is being relocated.
        return WriteThroughKernel(place) || Open(relro);
      }
      if (header.p_type != PT_LOAD || address < start || address >= end) {
        continue;
      }
      if (header.p_flags == PF_R) {
        return Open({first_page, RoundUp(end, RealPageSize())});
      }
      is_writable = (header.p_flags & PF_W) != 0;
    }
    return is_writable;
  }

 private:
  bool Open(AddressRange pages) {
    Close();
    if (Syscall(SYS_mprotect, pages.begin, pages.end - pages.begin,
                PROT_READ | PROT_WRITE) != 0) {
      return false;
    }
    open_ = pages;
    return true;
  }
  void Close() {
    if (open_.end == 0) return;
    Syscall(SYS_mprotect, open_.begin, open_.end - open_.begin, PROT_READ);
    open_ = {};
  }

  const link_map* object_;
  absl::Span<const Elf64_Phdr> headers_;
  AddressRange open_;
};

// For a table that shares its segment with code, as is usual on aarch64. glibc
// reads its address from the dynamic section at each use, but musl does not.
bool MoveSymbolTable(const link_map* object, WriteAccess& access) {
  const absl::Span<const Elf64_Sym> table = DynamicSymbols(object).symbols();
  Elf64_Dyn* entry = object->l_ld;
  while (entry->d_tag != DT_SYMTAB) ++entry;
  if (LibcIsMusl() || !access.Reach(entry)) return false;
  auto* copy = static_cast<Elf64_Sym*>(
      AllocatePermanent(table.size() * sizeof(Elf64_Sym)));
  if (copy == nullptr) return false;
  std::ranges::copy(table, copy);
  Store(entry->d_un.d_ptr, entry->d_un.d_ptr +
                               reinterpret_cast<uintptr_t>(copy) -
                               reinterpret_cast<uintptr_t>(table.data()));
  return true;
}

}  // namespace

bool RedirectSymbols(const link_map* object,
                     absl::FunctionRef<void*(size_t row)> target) {
  WriteAccess access(object);
  std::optional<DynamicSymbols> symbols;
  for (size_t row = 0; row < kHookCount; ++row) {
    void* ours = target(row);
    if (ours == nullptr) continue;
    const char* name = kHooks[row].name;
    if (!symbols) {
      const Elf64_Sym* first = DynamicSymbols(object).FindSymbol(name);
      if (first == nullptr) continue;
      if (!access.Reach(first) && !MoveSymbolTable(object, access)) break;
      symbols.emplace(object);
    }
    const Elf64_Sym* preferred = symbols->FindSymbol(name);
    if (preferred == nullptr) continue;
    const uint64_t original = preferred->st_value;
    // An older version of the name may be the same function.
    symbols->ForEachVersion(name, [&](const Elf64_Sym& version) {
      if (version.st_value != original) return;
      auto& symbol = const_cast<Elf64_Sym&>(version);
      // It may have been a function that chooses the real one.
      symbol.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol.st_info), STT_FUNC);
      // The loader adds the bias back, modulo 2^64.
      Store(symbol.st_value,
            reinterpret_cast<uintptr_t>(ours) - object->l_addr);
    });
  }
  return symbols.has_value();
}

bool RebindReferences(
    const link_map* object,
    absl::FunctionRef<void*(const char* name, void* value, bool is_call)>
        target) {
  const DynamicSymbols symbols(object);
  WriteAccess access(object);
  bool is_complete = true;
  for (const bool is_call : {true, false}) {
    for (const Elf64_Rela& relocation :
         is_call ? symbols.call_relocations() : symbols.data_relocations()) {
      if (ELF64_R_SYM(relocation.r_info) == 0 ||
          relocation.r_offset % sizeof(void*) != 0) {
        continue;
      }
      auto* word =
          reinterpret_cast<void**>(object->l_addr + relocation.r_offset);
      void* seen = Load(*word);
      void* value = target(symbols.NameOf(relocation), seen, is_call);
      if (value == nullptr || value == seen) continue;
      if (access.Reach(word)) {
        // It may be a variable, which another thread has just set.
        Atomic(*word).compare_exchange_strong(seen, value);
      } else {
        is_complete = false;
      }
    }
  }
  return is_complete;
}

void RebindVariable(void** word, absl::FunctionRef<void*(void* value)> target) {
  const link_map* object = ObjectAt(word);
  if (object == nullptr || !WriteThroughKernel(word)) return;
  void* seen = Load(*word);
  if (void* value = target(seen))
    Atomic(*word).compare_exchange_strong(seen, value);
}

}  // namespace heapsift

#ifndef HEAPSIFT_BASE_DYNAMIC_SYMBOLS_H_
#define HEAPSIFT_BASE_DYNAMIC_SYMBOLS_H_

#include <elf.h>
#include <link.h>

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace heapsift {

// The dynamic symbols of one loaded object. Unlike dlsym this takes no lock,
// allocates nothing, leaves dlerror alone, and can tell a definition from an
// executable's PLT stub. The object must stay loaded.
class DynamicSymbols {
 public:
  explicit DynamicSymbols(const link_map* object);

  // What the object itself defines, or null. A hidden version counts where
  // there is no default one, since the loader binds versioned references to it:
  // glibc's libc_malloc_debug has no other kind.
  void* Find(std::string_view name) const;
  const Elf64_Sym* FindSymbol(std::string_view name) const;
  using SymbolVisitor = absl::FunctionRef<void(const Elf64_Sym&)>;
  void ForEachVersion(std::string_view name, SymbolVisitor visit) const;

  // It walks the hash table.
  absl::Span<const Elf64_Sym> symbols() const;
  const char* NameOf(const Elf64_Sym& symbol) const {
    return strings_ + symbol.st_name;
  }
  const char* NameOf(const Elf64_Rela& relocation) const {
    return NameOf(symbols_[ELF64_R_SYM(relocation.r_info)]);
  }
  // Those that the loader may put off until the first call, and the rest of
  // those that can name a symbol.
  absl::Span<const Elf64_Rela> call_relocations() const { return calls_; }
  absl::Span<const Elf64_Rela> data_relocations() const { return data_; }

  // Empty if it has none.
  std::string_view soname() const;
  // Whether it was linked against a library with that file name.
  bool Needs(std::string_view name) const;

  bool Imports(std::string_view name) const;
  bool ImportsNameStartingWith(std::string_view prefix) const;

 private:
  // Every import has a lower index than this.
  uint32_t EndOfImports() const;
  template <typename Predicate>
  bool HasImport(char initial, Predicate matches) const;
  // Visits the index of each definition of `name`, until `visit` returns true.
  template <typename Visitor>
  void Search(std::string_view name, Visitor visit) const;

  uintptr_t bias_;
  const Elf64_Dyn* entries_;
  const Elf64_Sym* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  absl::Span<const Elf64_Rela> calls_;
  absl::Span<const Elf64_Rela> data_;
};

// The object that heapsift is linked into.
const link_map* OwnObject();

// The executable, which heads the list of objects in symbol search order.
const link_map* FirstObject();

// For a library that dlopen has brought into a running program. From then on it
// counts as the first preload, although it is late in the loader's list.
void NoteAttached();
extern constinit bool was_attached [[gnu::visibility("hidden")]];
inline bool WasAttached() { return was_attached; }

// The object after this one in symbol search order; null after the last that is
// permanent.
const link_map* NextInSearchOrder(const link_map* object);

// Call once, before anything can have been loaded by dlopen. After
// NoteAttached, the loader's lock will do.
void NotePermanentObjects();
// Objects up to this one in the loader's list are never unloaded.
const link_map* LastPermanentObject();

// Null if the kernel has none, or no such function in it.
void* FindInVdso(std::string_view name);

struct Definition {
  const link_map* object = nullptr;
  void* address = nullptr;

  template <typename Function>
  void BindTo(Function*& function) const {
    function = reinterpret_cast<Function*>(address);
  }
};

// The first definition of `name` in symbol search order, from `first` on.
// It stops before `stop`, and at the last permanent object: another thread may
// unload the rest.
Definition FindDefinition(const link_map* first, std::string_view name,
                          const link_map* stop = nullptr);
// The same, as dlsym(RTLD_NEXT) gives it.
Definition FindNextDefinition(std::string_view name);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_DYNAMIC_SYMBOLS_H_

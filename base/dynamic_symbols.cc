#include "base/dynamic_symbols.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

// musl's, and null elsewhere.
extern "C" [[gnu::weak]] r_debug* _dl_debug_addr;  // NOLINT: the loader's name.
// glibc's. A weak import has no version, and does not make us need its loader.
#pragma weak _r_debug

#include "base/arch.h"
#include "base/text.h"

namespace heapsift {
namespace {

constinit std::atomic<const link_map*> last_permanent = nullptr;

uintptr_t Distance(uintptr_t a, uintptr_t b) { return a < b ? b - a : a - b; }

// getauxval sets errno for an entry that is missing.
uintptr_t AuxiliaryValue(int type) {
  const int saved_errno = errno;
  const uintptr_t value = getauxval(type);
  errno = saved_errno;
  return value;
}

// Fills in only l_addr and l_ld. `first_byte` is where the file's start is
// mapped.
link_map DescribeImage(uintptr_t first_byte) {
  link_map object{};
  if (first_byte == 0) return object;
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(first_byte);
  const auto* segments =
      reinterpret_cast<const Elf64_Phdr*>(first_byte + header->e_phoff);
  for (const Elf64_Phdr* at = segments; at < segments + header->e_phnum; ++at) {
    if (at->p_type == PT_LOAD && at->p_offset == 0) {
      object.l_addr = first_byte - at->p_vaddr;
    } else if (at->p_type == PT_DYNAMIC) {
      object.l_ld = reinterpret_cast<Elf64_Dyn*>(object.l_addr + at->p_vaddr);
    }
  }
  return object;
}

// Where the loader tells debuggers, in the executable's dynamic section.
const r_debug* DebugEntryOfExecutable() {
  const auto* segments =
      reinterpret_cast<const Elf64_Phdr*>(AuxiliaryValue(AT_PHDR));
  const Elf64_Phdr* const end = segments + AuxiliaryValue(AT_PHNUM);
  uintptr_t bias = 0;
  bool knows_bias = false;
  for (const Elf64_Phdr* at = segments; at < end; ++at) {
    if (at->p_type == PT_PHDR) {
      bias = reinterpret_cast<uintptr_t>(segments) - at->p_vaddr;
      knows_bias = true;
    }
    if (at->p_type != PT_DYNAMIC || !knows_bias) continue;
    for (const auto* entry =
             reinterpret_cast<const Elf64_Dyn*>(bias + at->p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_DEBUG)
        return reinterpret_cast<const r_debug*>(entry->d_un.d_ptr);
    }
  }
  return nullptr;
}

const r_debug* FindLoadersList() {
  if (&_dl_debug_addr != nullptr) return _dl_debug_addr;
  if (const r_debug* list = DebugEntryOfExecutable()) return list;
  // Last, since a program that names it has only a copy.
  return &_r_debug;
}

// glibc relocates such entries in place, unless the section is read-only. An
// old kernel's vDSO is linked at the top of memory, so nearness must decide.
template <typename T>
const T* TableOf(const Elf64_Dyn* entry, uintptr_t bias) {
  const auto here = reinterpret_cast<uintptr_t>(entry);
  const uintptr_t value = entry->d_un.d_ptr;
  return reinterpret_cast<const T*>(
      Distance(value + bias, here) < Distance(value, here) ? value + bias
                                                           : value);
}

uint32_t GnuHash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  return hash;
}

// By the Bloom filter of its hash table, which rules most objects out.
bool MayDefine(const link_map* object, uint32_t hash) {
  for (const Elf64_Dyn* entry = object->l_ld;
       entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != DT_GNU_HASH) continue;
    const auto* table = TableOf<uint32_t>(entry, object->l_addr);
    const uint32_t words = table[2];
    const uint32_t shift = table[3];
    if (words == 0) return true;
    const uint64_t word =
        reinterpret_cast<const uint64_t*>(table + 4)[hash / 64 & (words - 1)];
    return (word >> hash % 64 & word >> (hash >> shift % 32) % 64 & 1) != 0;
  }
  return true;
}

// By which other objects ask for it.
std::string_view LinkName(const link_map* object) {
  const std::string_view soname = DynamicSymbols(object).soname();
  return BaseName(soname.empty() ? object->l_name : soname);
}

// Whether the loader brought it for an object that comes earlier in the list.
bool IsDependency(const link_map* library) {
  const std::string_view name = LinkName(library);
  bool is_needed = false;
  for (const link_map* at = FirstObject(); at != library; at = at->l_next) {
    if (LinkName(at) == name) return false;
    is_needed = is_needed || DynamicSymbols(at).Needs(name);
  }
  return is_needed;
}

// The list starts with what was loaded before main. Of that, only preloads are
// no dependencies, and they precede libc.
const link_map* LastOfStartUp() {
  const link_map* last = FirstObject();
  while (DynamicSymbols(last).FindSymbol("gnu_get_libc_version") == nullptr)
    last = last->l_next;
  while (last->l_next != nullptr && IsDependency(last->l_next))
    last = last->l_next;
  return last;
}

}  // namespace

DynamicSymbols::DynamicSymbols(const link_map* object)
    : bias_(object->l_addr), entries_(object->l_ld) {
  struct {
    const Elf64_Rela* first = nullptr;
    size_t count = 0;
  } calls, data;
  size_t relative_count = 0;
  for (const Elf64_Dyn* entry = object->l_ld;
       entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const uintptr_t value = entry->d_un.d_val;
    switch (entry->d_tag) {
      case DT_SYMTAB:
        symbols_ = TableOf<Elf64_Sym>(entry, bias_);
        break;
      case DT_STRTAB:
        strings_ = TableOf<char>(entry, bias_);
        break;
      case DT_VERSYM:
        versions_ = TableOf<uint16_t>(entry, bias_);
        break;
      case DT_GNU_HASH:
        gnu_hash_ = TableOf<uint32_t>(entry, bias_);
        break;
      case DT_HASH:
        sysv_hash_ = TableOf<uint32_t>(entry, bias_);
        break;
      case DT_JMPREL:
        calls.first = TableOf<Elf64_Rela>(entry, bias_);
        break;
      case DT_PLTRELSZ:
        calls.count = value / sizeof(Elf64_Rela);
        break;
      case DT_RELA:
        data.first = TableOf<Elf64_Rela>(entry, bias_);
        break;
      case DT_RELASZ:
        data.count = value / sizeof(Elf64_Rela);
        break;
      case DT_RELACOUNT:
        relative_count = value;
        break;
      default:
        break;
    }
  }
  calls_ = {calls.first, calls.count};
  data_ = {data.first, data.count};
  data_.remove_prefix(std::min(relative_count, data.count));
}

uint32_t DynamicSymbols::EndOfImports() const {
  // They precede the hashed symbols.
  const uint32_t* hash = gnu_hash_ != nullptr ? gnu_hash_ : sysv_hash_;
  uint32_t end = hash != nullptr ? hash[1] : 0;
  // GNU ld writes this whenever it has nothing to hash.
  if (end != 1) return end;
  for (const absl::Span<const Elf64_Rela> relocations : {calls_, data_}) {
    for (const Elf64_Rela& relocation : relocations) {
      end = std::max<uint32_t>(end, ELF64_R_SYM(relocation.r_info) + 1);
    }
  }
  return end;
}

absl::Span<const Elf64_Sym> DynamicSymbols::symbols() const {
  uint32_t end = EndOfImports();
  if (gnu_hash_ == nullptr || gnu_hash_[0] == 0) return {symbols_, end};
  const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
  const uint32_t* chain = buckets + gnu_hash_[0];
  uint32_t last = *std::max_element(buckets, chain);
  while (last != 0 && (chain[last - gnu_hash_[1]] & 1) == 0) ++last;
  return {symbols_, std::max(end, last + 1)};
}

template <typename Visitor>
void DynamicSymbols::Search(std::string_view name, Visitor visit) const {
  if (symbols_ == nullptr || strings_ == nullptr) return;
  const auto ends_search = [&](uint32_t index) {
    const Elf64_Sym& symbol = symbols_[index];
    return symbol.st_shndx != SHN_UNDEF && name == NameOf(symbol) &&
           visit(index);
  };
  if (gnu_hash_ == nullptr) {
    for (uint32_t i = 1; sysv_hash_ != nullptr && i < sysv_hash_[1]; ++i) {
      if (ends_search(i)) return;
    }
    return;
  }
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first_hashed = gnu_hash_[1];
  const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
  const uint32_t* chain = buckets + bucket_count;
  if (bucket_count == 0) return;
  const uint32_t hash = GnuHash(name);
  for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    // The low bit ends the chain.
    const uint32_t link = chain[index - first_hashed];
    if (((link | 1) == (hash | 1) && ends_search(index)) || (link & 1) != 0)
      return;
  }
}

const Elf64_Sym* DynamicSymbols::FindSymbol(std::string_view name) const {
  constexpr uint16_t kHiddenVersion = 0x8000;
  const Elf64_Sym* best = nullptr;
  Search(name, [&](uint32_t index) {
    best = &symbols_[index];
    return versions_ == nullptr || (versions_[index] & kHiddenVersion) == 0;
  });
  return best;
}

void DynamicSymbols::ForEachVersion(std::string_view name,
                                    SymbolVisitor visit) const {
  Search(name, [&](uint32_t index) {
    visit(symbols_[index]);
    return false;
  });
}

void* DynamicSymbols::Find(std::string_view name) const {
  const Elf64_Sym* symbol = FindSymbol(name);
  if (symbol == nullptr) return nullptr;
  const uintptr_t address = bias_ + symbol->st_value;
  if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
    return CallIfuncResolver(address);
  }
  return reinterpret_cast<void*>(address);
}

template <typename Predicate>
bool DynamicSymbols::HasImport(char initial, Predicate matches) const {
  for (uint32_t i = 1, end = EndOfImports(); i < end; ++i) {
    const char* name = strings_ + symbols_[i].st_name;
    if (symbols_[i].st_shndx == SHN_UNDEF && name[0] == initial &&
        matches(name)) {
      return true;
    }
  }
  return false;
}

std::string_view DynamicSymbols::soname() const {
  for (const Elf64_Dyn* entry = entries_; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_SONAME) return strings_ + entry->d_un.d_val;
  }
  return {};
}

bool DynamicSymbols::Needs(std::string_view name) const {
  for (const Elf64_Dyn* entry = entries_; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED &&
        BaseName(strings_ + entry->d_un.d_val) == name)
      return true;
  }
  return false;
}

bool DynamicSymbols::Imports(std::string_view name) const {
  return HasImport(name[0],
                   [=](std::string_view import) { return import == name; });
}

bool DynamicSymbols::ImportsNameStartingWith(std::string_view prefix) const {
  return HasImport(prefix[0], [=](std::string_view import) {
    return import.starts_with(prefix);
  });
}

const link_map* OwnObject() {
  static constinit std::atomic<const link_map*> known = nullptr;
  const link_map* object = known.load(std::memory_order_relaxed);
  if (object != nullptr) return object;
  object = FirstObject();
  while (object != nullptr && object->l_ld != _DYNAMIC) object = object->l_next;
  known.store(object, std::memory_order_relaxed);
  return object;
}

const link_map* FirstObject() {
  static constinit std::atomic<const link_map*> known = nullptr;
  const link_map* first = known.load(std::memory_order_relaxed);
  if (first == nullptr) [[unlikely]] {
    const r_debug* list = FindLoadersList();
    first = list != nullptr ? list->r_map : nullptr;
    known.store(first, std::memory_order_relaxed);
  }
  return first;
}

constinit bool was_attached = false;

void NoteAttached() { was_attached = true; }

const link_map* NextInSearchOrder(const link_map* object) {
  if (WasAttached() && object == FirstObject()) return OwnObject();
  if (WasAttached() && object == OwnObject()) return FirstObject()->l_next;
  return object != LastPermanentObject() ? object->l_next : nullptr;
}

void NotePermanentObjects() {
  const link_map* last = FirstObject();
  if (WasAttached()) {
    last = LastOfStartUp();
  } else {
    while (last != nullptr && last->l_next != nullptr) last = last->l_next;
  }
  last_permanent.store(last, std::memory_order_relaxed);
}

const link_map* LastPermanentObject() {
  return last_permanent.load(std::memory_order_relaxed);
}

void* FindInVdso(std::string_view name) {
  const link_map vdso = DescribeImage(AuxiliaryValue(AT_SYSINFO_EHDR));
  return DynamicSymbols(&vdso).Find(name);
}

Definition FindDefinition(const link_map* first, std::string_view name,
                          const link_map* stop) {
  const uint32_t hash = GnuHash(name);
  for (const link_map* object = first; object != nullptr && object != stop;
       object = NextInSearchOrder(object)) {
    if (!MayDefine(object, hash)) continue;
    if (void* address = DynamicSymbols(object).Find(name)) {
      return {object, address};
    }
  }
  return {};
}

Definition FindNextDefinition(std::string_view name) {
  const Definition next = FindDefinition(NextInSearchOrder(OwnObject()), name);
  if (next.address != nullptr) return next;
  // We were loaded after libc, as the dependency of a dependency.
  const Definition first = FindDefinition(FirstObject(), name);
  return first.object != OwnObject() ? first : Definition{};
}

}  // namespace heapsift

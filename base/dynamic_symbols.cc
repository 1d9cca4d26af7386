#include "base/dynamic_symbols.h"

#include <dlfcn.h>

#include "base/arch.h"

namespace heapsift {

DynamicSymbols::DynamicSymbols(const link_map* object) : bias_(object->l_addr) {
  for (const Elf64_Dyn* entry = object->l_ld;
       entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    // The loader relocates these in place, unless the section is read-only.
    const uintptr_t value = entry->d_un.d_ptr;
    const auto* table =
        reinterpret_cast<const void*>(value < bias_ ? value + bias_ : value);
    switch (entry->d_tag) {
      case DT_SYMTAB:
        symbols_ = static_cast<const Elf64_Sym*>(table);
        break;
      case DT_STRTAB:
        strings_ = static_cast<const char*>(table);
        break;
      case DT_VERSYM:
        versions_ = static_cast<const uint16_t*>(table);
        break;
      case DT_GNU_HASH:
        gnu_hash_ = static_cast<const uint32_t*>(table);
        break;
      case DT_HASH:
        sysv_hash_ = static_cast<const uint32_t*>(table);
        break;
      default:
        break;
    }
  }
}

bool DynamicSymbols::Consider(uint32_t index, std::string_view name,
                              const Elf64_Sym*& best) const {
  constexpr uint16_t kHiddenVersion = 0x8000;
  const Elf64_Sym& symbol = symbols_[index];
  if (symbol.st_shndx == SHN_UNDEF || name != strings_ + symbol.st_name) {
    return false;
  }
  best = &symbol;
  return versions_ == nullptr || (versions_[index] & kHiddenVersion) == 0;
}

const Elf64_Sym* DynamicSymbols::FindByGnuHash(std::string_view name) const {
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first_hashed = gnu_hash_[1];
  const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
  const uint32_t* chain = buckets + bucket_count;
  if (bucket_count == 0) return nullptr;
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  const Elf64_Sym* best = nullptr;
  for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    // The low bit ends the chain.
    const uint32_t link = chain[index - first_hashed];
    if ((link | 1) == (hash | 1) && Consider(index, name, best)) break;
    if ((link & 1) != 0) break;
  }
  return best;
}

const Elf64_Sym* DynamicSymbols::FindSymbol(std::string_view name) const {
  if (symbols_ == nullptr || strings_ == nullptr) return nullptr;
  if (gnu_hash_ != nullptr) return FindByGnuHash(name);
  const Elf64_Sym* best = nullptr;
  for (uint32_t i = 1; sysv_hash_ != nullptr && i < sysv_hash_[1]; ++i) {
    if (Consider(i, name, best)) break;
  }
  return best;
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
  // Undefined symbols precede the hashed ones.
  const uint32_t* hash = gnu_hash_ != nullptr ? gnu_hash_ : sysv_hash_;
  for (uint32_t i = 1; hash != nullptr && i < hash[1]; ++i) {
    const char* name = strings_ + symbols_[i].st_name;
    if (symbols_[i].st_shndx == SHN_UNDEF && name[0] == initial &&
        matches(name)) {
      return true;
    }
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

const link_map* ObjectAt(const void* address) {
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0
             ? found.dlfo_link_map
             : nullptr;
}

const link_map* OwnObject() {
  const link_map* object = FirstObject();
  while (object != nullptr && object->l_ld != _DYNAMIC) object = object->l_next;
  return object;
}

const link_map* LibcObject() {
  return FindDefinition(FirstObject(), "gnu_get_libc_version").object;
}

const link_map* FirstObject() { return _r_debug.r_map; }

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

}  // namespace heapsift

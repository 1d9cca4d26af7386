#include "profiler/stacks/thread_locals.h"

#include <elf.h>

#include <algorithm>

#include "base/arch.h"
#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);

uint64_t SizeOfLocals(const link_map* object) {
  for (const Elf64_Phdr& header : ProgramHeadersOf(object)) {
    if (header.p_type == PT_TLS) return header.p_memsz;
  }
  return 0;
}

// As the loader has told the object itself. One that uses descriptors, or is
// the executable, is not told.
uint64_t RelocatedId(const link_map* object) {
  for (const Elf64_Rela& relocation :
       DynamicSymbols(object).data_relocations()) {
    const uint32_t type = ELF64_R_TYPE(relocation.r_info);
    if ((type == R_X86_64_DTPMOD64 || type == R_AARCH64_TLS_DTPMOD) &&
        ELF64_R_SYM(relocation.r_info) == STN_UNDEF) {
      return *reinterpret_cast<const uint64_t*>(object->l_addr +
                                                relocation.r_offset);
    }
  }
  return 0;
}

// The objects that a program starts with are numbered in their order.
uint64_t CountedId(const link_map* object) {
  uint64_t id = 0;
  for (const link_map* at = FirstObject(); at != nullptr; at = at->l_next) {
    id += SizeOfLocals(at) != 0 ? 1 : 0;
    if (at == object) return id;
    if (at == LastPermanentObject()) break;
  }
  return 0;
}

}  // namespace

bool ThreadLocalPointer::LookIn(const link_map* object) {
  // An interpreter has a few dozen words. A program that it is linked into may
  // have far more.
  constexpr uint64_t kMostBytes = 4096;
  size_ = std::min(SizeOfLocals(object), kMostBytes);
  is_musl_ = LibcIsMusl();
  if (size_ != 0) id_ = RelocatedId(object);
  if (size_ != 0 && id_ == 0) id_ = CountedId(object);
  return id_ != 0;
}

uint64_t ThreadLocalPointer::FindBlock(Memory& memory) const {
  // The thread's control block points to the vector. musl's entries are one
  // word, after their count. glibc's are two, and the count lies before them.
  uint64_t place = ThreadPointer() + kWord;
  if (kTlsFollowsThreadPointer) place -= is_musl_ ? 2 * kWord : kWord;
  const uint64_t stride = is_musl_ ? kWord : 2 * kWord;
  uint64_t vector = 0;
  uint64_t count = 0;
  uint64_t block = 0;
  const bool is_read =
      id_ != 0 && memory.Read(place, vector) &&
      memory.Read(is_musl_ ? vector : vector - stride, count) && id_ <= count &&
      memory.Read(vector + id_ * stride, block);
  // The last is glibc's mark for a block that it has not allocated.
  return is_read && block != UINT64_MAX ? block : 0;
}

uint64_t ThreadLocalPointer::Find(Memory& memory,
                                  absl::FunctionRef<bool(uint64_t)> is_it) {
  const uint64_t block = FindBlock(memory);
  if (block == 0) return 0;
  uint64_t value = 0;
  const auto is_at = [&](uint64_t offset) {
    return memory.Read(block + offset, value) && value != 0 && is_it(value);
  };
  if (is_at(last_offset_.load(std::memory_order_relaxed))) return value;
  for (uint64_t offset = 0; offset + kWord <= size_; offset += kWord) {
    if (!is_at(offset)) continue;
    last_offset_.store(offset, std::memory_order_relaxed);
    return value;
  }
  return 0;
}

}  // namespace heapsift

#include "tests/fuzz/guarded_pages.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "base/arch.h"
#include "tests/fuzz/fuzz_target.h"

namespace heapsift::fuzz {

GuardedPages::GuardedPages(uint64_t address, size_t size)
    : start_(reinterpret_cast<char*>(address)), size_(size) {
  void* const guard = start_ - kPageSize;
  Require(
      mmap(guard, size + 2 * kPageSize, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == guard &&
          mprotect(start_, size, PROT_READ | PROT_WRITE) == 0,
      "the fixed address is free");
}

GuardedPages::~GuardedPages() {
  ASAN_UNPOISON_MEMORY_REGION(start_, size_);
  munmap(start_ - kPageSize, size_ + 2 * kPageSize);
}

AddressRange GuardedPages::Load(std::string_view bytes) {
  ASAN_UNPOISON_MEMORY_REGION(start_, size_);
  const size_t used = bytes.copy(start_, size_);
  ASAN_POISON_MEMORY_REGION(start_ + used, size_ - used);
  const auto begin = reinterpret_cast<uint64_t>(start_);
  return {begin, begin + used};
}

}  // namespace heapsift::fuzz

#ifndef TESTS_FUZZ_GUARDED_PAGES_H_
#define TESTS_FUZZ_GUARDED_PAGES_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "unwind/memory.h"

namespace heapsift::fuzz {

// Memory between two inaccessible pages, which catch the reads that ASan does
// not see. Its address is fixed, so that inputs can hold pointers into it.
class GuardedPages {
 public:
  GuardedPages(uint64_t address, size_t size);
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages();

  // Copies as much as fits to the start, and has ASan guard the remainder.
  AddressRange Load(std::string_view bytes);

 private:
  char* start_;
  size_t size_;
};

}  // namespace heapsift::fuzz

#endif  // TESTS_FUZZ_GUARDED_PAGES_H_

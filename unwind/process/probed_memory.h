#ifndef HEAPSIFT_UNWIND_PROCESS_PROBED_MEMORY_H_
#define HEAPSIFT_UNWIND_PROCESS_PROBED_MEMORY_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "unwind/memory.h"

namespace heapsift {

// Unknown where a seccomp filter leaves no way to ask.
enum class Readable : uint8_t { kNo, kYes, kUnknown };

// Asks the kernel whether every page of `range` can be read: one system call a
// page. Another thread can still unmap a page right after the answer.
Readable Probe(AddressRange range);
inline bool IsReadable(AddressRange range) {
  return Probe(range) == Readable::kYes;
}

// Reads `trusted` freely, and anything else after probing it.
class ProbedMemory final : public Memory {
 public:
  // `in_doubt` stands for kUnknown.
  explicit ProbedMemory(AddressRange trusted = {},
                        Readable in_doubt = Readable::kNo)
      : Memory(trusted), trusted_(trusted), in_doubt_(in_doubt) {}

 private:
  bool MoveWindow(uint64_t address, size_t size) override;
  bool Admits(AddressRange range) const;

  AddressRange trusted_;
  Readable in_doubt_;
};

// Call after anything that may have made pages unreadable.
void NoteUnmapping();

// Probes each page once, for reads that jump between a few places.
class ScatteredMemory final : public Memory {
 public:
  // Too large for a hook's stack. An answer is good until NoteUnmapping, and
  // because libc unmaps without telling us, only within one tick of the coarse
  // clock.
  struct ProbedPages {
    // A script's frame lies on about five pages, and a stack has up to 128.
    // In sets, since two pages that shared a slot would be probed every time.
    std::array<std::array<uint64_t, 8>, 128> sets;
    uint64_t unmappings = 0;
    int64_t nanos = 0;
  };

  ScatteredMemory(AddressRange trusted, ProbedPages& probed);

 private:
  bool MoveWindow(uint64_t address, size_t size) override;

  AddressRange trusted_;
  ProbedPages& probed_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_PROBED_MEMORY_H_

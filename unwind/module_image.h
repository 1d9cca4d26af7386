#ifndef HEAPSIFT_UNWIND_MODULE_IMAGE_H_
#define HEAPSIFT_UNWIND_MODULE_IMAGE_H_

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "unwind/memory.h"

namespace heapsift {

// Longer ones are cut, and compared by this much.
inline constexpr size_t kMaxBuildIdSize = 64;

// The GNU build id among ELF `notes`; empty if there is none.
AddressRange FindBuildId(Memory& memory, AddressRange notes,
                         uint64_t alignment);

// What a loaded module's program headers say.
struct ModuleImage {
  struct Segment {
    AddressRange range;
    uint64_t file_offset;
    uint32_t flags;  // PF_*
  };
  static constexpr size_t kMaxSegments = 12;

  // Both return false if the headers cannot be read.
  bool ReadFromElfHeader(Memory& memory, uint64_t elf_header, uint64_t bias);
  bool ReadFromProgramHeaders(Memory& memory, uint64_t headers, size_t count,
                              uint64_t bias);

  absl::Span<const Segment> loaded() const { return {segments, segment_count}; }
  // The segment that holds all the given bytes, or null.
  const Segment* SegmentAt(uint64_t address, size_t size) const;

  Segment segments[kMaxSegments];
  size_t segment_count = 0;
  AddressRange build_id;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_MODULE_IMAGE_H_

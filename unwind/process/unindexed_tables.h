// Unwind tables for a module that was linked without --eh-frame-hdr, as
// musl-gcc links. Nothing that is loaded says where its .eh_frame is.

#ifndef HEAPSIFT_UNWIND_PROCESS_UNINDEXED_TABLES_H_
#define HEAPSIFT_UNWIND_PROCESS_UNINDEXED_TABLES_H_

#include <cstdint>

#include "unwind/memory.h"
#include "unwind/module_image.h"

namespace heapsift {

// An .eh_frame_hdr with no search table.
struct [[gnu::packed]] TableHeader {
  uint8_t version = 1;
  uint8_t encodings[3] = {0x04, 0xff,
                          0xff};  // Eight bytes; no count; no table.
  uint64_t eh_frame = 0;
};

// Recognises the section by its first two entries. 0 if there is none.
uint64_t FindEhFrame(const ModuleImage& image, Memory& memory);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_PROCESS_UNINDEXED_TABLES_H_

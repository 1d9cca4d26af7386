// Finds and parses the .eh_frame entry that covers an address.

#ifndef HEAPSIFT_UNWIND_DWARF_EH_FRAME_H_
#define HEAPSIFT_UNWIND_DWARF_EH_FRAME_H_

#include <cstdint>

#include "unwind/memory.h"

namespace heapsift {

// An FDE together with its CIE.
struct FrameDescription {
  AddressRange code;
  AddressRange initial_instructions;
  AddressRange instructions;
  uint64_t code_alignment;
  uint64_t data_alignment;  // Two's complement.
  uint64_t return_address_register;
  uint8_t pointer_encoding;
  bool has_augmentation_data;
  bool is_signal_frame;
};

enum class TableLookup : uint8_t { kFound, kNotCovered, kMalformed };

TableLookup FindFrameDescription(Memory& tables, uint64_t eh_frame_hdr,
                                 uint64_t address, FrameDescription& out);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_DWARF_EH_FRAME_H_

#include "unwind/dwarf/dwarf_reader.h"

namespace heapsift {

uint64_t DwarfReader::Leb128(bool is_signed) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64;) {
    const auto byte = Fixed<uint8_t>();
    value |= uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if ((byte & 0x80) == 0) {
      const bool negative = is_signed && (byte & 0x40) != 0 && shift < 64;
      return negative ? value | ~uint64_t{0} << shift : value;
    }
  }
  Fail();
  return 0;
}

uint64_t DwarfReader::Formatted(uint8_t format) {
  switch (format) {
    case PointerEncoding::kAbsolute:
    case PointerEncoding::kSigned:
    case PointerEncoding::kUdata8:
    case PointerEncoding::kSdata8:
      return Fixed<uint64_t>();
    case PointerEncoding::kUleb128:
      return Uleb128();
    case PointerEncoding::kSleb128:
      return Sleb128();
    case PointerEncoding::kUdata2:
      return Fixed<uint16_t>();
    case PointerEncoding::kSdata2:
      return Fixed<int16_t>();
    case PointerEncoding::kUdata4:
      return Fixed<uint32_t>();
    case PointerEncoding::kSdata4:
      return Fixed<int32_t>();
    default:
      Fail();
      return 0;
  }
}

uint64_t DwarfReader::Pointer(uint8_t encoding, uint64_t data_base,
                              uint64_t function_base) {
  uint64_t base = 0;
  switch (encoding & PointerEncoding::kBaseMask) {
    case PointerEncoding::kAbsolute:
    case PointerEncoding::kTextRelative:  // The text base is 0 on Linux.
      break;
    case PointerEncoding::kPcRelative:
      base = position_;
      break;
    case PointerEncoding::kDataRelative:
      base = data_base;
      break;
    case PointerEncoding::kFunctionRelative:
      base = function_base;
      break;
    case PointerEncoding::kAligned:
      Take((0 - position_) % sizeof(uint64_t));
      break;
    default:
      Fail();
  }
  uint64_t value = base + Formatted(encoding & PointerEncoding::kFormatMask);
  if ((encoding & PointerEncoding::kIndirect) != 0 && ok_ &&
      !memory_.Read(value, value)) {
    Fail();
  }
  return ok_ ? value : 0;
}

}  // namespace heapsift

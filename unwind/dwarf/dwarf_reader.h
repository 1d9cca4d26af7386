#ifndef HEAPSIFT_UNWIND_DWARF_DWARF_READER_H_
#define HEAPSIFT_UNWIND_DWARF_DWARF_READER_H_

#include <cstdint>

#include "unwind/memory.h"

namespace heapsift {

// DW_EH_PE_*: a format in the low four bits, and a base in the next three.
struct PointerEncoding {
  enum : uint8_t {
    kAbsolute = 0x00,
    kUleb128 = 0x01,
    kUdata2 = 0x02,
    kUdata4 = 0x03,
    kUdata8 = 0x04,
    kSigned = 0x08,
    kSleb128 = 0x09,
    kSdata2 = 0x0a,
    kSdata4 = 0x0b,
    kSdata8 = 0x0c,
    kFormatMask = 0x0f,
    kPcRelative = 0x10,
    kTextRelative = 0x20,
    kDataRelative = 0x30,
    kFunctionRelative = 0x40,
    kAligned = 0x50,
    kBaseMask = 0x70,
    kIndirect = 0x80,
    kOmit = 0xff,
  };
};

// A cursor over DWARF data. A failed read returns 0 and fails all later ones,
// so a parser can test ok() once for each record.
class DwarfReader {
 public:
  DwarfReader(Memory& memory, AddressRange range)
      : memory_(memory), position_(range.begin), end_(range.end) {}

  template <typename T>
  T Fixed() {
    T value = 0;
    const uint64_t address = Take(sizeof value).begin;
    if (ok_ && !memory_.Read(address, value)) Fail();
    return value;
  }
  uint64_t Uleb128() { return Leb128(false); }
  // Two's complement, so that arithmetic on hostile values wraps.
  uint64_t Sleb128() { return Leb128(true); }
  uint64_t Pointer(uint8_t encoding, uint64_t data_base = 0,
                   uint64_t function_base = 0);

  // Skips `size` bytes and returns where they are.
  AddressRange Take(uint64_t size) {
    if (!rest().Contains(position_, size)) {
      Fail();
      return {};
    }
    position_ += size;
    return {position_ - size, position_};
  }
  // A length and that many bytes.
  AddressRange Block() { return Take(Uleb128()); }

  void Seek(uint64_t position) { position_ = position; }
  void Fail() {
    ok_ = false;
    position_ = end_;
  }

  AddressRange rest() const { return {position_, end_}; }
  uint64_t position() const { return position_; }
  bool at_end() const { return position_ >= end_; }
  bool ok() const { return ok_; }

 private:
  uint64_t Leb128(bool is_signed);
  uint64_t Formatted(uint8_t format);

  Memory& memory_;
  uint64_t position_;
  uint64_t end_;
  bool ok_ = true;
};

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_DWARF_DWARF_READER_H_

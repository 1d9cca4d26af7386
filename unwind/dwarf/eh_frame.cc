#include "unwind/dwarf/eh_frame.h"

#include "unwind/dwarf/dwarf_reader.h"

namespace heapsift {
namespace {

using Encoding = PointerEncoding;

// For data whose only bound is what `tables` lets us read.
AddressRange From(uint64_t address) { return {address, ~uint64_t{0}}; }

// The body of the CIE or FDE at `address`; empty at the end of the section.
AddressRange EntryBody(Memory& tables, uint64_t address) {
  DwarfReader reader(tables, From(address));
  uint64_t length = reader.Fixed<uint32_t>();
  if (length == 0xffffffff) length = reader.Fixed<uint64_t>();
  return reader.Take(length);
}

// `letters` holds what follows the augmentation string's 'z'.
bool ParseAugmentation(DwarfReader letters, DwarfReader data,
                       FrameDescription& out) {
  while (!letters.at_end()) {
    switch (letters.Fixed<char>()) {
      case 'R':
        out.pointer_encoding = data.Fixed<uint8_t>();
        break;
      case 'P':  // The personality routine, which we only skip.
        data.Pointer(data.Fixed<uint8_t>() & ~Encoding::kIndirect);
        break;
      case 'L':
        data.Fixed<uint8_t>();
        break;
      case 'S':
        out.is_signal_frame = true;
        break;
      case 'B':  // Return addresses are signed with aarch64's second key.
      case 'G':  // The frame has memory tags.
        break;
      default:  // The data's length lets us pass over the rest.
        return data.ok();
    }
  }
  return data.ok();
}

bool ParseCie(Memory& tables, uint64_t address, FrameDescription& out) {
  constexpr uint64_t kLongestAugmentation = 16;
  DwarfReader reader(tables, EntryBody(tables, address));
  if (reader.Fixed<uint32_t>() != 0) return false;
  const auto version = reader.Fixed<uint8_t>();
  if (version != 1 && version != 3 && version != 4) return false;

  const char first_letter = reader.Fixed<char>();
  out.has_augmentation_data = first_letter == 'z';
  if (first_letter != '\0' && !out.has_augmentation_data) return false;
  AddressRange letters = {reader.position(), reader.position()};
  while (out.has_augmentation_data && reader.Fixed<char>() != '\0') {
    if (++letters.end - letters.begin > kLongestAugmentation) return false;
  }
  if (version == 4) reader.Take(2);  // Address and segment sizes.
  out.code_alignment = reader.Uleb128();
  out.data_alignment = reader.Sleb128();
  out.return_address_register =
      version == 1 ? reader.Fixed<uint8_t>() : reader.Uleb128();
  out.pointer_encoding = Encoding::kAbsolute;
  out.is_signal_frame = false;
  if (out.has_augmentation_data &&
      !ParseAugmentation({tables, letters}, {tables, reader.Block()}, out)) {
    return false;
  }
  out.initial_instructions = reader.rest();
  return reader.ok();
}

// kNotCovered if `body` is a CIE's, or describes other code.
TableLookup ParseFde(Memory& tables, AddressRange body, uint64_t address,
                     FrameDescription& out) {
  DwarfReader reader(tables, body);
  const auto cie_distance = reader.Fixed<uint32_t>();
  if (!reader.ok()) return TableLookup::kMalformed;
  if (cie_distance == 0) return TableLookup::kNotCovered;
  if (!ParseCie(tables, body.begin - cie_distance, out)) {
    return TableLookup::kMalformed;
  }
  out.code.begin = reader.Pointer(out.pointer_encoding);
  out.code.end = out.code.begin +
                 reader.Pointer(out.pointer_encoding & Encoding::kFormatMask);
  if (out.has_augmentation_data) reader.Block();
  out.instructions = reader.rest();
  if (!reader.ok()) return TableLookup::kMalformed;
  return out.code.Contains(address) ? TableLookup::kFound
                                    : TableLookup::kNotCovered;
}

// For a header that has no search table.
TableLookup Scan(Memory& tables, uint64_t entry, uint64_t address,
                 FrameDescription& out) {
  constexpr int kMostEntries = 1 << 18;
  for (int i = 0; i < kMostEntries; ++i) {
    const AddressRange body = EntryBody(tables, entry);
    if (body.begin == body.end) break;
    const TableLookup result = ParseFde(tables, body, address, out);
    if (result != TableLookup::kNotCovered) return result;
    entry = body.end;
  }
  return TableLookup::kNotCovered;
}

// 0 for an encoding of no fixed size.
uint64_t EncodedSize(uint8_t encoding) {
  if (encoding == Encoding::kOmit) return 0;
  switch (encoding & Encoding::kFormatMask & ~Encoding::kSigned) {
    case Encoding::kUdata2:
      return 2;
    case Encoding::kUdata4:
      return 4;
    case Encoding::kAbsolute:
    case Encoding::kUdata8:
      return 8;
    default:
      return 0;
  }
}

}  // namespace

TableLookup FindFrameDescription(Memory& tables, uint64_t eh_frame_hdr,
                                 uint64_t address, FrameDescription& out) {
  DwarfReader header(tables, From(eh_frame_hdr));
  const auto version = header.Fixed<uint8_t>();
  const auto section_encoding = header.Fixed<uint8_t>();
  const auto count_encoding = header.Fixed<uint8_t>();
  const auto table_encoding = header.Fixed<uint8_t>();
  const uint64_t section = header.Pointer(section_encoding, eh_frame_hdr);
  if (!header.ok() || version != 1) return TableLookup::kMalformed;
  const uint64_t field_size = EncodedSize(table_encoding);
  if (count_encoding == Encoding::kOmit || field_size == 0) {
    return Scan(tables, section, address, out);
  }

  // Rows of (function start, FDE), sorted. `low` ends past the last row that
  // starts at or before `address`.
  uint64_t high = header.Pointer(count_encoding, eh_frame_hdr);
  uint64_t low = 0;
  const uint64_t table = header.position();
  const auto field = [&](uint64_t index) {
    header.Seek(table + index * field_size);
    // What every linker writes.
    if (table_encoding == (Encoding::kDataRelative | Encoding::kSdata4)) {
      return eh_frame_hdr + header.Fixed<int32_t>();
    }
    return header.Pointer(table_encoding, eh_frame_hdr);
  };
  while (low < high && header.ok()) {
    const uint64_t middle = low + (high - low) / 2;
    if (field(2 * middle) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const uint64_t fde = low == 0 ? 0 : field(2 * low - 1);
  if (!header.ok()) return TableLookup::kMalformed;
  if (low == 0) return TableLookup::kNotCovered;
  return ParseFde(tables, EntryBody(tables, fde), address, out);
}

}  // namespace heapsift

#include "unwind/fuzz/table_builder.h"

#include "tests/fuzz/bytes.h"
#include "unwind/fuzz/fake_process.h"

namespace heapsift::fuzz {
namespace {

using Encoding = PointerEncoding;

// Padded to five bytes, so that no size depends on a value.
std::string Leb128(uint64_t value) {
  std::string bytes;
  for (int shift = 0; shift <= 28; shift += 7) {
    bytes += static_cast<char>((value >> shift & 0x7f) | (shift < 28) << 7);
  }
  return bytes;
}

// `place` is where the result will lie.
std::string Encode(uint8_t encoding, uint64_t value, uint64_t place) {
  const uint8_t base = encoding & Encoding::kBaseMask;
  if (base == Encoding::kPcRelative) value -= place;
  if (base == Encoding::kDataRelative) value -= kTables;
  switch (encoding & Encoding::kFormatMask & ~Encoding::kSigned) {
    case Encoding::kUleb128:
      return Leb128(value);
    case Encoding::kUdata4:
      return BytesOf<uint32_t>(value);
    default:
      return BytesOf(value);
  }
}

std::string Length(uint64_t length, const TableFormat& format) {
  return format.has_long_lengths ? BytesOf(~uint32_t{0}) + BytesOf(length)
                                 : BytesOf<uint32_t>(length);
}

std::string Cie(const Function& function, const TableFormat& format) {
  std::string letters;
  std::string data;
  if (format.has_personality) {
    letters = "PL";
    data = Bytes({Encoding::kIndirect | Encoding::kSdata4, 1, 2, 3, 4,
                  Encoding::kUdata4});
  }
  if (format.fde_encoding != Encoding::kAbsolute) {
    letters += 'R';
    data += Bytes({format.fde_encoding});
  }
  if (function.is_signal_frame) letters += 'S';

  std::string body = BytesOf<uint32_t>(0) + Bytes({format.version});
  body += (letters.empty() ? "" : "z") + letters + '\0';
  if (format.version == 4) body += Bytes({8, 0});
  body += Bytes({1, 0x78, kRip});
  if (!letters.empty()) body += Block(data);
  body += Bytes({cfa::kDefCfa, kRsp, 8, cfa::kOffset + kRip, 1});
  return Length(body.size(), format) + body;
}

std::string Fde(const Function& function, const TableFormat& format,
                uint64_t cie, uint64_t place) {
  place += Length(0, format).size();
  std::string body = BytesOf<uint32_t>(place - cie);
  body += Encode(format.fde_encoding, function.start, place + body.size());
  body +=
      Encode(format.fde_encoding & Encoding::kFormatMask, Function::kSize, 0);
  if (format.has_personality) {
    body += Block(Bytes({5, 6, 7, 8}));
  } else if (format.fde_encoding != Encoding::kAbsolute ||
             function.is_signal_frame) {
    body += Block("");
  }
  body += function.instructions;
  return Length(body.size(), format) + body;
}

}  // namespace

std::string Block(const std::string& bytes) {
  return static_cast<char>(bytes.size()) + bytes;
}

std::vector<TableFormat> TableFormats() {
  return {
      {},
      {.has_personality = true},
      {.search_encoding = Encoding::kOmit},
      {.version = 3, .fde_encoding = Encoding::kAbsolute},
      {.version = 4, .has_long_lengths = true},
      {.fde_encoding = Encoding::kUdata4, .search_encoding = Encoding::kUdata8},
      {.fde_encoding = Encoding::kUleb128,
       .search_encoding = Encoding::kUleb128},
      {.fde_encoding = Encoding::kPcRelative | Encoding::kSleb128,
       .search_encoding = Encoding::kPcRelative | Encoding::kSdata8},
  };
}

std::string BuildTables(const std::vector<Function>& functions,
                        const TableFormat& format) {
  constexpr uint64_t kHeaderSize = 12;
  const bool searchable = format.search_encoding != Encoding::kOmit;
  const uint64_t row_size =
      searchable ? 2 * Encode(format.search_encoding, 0, 0).size() : 0;
  const uint64_t section = kTables + kHeaderSize + functions.size() * row_size;
  std::string header = Bytes({1, Encoding::kUdata4,
                              searchable ? Encoding::kUdata4 : Encoding::kOmit,
                              format.search_encoding}) +
                       BytesOf<uint32_t>(section) +
                       BytesOf<uint32_t>(functions.size());
  std::string entries;
  for (const Function& function : functions) {
    const uint64_t cie = section + entries.size();
    entries += Cie(function, format);
    const uint64_t fde = section + entries.size();
    entries += Fde(function, format, cie, fde);
    if (!searchable) continue;
    for (const uint64_t field : {function.start, fde}) {
      header += Encode(format.search_encoding, field, kTables + header.size());
    }
  }
  return header + entries + BytesOf<uint32_t>(0);
}

}  // namespace heapsift::fuzz

#include "cli/profiles/proto_message.h"

#include <utility>

namespace heapsift::cli {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kLengthPrefixed = 2, kFixed32 = 5 };

}  // namespace

ProtoMessage::ProtoMessage(absl::string_view encoded, bool* malformed)
    : malformed_(malformed) {
  while (!encoded.empty() && !*malformed_) {
    const uint64_t tag = TakeVarint(encoded);
    const uint64_t number = tag >> 3;
    switch (tag & 7) {
      case kVarint: {
        absl::string_view bytes = encoded;
        TakeVarint(encoded);
        bytes.remove_suffix(encoded.size());
        fields_.push_back({number, true, bytes});
        break;
      }
      case kLengthPrefixed: {
        const uint64_t length = TakeVarint(encoded);
        fields_.push_back({number, false, TakeBytes(encoded, length)});
        break;
      }
      case kFixed64:
        TakeBytes(encoded, 8);
        break;
      case kFixed32:
        TakeBytes(encoded, 4);
        break;
      default:
        *malformed_ = true;
    }
  }
}

uint64_t ProtoMessage::Integer(int number) const {
  const std::vector<uint64_t> values = Integers(number);
  return values.empty() ? 0 : values.back();
}

std::vector<uint64_t> ProtoMessage::Integers(int number) const {
  std::vector<uint64_t> values;
  for (const Field& field : fields_) {
    if (std::cmp_not_equal(field.number, number)) continue;
    for (absl::string_view rest = field.bytes; !rest.empty();) {
      values.push_back(TakeVarint(rest));
    }
  }
  return values;
}

std::vector<absl::string_view> ProtoMessage::Strings(int number) const {
  std::vector<absl::string_view> values;
  for (const Field& field : fields_) {
    if (std::cmp_not_equal(field.number, number)) continue;
    if (field.is_varint) *malformed_ = true;
    values.push_back(field.bytes);
  }
  return values;
}

uint64_t ProtoMessage::TakeVarint(absl::string_view& input) const {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !input.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(input.front());
    input.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  *malformed_ = true;
  return 0;
}

absl::string_view ProtoMessage::TakeBytes(absl::string_view& input,
                                          uint64_t count) const {
  if (count > input.size()) {
    *malformed_ = true;
    return {};
  }
  const absl::string_view bytes(input.data(), count);
  input.remove_prefix(count);
  return bytes;
}

}  // namespace heapsift::cli

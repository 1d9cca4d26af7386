// One protocol buffer message, split into its fields.

#ifndef HEAPSIFT_CLI_PROFILES_PROTO_MESSAGE_H_
#define HEAPSIFT_CLI_PROFILES_PROTO_MESSAGE_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"

namespace heapsift::cli {

// Malformed input sets `*malformed` and reads as missing fields, so a caller
// checks once, at the end. The input and the flag must outlive the message.
class ProtoMessage {
 public:
  ProtoMessage(absl::string_view encoded, bool* malformed);

  // A singular integer field; 0 if absent.
  uint64_t Integer(int number) const;
  // Repeated fields. Integers may be packed or not.
  std::vector<uint64_t> Integers(int number) const;
  std::vector<absl::string_view> Strings(int number) const;

 private:
  struct Field {
    uint64_t number;
    bool is_varint;
    absl::string_view bytes;
  };

  uint64_t TakeVarint(absl::string_view& input) const;
  absl::string_view TakeBytes(absl::string_view& input, uint64_t count) const;

  std::vector<Field> fields_;
  bool* malformed_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROTO_MESSAGE_H_

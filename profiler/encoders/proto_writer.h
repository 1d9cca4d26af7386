#ifndef HEAPSIFT_PROFILER_ENCODERS_PROTO_WRITER_H_
#define HEAPSIFT_PROFILER_ENCODERS_PROTO_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/scratch.h"

namespace heapsift {

// Writes the protocol buffer wire format.
class ProtoWriter {
 public:
  // Omits 0, which is every field's default.
  void Integer(int field, uint64_t value) {
    if (value == 0) return;
    Varint(field << 3 | kVarint);
    Varint(value);
  }

  void Bytes(int field, std::string_view bytes) {
    Varint(field << 3 | kDelimited);
    Varint(bytes.size());
    buffer_.Append({bytes.data(), bytes.size()});
  }

  // A nested message or a packed list, which `write_body` fills in.
  template <typename Body>
  void Nested(int field, Body write_body) {
    Varint(field << 3 | kDelimited);
    const size_t start = buffer_.size();
    write_body();
    // The length is written after the body and then moved in front of it.
    const size_t length = buffer_.size() - start;
    Varint(length);
    const size_t prefix = buffer_.size() - start - length;
    if (failed()) return;
    char saved[kLongestVarint];
    memcpy(saved, &buffer_[start + length], prefix);
    memmove(&buffer_[start + prefix], &buffer_[start], length);
    memcpy(&buffer_[start], saved, prefix);
  }

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
      buffer_.push_back(static_cast<char>(value | 0x80));
    }
    buffer_.push_back(static_cast<char>(value));
  }

  // As Varint for each, but it checks for room only now and then.
  template <typename Items, typename ValueOf>
  void Varints(const Items& items, ValueOf value_of) {
    char bytes[16 * kLongestVarint];
    size_t size = 0;
    for (const auto& item : items) {
      if (size + kLongestVarint > sizeof bytes) {
        buffer_.Append({bytes, size});
        size = 0;
      }
      uint64_t value = value_of(item);
      for (; value >= 0x80; value >>= 7)
        bytes[size++] = static_cast<char>(value | 0x80);
      bytes[size++] = static_cast<char>(value);
    }
    buffer_.Append({bytes, size});
  }

  std::string_view view() const { return View(buffer_); }
  void Clear() { buffer_.clear(); }
  bool failed() const { return buffer_.failed(); }

 private:
  static constexpr int kVarint = 0;
  static constexpr int kDelimited = 2;
  static constexpr size_t kLongestVarint = 10;

  ScratchVector<char> buffer_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_PROTO_WRITER_H_

// Formatting into fixed buffers, with no heap, locale or stdio.

#ifndef HEAPSIFT_BASE_TEXT_H_
#define HEAPSIFT_BASE_TEXT_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace heapsift {

// Wrappers that choose how Text::Append writes a value.
struct Hex {
  uint64_t value;
  int width = 0;
};
struct Padded {
  uint64_t value;
  int width;
  char fill = '0';
};
struct HexBytes {
  std::string_view bytes;
};
// One decimal, rounded down so that "100.0%" means all.
struct Percent {
  double part;
  double whole;
};
struct ErrorText {
  int error;
};
// Valid UTF-8 with no control characters: anything else becomes '?'.
struct Plain {
  std::string_view text;
};

// A NUL-terminated string in someone else's buffer. What does not fit is cut.
class Text {
 public:
  constexpr Text(char* buffer, size_t capacity)
      : buffer_(buffer), capacity_(capacity) {}
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  template <typename... Pieces>
  Text& Append(const Pieces&... pieces) {
    (Put(pieces), ...);
    return *this;
  }

  void Clear() {
    size_ = 0;
    overflowed_ = false;
  }

  std::string_view view() const { return {buffer_, size_}; }
  const char* c_str() const { return size_ == 0 ? "" : buffer_; }
  bool empty() const { return size_ == 0; }
  bool overflowed() const { return overflowed_; }

 private:
  void Put(std::string_view text);
  void Put(const char* text) { Put(std::string_view(text)); }
  void Put(const Text& text) { Put(text.view()); }
  void Put(Hex number);
  void Put(Padded number);
  void Put(HexBytes bytes);
  void Put(Percent share);
  void Put(ErrorText error);
  void Put(Plain plain);
  template <std::integral Integer>
  void Put(Integer number) {
    const bool negative = number < Integer{0};
    const auto bits = static_cast<uint64_t>(number);
    if (negative) Put("-");
    Put(Padded{negative ? 0 - bits : bits, 0});
  }
  void PutDigits(uint64_t value, unsigned base, int width, char fill);

  char* buffer_;
  size_t capacity_;
  size_t size_ = 0;
  bool overflowed_ = false;
};

template <size_t kCapacity>
class TextBuffer : public Text {
 public:
  // storage_ is left uninitialised: only its used part is read.
  template <typename... Pieces>
  explicit TextBuffer(const Pieces&... pieces) : Text(storage_, kCapacity) {
    Append(pieces...);
  }

 private:
  char storage_[kCapacity];
};

inline std::string_view BaseName(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_TEXT_H_

// Builds binary inputs and takes them apart.

#ifndef TESTS_FUZZ_BYTES_H_
#define TESTS_FUZZ_BYTES_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace heapsift::fuzz {

inline std::string Bytes(std::initializer_list<uint8_t> bytes) {
  return {bytes.begin(), bytes.end()};
}

template <typename T>
std::string BytesOf(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

// Removes up to `size` bytes from the front of `input`.
inline std::string_view TakeBytes(std::string_view& input, size_t size) {
  const std::string_view taken = input.substr(0, size);
  input.remove_prefix(taken.size());
  return taken;
}

// Bytes that `input` lacks are zero.
template <typename T>
T Take(std::string_view& input) {
  T object{};
  TakeBytes(input, sizeof object)
      .copy(reinterpret_cast<char*>(&object), sizeof object);
  return object;
}

}  // namespace heapsift::fuzz

#endif  // TESTS_FUZZ_BYTES_H_

#ifndef HEAPSIFT_BASE_HASH_H_
#define HEAPSIFT_BASE_HASH_H_

#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"

namespace heapsift {

// 2^64 divided by the golden ratio.
inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// SplitMix64's finaliser: every input bit reaches every output bit.
constexpr uint64_t Mix(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

// Ledgers store its results, so it cannot change.
inline uint64_t HashWords(absl::Span<const uint64_t> words, uint64_t seed) {
#pragma GCC unroll 4
  for (const uint64_t word : words) {
    seed = (std::rotl(seed, 23) ^ word) * kGoldenRatio;
  }
  return Mix(seed);
}

// For long spans: no multiplication waits for another.
inline uint64_t HashManyWords(absl::Span<const uint64_t> words, uint64_t seed) {
  const auto fold = [](uint64_t first, uint64_t second) {
    const __uint128_t product =
        __uint128_t{first ^ kGoldenRatio} * (second ^ Mix(1));
    return static_cast<uint64_t>(product >> 64 ^ product);
  };
  for (; words.size() >= 2; words.remove_prefix(2)) {
    seed = std::rotl(seed, 23) + fold(words[0], words[1]);
  }
  return Mix(words.empty() ? seed : std::rotl(seed, 23) + fold(words[0], 0));
}

inline uint64_t HashBytes(std::string_view bytes, uint64_t seed = 0) {
  for (const char byte : bytes) {
    seed =
        (seed ^ seed >> 32 ^ static_cast<unsigned char>(byte)) * kGoldenRatio +
        1;
  }
  return Mix(seed);
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_HASH_H_

#ifndef HEAPSIFT_BASE_HASH_H_
#define HEAPSIFT_BASE_HASH_H_

#include <bit>
#include <cstdint>
#include <cstring>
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

inline uint64_t Fold(uint64_t first, uint64_t second) {
  const __uint128_t product =
      __uint128_t{first ^ kGoldenRatio} * (second ^ Mix(1));
  return static_cast<uint64_t>(product >> 64 ^ product);
}

// For long spans: two polynomials, which take two instructions a word, and do
// not wait for each other.
inline uint64_t HashManyWords(absl::Span<const uint64_t> words, uint64_t seed) {
  uint64_t other = 0;
  const uint64_t* at = words.begin();
  for (size_t fours = words.size() / 4; fours != 0; --fours, at += 4) {
    seed = (seed * kGoldenRatio + at[0]) * kGoldenRatio + at[1];
    other = (other * kGoldenRatio + at[2]) * kGoldenRatio + at[3];
  }
  for (; at != words.end(); ++at) seed = seed * kGoldenRatio + *at;
  return Mix(seed + std::rotl(other, 23));
}

// Much faster than HashBytes, for keys that are never stored.
inline uint64_t FoldBytes(std::string_view bytes, uint64_t seed) {
  const auto word_at = [&](size_t at) {
    uint64_t word = 0;
    memcpy(&word, bytes.data() + at, sizeof word);
    return word;
  };
  const size_t size = bytes.size();
  seed += size;
  if (size < 8) {
    uint64_t word = 0;
    for (const char byte : bytes) word = word << 8 | static_cast<uint8_t>(byte);
    return Fold(seed, word);
  }
  // No multiplication waits for another.
  uint64_t sum = 0;
  for (size_t at = 0; at + 16 < size; at += 16) {
    sum += Fold(word_at(at) + at * kGoldenRatio, word_at(at + 8));
  }
  return Fold(seed,
              sum + Fold(word_at(size < 16 ? 0 : size - 16) - kGoldenRatio,
                         word_at(size - 8)));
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

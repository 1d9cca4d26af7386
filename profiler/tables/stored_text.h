// Text in records, which is written a word at a time.

#ifndef HEAPSIFT_PROFILER_TABLES_STORED_TEXT_H_
#define HEAPSIFT_PROFILER_TABLES_STORED_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/atomic_words.h"
#include "base/hash.h"
#include "profiler/format/version2.h"

namespace heapsift {

// Up to a word of `text` from `at` on, padded with zeroes.
inline uint64_t WordAt(std::string_view text, size_t at) {
  uint64_t word = 0;
  if (text.size() - at >= kWordSize) {
    memcpy(&word, text.data() + at, kWordSize);
  } else {
    memcpy(&word, text.data() + at, text.size() - at);
  }
  return word;
}

// Ledgers store its results, as the addresses of frames.
inline uint64_t HashText(std::string_view text) {
  uint64_t hash = text.size();
  for (size_t at = 0; at < text.size(); at += kWordSize)
    hash = Mix(hash + kGoldenRatio) ^ WordAt(text, at);
  return Mix(hash);
}

inline void StoreText(void* shared, std::string_view text) {
  for (size_t at = 0; at < text.size(); at += kWordSize) {
    const uint64_t word = WordAt(text, at);
    StoreWords(static_cast<char*>(shared) + at, &word, kWordSize);
  }
}

inline void FillString(v2::StringRecord& string, uint32_t id,
                       std::string_view text) {
  const v2::StringRecord filled = {{}, id, static_cast<uint32_t>(text.size())};
  StoreWords(&string.record + 1, &filled.record + 1, kWordSize);
  StoreText(&string + 1, text);
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_STORED_TEXT_H_

#ifndef HEAPSIFT_BASE_WORD_MAP_H_
#define HEAPSIFT_BASE_WORD_MAP_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/hash.h"
#include "base/scratch.h"

namespace heapsift {

// A hash map from words to non-zero numbers, in scratch memory. Like
// ScratchVector, it reports running out of memory through failed().
class WordMap {
 public:
  // 0 if absent.
  uint32_t Find(uint64_t key) const {
    return entries_.empty() ? 0 : entries_[Position(key)].value;
  }

  void Set(uint64_t key, uint32_t value) {
    if (2 * size_ >= entries_.size() && !Grow()) return;
    Entry& entry = entries_[Position(key)];
    size_ += entry.value == 0 ? 1 : 0;
    entry = {key, value};
  }

  size_t size() const { return size_; }
  bool failed() const { return failed_; }

 private:
  struct Entry {
    uint64_t key;
    uint32_t value;
  };

  size_t Position(uint64_t key) const {
    const size_t mask = entries_.size() - 1;
    size_t at = Mix(key) & mask;
    while (entries_[at].value != 0 && entries_[at].key != key) {
      at = (at + 1) & mask;
    }
    return at;
  }

  bool Grow() {
    ScratchVector<Entry> other;
    if (failed_ ||
        !other.Resize(entries_.empty() ? 256 : 2 * entries_.size())) {
      failed_ = true;
      return false;
    }
    std::swap(other, entries_);
    for (const Entry& entry : other) {
      if (entry.value != 0) entries_[Position(entry.key)] = entry;
    }
    return true;
  }

  ScratchVector<Entry> entries_;
  size_t size_ = 0;
  bool failed_ = false;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_WORD_MAP_H_

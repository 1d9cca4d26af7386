// Temporary memory for dumps and reports, which cannot use the heap.

#ifndef HEAPSIFT_BASE_SCRATCH_H_
#define HEAPSIFT_BASE_SCRATCH_H_

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/types/span.h"

namespace heapsift {

// Returns zeroed memory, or null. When the kernel refuses, it
// draws on a small static reserve, so that a process at its address-space limit
// can still be reported on. Async-signal-safe.
void* AllocateScratch(size_t size);
void FreeScratch(void* block, size_t size);
// Like realloc. On failure `block` stays valid.
void* GrowScratch(void* block, size_t size, size_t new_size);

// A growable array in scratch memory. Running out of memory drops the new
// elements and sets failed(), which callers test once, at the end.
template <typename T>
class ScratchVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  ScratchVector() = default;
  ScratchVector(ScratchVector&& other) noexcept { *this = std::move(other); }
  ScratchVector& operator=(ScratchVector&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(bytes_, other.bytes_);
    std::swap(failed_, other.failed_);
    return *this;
  }
  ~ScratchVector() {
    if (data_ != nullptr) FreeScratch(data_, bytes_);
  }

  bool push_back(const T& value) {
    if (!Reserve(size_ + 1)) return false;
    data_[size_++] = value;
    return true;
  }

  bool Append(absl::Span<const T> values) {
    if (!Reserve(size_ + values.size())) return false;
    std::copy(values.begin(), values.end(), end());
    size_ += values.size();
    return true;
  }

  // New elements are value-initialised.
  bool Resize(size_t size) {
    if (!Reserve(size)) return false;
    if (size > size_) std::fill(end(), begin() + size, T{});
    size_ = size;
    return true;
  }

  template <typename Predicate>
  void EraseIf(Predicate predicate) {
    Resize(std::remove_if(begin(), end(), predicate) - begin());
  }
  void clear() { size_ = 0; }

  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool failed() const { return failed_; }

 private:
  bool Reserve(size_t count) {
    return count <= bytes_ / sizeof(T) || Grow(count);
  }

  [[gnu::noinline]] bool Grow(size_t count) {
    constexpr size_t kSmallest = 4096;
    const size_t bytes = std::max({count * sizeof(T), 2 * bytes_, kSmallest});
    void* grown = data_ == nullptr ? AllocateScratch(bytes)
                                   : GrowScratch(data_, bytes_, bytes);
    if (grown == nullptr) {
      failed_ = true;
      return false;
    }
    data_ = static_cast<T*>(grown);
    bytes_ = bytes;
    return true;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t bytes_ = 0;
  bool failed_ = false;
};

inline std::string_view View(const ScratchVector<char>& text) {
  return {text.data(), text.size()};
}

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SCRATCH_H_

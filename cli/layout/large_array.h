// An array of many plain values that are read in no order.

#ifndef HEAPSIFT_CLI_LAYOUT_LARGE_ARRAY_H_
#define HEAPSIFT_CLI_LAYOUT_LARGE_ARRAY_H_

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <new>
#include <utility>

namespace heapsift::cli {

// It grows by mremap, so that it never needs room for a copy. Once large, it
// asks for huge pages, without which most of a search is spent on TLB misses.
template <typename T>
class LargeArray {
 public:
  LargeArray() = default;
  LargeArray(size_t size, T value) {
    Reserve(size);
    std::fill_n(data_, size_ = size, value);
  }
  LargeArray(LargeArray&& other) noexcept { *this = std::move(other); }
  LargeArray& operator=(LargeArray&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(mapped_bytes_, other.mapped_bytes_);
    return *this;
  }
  ~LargeArray() {
    if (data_ != nullptr) munmap(data_, mapped_bytes_);
  }

  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }

  void push_back(const T& value) {
    if (bytes() + sizeof(T) > mapped_bytes_) Reserve(2 * size_ + 1);
    data_[size_++] = value;
  }
  void Truncate(size_t size) { size_ = std::min(size_, size); }

 private:
  void Reserve(size_t count) {
    constexpr size_t kHugePage = 2 << 20;
    const size_t bytes = (count * sizeof(T) / kHugePage + 1) * kHugePage;
    void* data = data_ == nullptr
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                     : mremap(data_, mapped_bytes_, bytes, MREMAP_MAYMOVE);
    if (data == MAP_FAILED) throw std::bad_alloc();
    if (bytes > kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
    data_ = static_cast<T*>(data);
    mapped_bytes_ = bytes;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t mapped_bytes_ = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_LARGE_ARRAY_H_

#ifndef HEAPSIFT_BASE_BYTE_SOURCE_H_
#define HEAPSIFT_BASE_BYTE_SOURCE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/file.h"

namespace heapsift {

// Untrusted bytes, read by copying: a mapped file can raise SIGBUS.
class ByteSource {
 public:
  // Reads exactly `size` bytes, or fails.
  virtual bool Read(uint64_t offset, void* out, size_t size) const = 0;

  template <typename T>
  bool ReadObject(uint64_t offset, T& out) const {
    return Read(offset, &out, sizeof out);
  }

 protected:
  ~ByteSource() = default;
};

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const File& file) : file_(file) {}
  bool Read(uint64_t offset, void* out, size_t size) const override {
    // Another process may be writing through a mapping, and a system call does
    // not keep this copy's loads behind those of the last one.
    std::atomic_thread_fence(std::memory_order_acquire);
    return file_.Read(offset, out, size);
  }

 private:
  const File& file_;
};

class StringSource final : public ByteSource {
 public:
  explicit StringSource(std::string_view bytes) : bytes_(bytes) {}
  bool Read(uint64_t offset, void* out, size_t size) const override {
    if (offset > bytes_.size() || size > bytes_.size() - offset) return false;
    if (size != 0) memcpy(out, bytes_.data() + offset, size);
    return true;
  }

 private:
  std::string_view bytes_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_BYTE_SOURCE_H_

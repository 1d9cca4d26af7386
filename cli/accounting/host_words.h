// Reads a running process's memory, which is untrusted and changes meanwhile.
// It reads only pages that are present, so that none is brought in for us.

#ifndef HEAPSIFT_CLI_ACCOUNTING_HOST_WORDS_H_
#define HEAPSIFT_CLI_ACCOUNTING_HOST_WORDS_H_

#include <array>
#include <cstdint>
#include <optional>

#include "cli/accounting/process_image.h"

namespace heapsift::cli {

class HostWords {
 public:
  explicit HostWords(const ProcessImage& image) : image_(image) {}

  bool permitted() const { return image_.memory != nullptr; }

  // Empty also for an address that is not aligned.
  std::optional<uint64_t> At(uint64_t address) {
    const uint64_t offset = address % kBlockSize;
    if (offset % sizeof(uint64_t) != 0 ||
        (address - offset != loaded_ && !Load(address - offset))) {
      return std::nullopt;
    }
    return words_[offset / sizeof(uint64_t)];
  }

  // The measure of the work done.
  uint64_t reads() const { return reads_; }

  static constexpr uint64_t kBlockSize = 4096;

 private:
  static constexpr uint64_t kNothing = 1;

  bool Load(uint64_t block);

  const ProcessImage& image_;
  uint64_t loaded_ = kNothing;
  uint64_t reads_ = 0;
  std::array<uint64_t, kBlockSize / sizeof(uint64_t)> words_ = {};
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_HOST_WORDS_H_

#ifndef HEAPSIFT_PROFILER_ENCODERS_GZIP_WRITER_H_
#define HEAPSIFT_PROFILER_ENCODERS_GZIP_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/scratch.h"

namespace heapsift {

// Compresses into `out`, with scratch memory in place of the heap: greedy
// matches, in one block of fixed codes (RFC 1951 and 1952).
//
// zlib cannot serve. It calls its own functions through pointers, and Debian
// builds them without the landing pads that IBT and BTI demand.
class GzipWriter {
 public:
  explicit GzipWriter(ScratchVector<char>& out);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;

  void Write(std::string_view data);
  // False if anything failed, which only a lack of memory causes.
  bool Finish();

 private:
  void CompressPending();
  void SlideWindow();
  // Returns where the bytes at `position` may have been before.
  size_t Remember(size_t position);

  void PutMatch(uint32_t length, uint32_t distance);
  void PutSymbol(uint32_t symbol);
  void PutBits(uint32_t bits, int count);

  ScratchVector<char>& out_;
  // Input: what has been compressed, and from `pending_` to `end_` the rest.
  ScratchVector<char> window_;
  size_t pending_ = 0;
  size_t end_ = 0;
  // The last position in the window with each hash.
  ScratchVector<uint16_t> positions_;
  uint64_t bits_ = 0;
  int bit_count_ = 0;
  uint32_t checksum_ = ~uint32_t{0};
  uint32_t input_size_ = 0;
  bool ok_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_GZIP_WRITER_H_

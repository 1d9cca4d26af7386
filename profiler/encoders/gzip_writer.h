#ifndef HEAPSIFT_PROFILER_ENCODERS_GZIP_WRITER_H_
#define HEAPSIFT_PROFILER_ENCODERS_GZIP_WRITER_H_

#include <zlib.h>

#include <string_view>

#include "base/scratch.h"

namespace heapsift {

// Compresses into `out`, with scratch memory in place of the heap.
class GzipWriter {
 public:
  explicit GzipWriter(ScratchVector<char>& out);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;

  void Write(std::string_view data);
  // False if anything failed, which only a lack of memory causes.
  bool Finish();

 private:
  void Deflate(std::string_view data, int flush);

  ScratchVector<char>& out_;
  ScratchVector<char> state_;
  size_t state_used_ = 0;
  z_stream stream_{};
  bool ok_ = false;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_GZIP_WRITER_H_

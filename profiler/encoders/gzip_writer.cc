#include "profiler/encoders/gzip_writer.h"

#include "base/align.h"

namespace heapsift {

GzipWriter::GzipWriter(ScratchVector<char>& out) : out_(out) {
  // A small window suits a profile, whose repeats lie close together, and fits
  // the scratch reserve.
  constexpr int kWindowBits = 12;
  constexpr int kMemoryLevel = 6;
  constexpr int kGzipFraming = 16;
  constexpr size_t kStateSize =
      (4 << kWindowBits) + (512 << kMemoryLevel) + (12 << 10);
  stream_.opaque = this;
  stream_.zalloc = [](void* opaque, uInt count, uInt size) -> void* {
    auto& self = *static_cast<GzipWriter*>(opaque);
    const size_t start = self.state_used_;
    self.state_used_ += RoundUp(size_t{count} * size, 16);
    return self.state_used_ <= self.state_.size() ? &self.state_[start]
                                                  : nullptr;
  };
  stream_.zfree = [](void*, void*) {};
  ok_ = state_.Resize(kStateSize) &&
        deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED,
                     kWindowBits + kGzipFraming, kMemoryLevel,
                     Z_DEFAULT_STRATEGY) == Z_OK;
}

void GzipWriter::Write(std::string_view data) { Deflate(data, Z_NO_FLUSH); }

bool GzipWriter::Finish() {
  Deflate({}, Z_FINISH);
  return ok_;
}

void GzipWriter::Deflate(std::string_view data, int flush) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(data.data()));
  stream_.avail_in = data.size();
  for (bool more = true; ok_ && more; more = stream_.avail_out == 0) {
    char piece[4096];
    stream_.next_out = reinterpret_cast<Bytef*>(piece);
    stream_.avail_out = sizeof piece;
    ok_ = deflate(&stream_, flush) != Z_STREAM_ERROR &&
          out_.Append({piece, sizeof piece - stream_.avail_out});
  }
}

}  // namespace heapsift

#include "profiler/encoders/gzip_writer.h"

#include <zlib.h>

#include <random>
#include <string>

#include "gtest/gtest.h"

namespace heapsift {
namespace {

// Returns the compressed size, once zlib has got `text` back.
size_t ExpectRoundTrip(std::string_view text, size_t piece) {
  ScratchVector<char> packed;
  GzipWriter writer(packed);
  for (size_t at = 0; at < text.size(); at += piece) {
    writer.Write(text.substr(at, piece));
  }
  EXPECT_TRUE(writer.Finish());

  std::string unpacked(text.size() + 1, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(unpacked.data());
  stream.avail_out = unpacked.size();
  constexpr int kGzipFraming = 16;
  EXPECT_EQ(inflateInit2(&stream, MAX_WBITS + kGzipFraming), Z_OK);
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  EXPECT_EQ(stream.avail_in, 0);
  EXPECT_TRUE(unpacked.substr(0, stream.total_out) == text);
  inflateEnd(&stream);
  return packed.size();
}

TEST(GzipWriterTest, KeepsRunsOfEveryLength) {
  for (size_t size = 0; size < 600; ++size) {
    ExpectRoundTrip(std::string(size, '\xff'), 7);
  }
  EXPECT_LT(ExpectRoundTrip(std::string(1 << 20, 'x'), 1 << 20), 10'000);
}

TEST(GzipWriterTest, KeepsNoiseWithRepeatsAtEveryDistance) {
  std::mt19937 random(1);
  std::string text = "x";
  while (text.size() < 2 << 20) {
    for (int i = random() % 20; i > 0; --i) text += static_cast<char>(random());
    const size_t reach = std::min<size_t>(text.size(), 1 << random() % 17);
    const size_t distance = 1 + random() % reach;
    for (int i = random() % 300; i > 0; --i)
      text += text[text.size() - distance];
  }
  EXPECT_LT(ExpectRoundTrip(text, 1000), text.size() / 2);
  for (const size_t size : {32767, 32768, 32769, 49152}) {
    ExpectRoundTrip(text.substr(0, size), size);
  }
}

}  // namespace
}  // namespace heapsift

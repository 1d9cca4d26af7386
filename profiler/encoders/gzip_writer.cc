#include "profiler/encoders/gzip_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace heapsift {
namespace {

// The farthest that a match may reach. With the hashes, it fits the scratch
// reserve.
constexpr size_t kWindowSize = 32 << 10;
constexpr int kHashBits = 13;
constexpr size_t kShortestMatch = sizeof(uint32_t);
// One less than the format allows, which has a code apart.
constexpr size_t kLongestMatch = 257;
constexpr uint32_t kEndOfBlock = 256;

constexpr auto kChecksumSteps = [] {
  std::array<uint32_t, 256> steps{};
  for (uint32_t byte = 0; byte < steps.size(); ++byte) {
    uint32_t step = byte;
    for (int i = 0; i < 8; ++i) step = step >> 1 ^ (step & 1) * 0xedb88320;
    steps[byte] = step;
  }
  return steps;
}();

// Huffman codes are packed from their highest bit, and all else from its
// lowest.
constexpr uint16_t Reversed(uint32_t code, int length) {
  uint16_t reversed = 0;
  for (; length > 0; --length, code >>= 1)
    reversed = reversed << 1 | (code & 1);
  return reversed;
}

struct Code {
  uint16_t bits;
  uint8_t length;
};

constexpr auto kFixedCodes = [] {
  std::array<Code, 288> codes{};
  const auto assign = [&](size_t from, size_t to, uint32_t code,
                          uint8_t length) {
    while (from < to) codes[from++] = {Reversed(code++, length), length};
  };
  assign(0, 144, 0x30, 8);
  assign(144, 256, 0x190, 9);
  assign(256, 280, 0, 7);
  assign(280, 288, 0xc0, 8);
  return codes;
}();

// Lengths and distances are coded like floating-point numbers: a symbol for the
// exponent and the `precision` bits after the first, and then the rest.
struct Split {
  Split(uint32_t value, int precision)
      : rest_length(std::max<int>(std::bit_width(value), precision + 1) -
                    (precision + 1)),
        symbol((rest_length << precision) + (value >> rest_length)),
        rest(value & ((1U << rest_length) - 1)) {}

  int rest_length;
  uint32_t symbol;
  uint32_t rest;
};

}  // namespace

GzipWriter::GzipWriter(ScratchVector<char>& out)
    : out_(out),
      ok_(window_.Resize(kWindowSize) && positions_.Resize(1 << kHashBits)) {
  // Deflated on Unix, with no name or time.
  for (const uint8_t byte : {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3}) {
    PutBits(byte, 8);
  }
  PutBits(0b011, 3);  // The last block, with fixed codes.
}

void GzipWriter::Write(std::string_view data) {
  input_size_ += data.size();
  for (const char byte : data) {
    if (!ok_) return;
    checksum_ =
        checksum_ >> 8 ^ kChecksumSteps[static_cast<uint8_t>(checksum_ ^ byte)];
    window_[end_++] = byte;
    if (end_ == kWindowSize) {
      CompressPending();
      SlideWindow();
    }
  }
}

bool GzipWriter::Finish() {
  CompressPending();
  PutSymbol(kEndOfBlock);
  PutBits(0, -bit_count_ & 7);
  PutBits(~checksum_, 32);
  PutBits(input_size_, 32);
  return ok_;
}

void GzipWriter::CompressPending() {
  const char* const text = window_.data();
  while (pending_ < end_) {
    const size_t most = std::min(end_ - pending_, kLongestMatch);
    const size_t earlier =
        most < kShortestMatch ? pending_ : Remember(pending_);
    size_t length = 0;
    while (earlier < pending_ && length < most &&
           text[earlier + length] == text[pending_ + length]) {
      ++length;
    }
    if (length < kShortestMatch) {
      PutSymbol(static_cast<uint8_t>(text[pending_++]));
      continue;
    }
    PutMatch(length, pending_ - earlier);
    while (++pending_, --length > 0) {
      if (end_ - pending_ >= kShortestMatch) Remember(pending_);
    }
  }
}

void GzipWriter::SlideWindow() {
  constexpr size_t kHalf = kWindowSize / 2;
  memcpy(window_.data(), window_.data() + kHalf, kHalf);
  pending_ = end_ = kHalf;
  // One that has left the window becomes a wrong guess, which is harmless.
  for (uint16_t& position : positions_) position %= kHalf;
}

size_t GzipWriter::Remember(size_t position) {
  uint32_t bytes = 0;
  memcpy(&bytes, &window_[position], sizeof bytes);
  return std::exchange(positions_[bytes * 0x9e3779b1 >> (32 - kHashBits)],
                       position);
}

void GzipWriter::PutMatch(uint32_t length, uint32_t distance) {
  const Split coded_length(length - 3, 2);
  PutSymbol(kEndOfBlock + 1 + coded_length.symbol);
  PutBits(coded_length.rest, coded_length.rest_length);
  const Split coded_distance(distance - 1, 1);
  PutBits(Reversed(coded_distance.symbol, 5), 5);
  PutBits(coded_distance.rest, coded_distance.rest_length);
}

void GzipWriter::PutSymbol(uint32_t symbol) {
  PutBits(kFixedCodes[symbol].bits, kFixedCodes[symbol].length);
}

void GzipWriter::PutBits(uint32_t bits, int count) {
  bits_ |= uint64_t{bits} << bit_count_;
  for (bit_count_ += count; bit_count_ >= 8; bit_count_ -= 8, bits_ >>= 8) {
    ok_ = ok_ && out_.push_back(static_cast<char>(bits_));
  }
}

}  // namespace heapsift

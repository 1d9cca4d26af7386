#include "cli/layout/accountant.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>

#include "base/byte_source.h"

namespace heapsift::cli {
namespace {

constexpr Range kBreak = {0x5555'0000'0000, 0x5555'0000'1000};
constexpr Range kChunk = {0x7f00'0000'1000, 0x7f00'0200'1000};

// A process with one large block from glibc, which realloc may move.
class MovingBlockTest : public testing::Test, private ByteSource {
 protected:
  MovingBlockTest() {
    image_.areas = {{.range = kBreak, .kind = Area::kBreak}, {.range = kChunk}};
    image_.runs = {{.range = kBreak}, {.range = kChunk, .area = 1}};
    image_.anonymous_bytes = kBreak.size() + kChunk.size();
    image_.memory = {std::shared_ptr<void>(),
                     static_cast<const ByteSource*>(this)};
  }

  Measurement Measure() const {
    Snapshot snapshot;
    snapshot.header.host.allocator = AllocatorKind::kGlibc;
    snapshot.sites.push_back({});
    Snapshot::Sample sample{};
    sample.address = kChunk.start + 16;
    sample.size = kChunk.size() - 64;
    snapshot.samples.push_back(sample);
    return Account(image_, snapshot, nullptr);
  }

  ProcessImage image_;
  bool has_header_ = true;

 private:
  bool Read(uint64_t address, void* out, size_t size) const override {
    constexpr uint64_t kIsMapped = 2;
    const uint64_t header[] = {0, kChunk.size() | kIsMapped};
    std::memset(out, 0, size);
    if (address == kChunk.start && has_header_)
      std::memcpy(out, header, std::min(size, sizeof header));
    return true;
  }
};

TEST_F(MovingBlockTest, OneThatStaysNeedsNoSecondLook) {
  const Measurement measured = Measure();
  EXPECT_FALSE(measured.was_moving);
  EXPECT_GE(measured.accounts.parts[kMallocInUse], kChunk.size());
}

TEST_F(MovingBlockTest, TheMapKeepsTheOwnerOfEachAddress) {
  const AddressMap map = Measure().map;
  EXPECT_EQ(map.Find(kChunk.end - 1)->part, kMallocInUse);
  EXPECT_EQ(map.Find(kBreak.start)->part, std::nullopt);
  EXPECT_EQ(map.Find(kBreak.end), nullptr);
}

TEST_F(MovingBlockTest, NoticesAMoveBeforeTheMapWasRead) {
  image_.areas.pop_back();
  image_.runs.pop_back();
  EXPECT_TRUE(Measure().was_moving);
}

TEST_F(MovingBlockTest, NoticesAMoveBeforeThePagesWereRead) {
  image_.runs.pop_back();
  EXPECT_TRUE(Measure().was_moving);
}

TEST_F(MovingBlockTest, NoticesAMoveBeforeTheHeaderWasRead) {
  has_header_ = false;
  EXPECT_TRUE(Measure().was_moving);
}

}  // namespace
}  // namespace heapsift::cli

#include "cli/layout/thread_stacks.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/byte_source.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kThread = 0x7f00'0080'0000;
constexpr uint64_t kStackStart = kThread - (8 << 20);
constexpr uint64_t kStackSize = (8 << 20) + 4096;

// glibc's descriptor of the thread whose id is 8192.
class Descriptor : public ByteSource {
 public:
  bool Read(uint64_t /*offset*/, void* out, size_t size) const override {
    const std::array<uint64_t, 512> words = {8192, kThread + 16, 0, kStackStart,
                                             kStackSize};
    std::memcpy(out, words.data(), size);
    return true;
  }
};

TEST(ThreadStacksTest, ARoundThreadIdIsNotTheStartOfAStack) {
  ProcessImage image;
  image.runs = {{Range::Of(kThread, 4096)}};
  image.memory = std::make_shared<Descriptor>();
  HostWords words(image);
  const Range stack = StackOfThread(image, words, kThread);
  EXPECT_EQ(stack.start, kStackStart);
  EXPECT_EQ(stack.size(), kStackSize);
}

TEST(ThreadStacksTest, TheSearchEndsAtTheTopOfTheAddressSpace) {
  ProcessImage image;
  image.memory = std::make_shared<Descriptor>();
  HostWords words(image);
  EXPECT_TRUE(StackOfThread(image, words, UINT64_MAX - 15).empty());
}

}  // namespace
}  // namespace heapsift::cli

#include "unwind/process/probed_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "gtest/gtest.h"

namespace heapsift {
namespace {

class ScatteredMemoryTest : public testing::Test {
 protected:
  bool CanRead() {
    return ScatteredMemory({}, probed_)
        .CanRead(reinterpret_cast<uint64_t>(page_), 1);
  }

  ScatteredMemory::ProbedPages probed_ = {};
  void* page_ = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

TEST_F(ScatteredMemoryTest, ForgetsAPageAtOnceWhenItHearsOfAnUnmapping) {
  ASSERT_TRUE(CanRead());
  ASSERT_EQ(mprotect(page_, 1, PROT_NONE), 0);
  NoteUnmapping();
  EXPECT_FALSE(CanRead());
}

TEST_F(ScatteredMemoryTest, ForgetsAPageWhenTheCoarseClockMoves) {
  ASSERT_TRUE(CanRead());
  ASSERT_EQ(mprotect(page_, 1, PROT_NONE), 0);
  usleep(50'000);
  EXPECT_FALSE(CanRead());
}

}  // namespace
}  // namespace heapsift

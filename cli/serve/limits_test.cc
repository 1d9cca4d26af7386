#include "cli/serve/limits.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

namespace heapsift::cli {
namespace {

TEST(TurnsTest, OneThatGoesNextWaitsItsTurnOrGivesUp) {
  Turns turns(1);
  absl::StatusOr<Turns::Turn> first = turns.Take();
  ASSERT_TRUE(first.ok());
  EXPECT_EQ(turns.TakeNext(absl::ZeroDuration()), nullptr);
  const std::jthread ender([&] { first->reset(); });
  EXPECT_NE(turns.TakeNext(absl::InfiniteDuration()), nullptr);
  EXPECT_TRUE(turns.Take().ok());
}

}  // namespace
}  // namespace heapsift::cli

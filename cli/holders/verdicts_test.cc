#include "cli/holders/verdicts.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

namespace heapsift::cli {
namespace {

// A hundred samples of one site, each of which is a structure of its own.
class VerdictsTest : public testing::Test {
 protected:
  static constexpr size_t kCount = 100;
  static constexpr uint64_t kSize = 1000;

  // It reaches the first `held`.
  void Scan(size_t held = 0, bool is_one_structure = false,
            Holder::Doubt doubt = Holder::kNoDoubt) {
    std::vector<Sighting> sightings;
    for (size_t i = 0; i < kCount; ++i) {
      const Holder reached = {
          doubt == Holder::kNoDoubt ? Holder::kHeld : Holder::kUnknown,
          Holder::kVariable, doubt};
      sightings.push_back({i < held ? reached : Holder{Holder::kLost},
                           is_one_structure ? 0 : i,
                           is_one_structure ? kCount * kSize : kSize});
    }
    verdicts_.Add(sightings, is_in_use_);
  }
  Holder Last(size_t threads = 1, bool has_unread_memory = false) const {
    return verdicts_.Conclude(threads, has_unread_memory).back();
  }

  const std::vector<Snapshot::Sample> samples_ = std::vector(
      kCount, Snapshot::Sample{.size = kSize,
                               .weight = {Weight::kOne, kSize* Weight::kOne}});
  std::vector<bool> is_in_use_ = std::vector(kCount, true);
  Verdicts verdicts_{samples_};
};

TEST_F(VerdictsTest, ItTakesTwoMissesToBeLost) {
  Scan();
  EXPECT_EQ(Last().doubt, Holder::kUnsettled);
  EXPECT_TRUE(verdicts_.WantAnotherScan());
  Scan();
  EXPECT_EQ(Last().state, Holder::kLost);
  EXPECT_FALSE(verdicts_.WantAnotherScan());
}

TEST_F(VerdictsTest, ABusyProcessGetsAThirdScanIfThereIsTime) {
  verdicts_.NoteBusy();
  for (int i = 0; i < 2; ++i) Scan();
  EXPECT_TRUE(verdicts_.WantAnotherScan());
  EXPECT_EQ(Last().state, Holder::kLost);
  Scan();
  EXPECT_FALSE(verdicts_.WantAnotherScan());
}

TEST_F(VerdictsTest, OneSightingIsEnoughToBeHeld) {
  Scan(kCount);
  EXPECT_FALSE(verdicts_.WantAnotherScan());
  Scan();
  EXPECT_EQ(Last().state, Holder::kHeld);
}

TEST_F(VerdictsTest, NothingIsLostWhileScansKeepFindingMore) {
  Scan();
  Scan(20);
  EXPECT_EQ(Last().doubt, Holder::kUnsettled);
  EXPECT_TRUE(verdicts_.WantAnotherScan());
  Scan(20);
  EXPECT_EQ(Last().state, Holder::kLost);
}

TEST_F(VerdictsTest, ScansEndEvenIfTheyNeverSettle) {
  size_t scans = 0;
  do {
    Scan(5 * scans++);
  } while (verdicts_.WantAnotherScan());
  EXPECT_EQ(scans, 5);
  EXPECT_EQ(Last().doubt, Holder::kUnsettled);
}

TEST_F(VerdictsTest, DataThatIsBeingReplacedMayHaveHeldTheRestToo) {
  for (int i = 0; i < 2; ++i) Scan(50, false, Holder::kReplaced);
  EXPECT_EQ(Last().doubt, Holder::kUnsettled);
}

TEST_F(VerdictsTest, ARegisterMayHoldOneStructure) {
  for (int i = 0; i < 2; ++i) Scan(0, /*is_one_structure=*/true);
  EXPECT_EQ(Last().doubt, Holder::kRegister);
}

TEST_F(VerdictsTest, EachOtherDoubtKeepsABlockFromBeingLost) {
  for (int i = 0; i < 2; ++i) Scan();
  EXPECT_EQ(Last(/*threads=*/50).doubt, Holder::kRegister);
  EXPECT_EQ(Last(1, /*has_unread_memory=*/true).doubt, Holder::kUnread);
  verdicts_.NoteUnaligned({kCount - 1});
  EXPECT_EQ(Last().doubt, Holder::kUnaligned);
  is_in_use_.back() = false;
  Scan();
  EXPECT_EQ(Last().doubt, Holder::kFreed);
}

}  // namespace
}  // namespace heapsift::cli

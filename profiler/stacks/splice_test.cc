#include "profiler/stacks/splice.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heapsift {
namespace {

using testing::ElementsAre;

constexpr ModuleId kInterpreter = 1;
constexpr Frame kEvaluator = MakeFrame(kInterpreter, 0x2100);
constexpr Frame kHelper = MakeFrame(kInterpreter, 0x4000);
constexpr Frame kExtension = MakeFrame(2, 0x9000);
constexpr Frame kMain = MakeFrame(3, 0x9000);
constexpr Frame kCompiled = MakeFrame(kNoModule, 0x7000);
constexpr Frame kInner = MakeFrame(kSyntheticModule, 10);
constexpr Frame kOuter = MakeFrame(kSyntheticModule, 11);

class SpliceTest : public testing::Test {
 protected:
  std::vector<Frame> Splice(const std::vector<Frame>& native) {
    std::vector<Frame> out(room_);
    const StackTrace spliced = SpliceScriptStack(
        kInterpreter, {native, end_}, {},
        {words_, script_end_, {{0x2000, 0x3000}, is_plumbing_}},
        absl::MakeSpan(out));
    end_ = spliced.end;
    return {spliced.frames.begin(), spliced.frames.end()};
  }

  std::vector<uint64_t> words_ = {kInner, 0, kOuter, 0};
  StackEnd script_end_ = StackEnd::kComplete;
  bool is_plumbing_ = true;
  size_t room_ = 16;
  StackEnd end_ = StackEnd::kComplete;  // Before the splice, and after.
};

TEST_F(SpliceTest, OnlyPlumbingIsLeftOutBetweenRuns) {
  const std::vector native = {kHelper,    kEvaluator, kHelper, kExtension,
                              kEvaluator, kHelper,    kMain};
  EXPECT_THAT(Splice(native),
              ElementsAre(kHelper, kInner, kExtension, kOuter, kHelper, kMain));
  is_plumbing_ = false;
  EXPECT_THAT(Splice(native), ElementsAre(kHelper, kInner, kHelper, kExtension,
                                          kOuter, kHelper, kMain));
}

TEST_F(SpliceTest, WhatFollowsCompiledCodeIsNotTrusted) {
  end_ = StackEnd::kBadFrame;
  EXPECT_THAT(Splice({kHelper, kCompiled, kMain, kEvaluator}),
              ElementsAre(kHelper, kInner, kOuter));
  EXPECT_EQ(end_, StackEnd::kComplete);
}

TEST_F(SpliceTest, AScriptThatDoesNotFitIsCut) {
  room_ = 2;
  EXPECT_THAT(Splice({kHelper, kCompiled}), ElementsAre(kHelper, kInner));
  EXPECT_EQ(end_, StackEnd::kTruncated);
}

TEST_F(SpliceTest, AnUnreadScriptLeavesTheNativeStackAsItIs) {
  words_ = {};
  script_end_ = StackEnd::kBadFrame;
  end_ = StackEnd::kNoTable;
  EXPECT_THAT(Splice({kHelper, kEvaluator, kCompiled}),
              ElementsAre(kHelper, kEvaluator, kCompiled));
  EXPECT_EQ(end_, StackEnd::kNoTable);
}

// A reader gives that for a loop of frames that are still being set up.
TEST_F(SpliceTest, ACutStackWithNoFramesKeepsTheNativeOnes) {
  words_ = {};
  script_end_ = StackEnd::kTruncated;
  EXPECT_THAT(Splice({kExtension, kEvaluator}),
              ElementsAre(kExtension, kEvaluator));
  EXPECT_EQ(end_, StackEnd::kTruncated);
}

}  // namespace
}  // namespace heapsift

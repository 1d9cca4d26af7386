// Frames that are misleading or hard to unwind.

#include "tests/harness/emulator.h"
#include "tests/unwinders/unwinder_test.h"

namespace heapsift::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;

TEST_P(OwnMethodTest, SurvivesAFrameRegisterThatHoldsData) {
  const Profile profile = Record("frames", {"BaitInFrameRegister"});
  ExpectStacks(profile, {"BaitInFrameRegister",
                         UsesTables() ? "MisleadingFiber" : kUnwindFailed});
  EXPECT_EQ(profile.AtLeaf("BaitInFrameRegister").alloc_objects, 20);
}

TEST_P(OwnMethodTest, MarksAStackWithAWrongFrameAddress) {
  const Profile profile = Record("frames", {"BaitAsFrameAddress"});
  ExpectStacks(profile, {"BaitAsFrameAddress", kUnwindFailed});
  EXPECT_EQ(profile.AtLeaf("BaitAsFrameAddress").alloc_objects, 20);
}

TEST_P(OwnMethodTest, SurvivesAWrongReturnAddress) {
  const Profile profile = Record("frames", {"BaitAsReturnAddress"});
  // The frame register is intact, so fp never sees the bait.
  ExpectStacks(profile, UsesTables()
                            ? Names{"BaitAsReturnAddress", kUnwindFailed}
                            : Names{"BaitAsReturnAddress"});
  EXPECT_EQ(profile.AtLeaf("BaitAsReturnAddress").alloc_objects, 20);
}

TEST_P(OwnMethodTest, PassesFramesAddressedFromOtherRegistersOrMemory) {
  for (const char* frame :
       {"FrameFromRbx", "FrameFromR12", "FrameFromMemory"}) {
    ExpectStacks(Record("frames", {frame}),
                 UsesTables()
                     ? Names{"Leaf", "ClobberRegisters",
                             "LeafUnderClobberedRegisters", frame, "main"}
                     : Names{"Leaf", "ClobberRegisters", frame, "main"});
  }
}

TEST_P(OwnMethodTest, PassesARealignedFrame) {
  ExpectStacks(Record("frames", {"realigned"}), {"Leaf", "Realigned", "main"});
}

TEST_P(OwnMethodTest, ReturnsToTablesAfterJitCode) {
  ExpectStacks(Record("frames", {"jit"}),
               {"Leaf", "CallsJitCode", "main", "_start"});
}

TEST_P(OwnMethodTest, SurvivesTheSystemLibstdcxx) {
  const Profile profile = Record("frames", {"libstdcxx"});
  const std::string grow_buffer =
      "_ZNSt7__cxx1115basic_stringbufIcSt11char_traitsIcESaIcEE8overflowEi";
  if (UsesTables()) {
    ExpectStacks(profile, {grow_buffer, "CallsLibstdcxx", "main"});
  }
  EXPECT_GT(profile.Total().alloc_space - profile.Total().inuse_space, 5000);
}

TEST_P(OwnMethodTest, PassesSignalFrames) {
  for (const char* scenario :
       {"signal", "signal_stack", "signal_stack_in_frame"}) {
    SCOPED_TRACE(scenario);
    ExpectStacks(Record("frames", {scenario}),
                 {"Leaf", "Handler", "Interrupted", "main"});
  }
}

TEST_P(OwnMethodTest, PassesASignalAtAnyInstructionOfTheVdso) {
  const Profile profile = Record("frames", {"single_step"});
  // Frame pointers skip a caller whose callee has not yet made its frame.
  ExpectStacks(profile, UsesTables() ? Names{"AfterEachInstruction",
                                             "SingleStepped", "main"}
                                     : Names{"AfterEachInstruction", "_start"});
  if (SubjectsAreEmulated()) return;  // qemu-user may have no vDSO.
  EXPECT_THAT(profile.mappings,
              Contains(testing::Pair(
                  testing::_, Field(&Mapping::file, HasSubstr("vdso")))));
}

// How many of the 5000 calls are under the merged frame.
int64_t MergedCalls(const std::string& scenario, const std::string& cap) {
  Command command = Sampled("cfi", {Built("moving_jit"), scenario});
  command.environment["HEAPSIFT_MAX_MEMORY"] = cap;
  const Profile profile = QuietProfile(command);
  ExpectStacks(profile, {"Leaf", "CallsMovingCode", "main"});
  EXPECT_EQ(profile.AtLeaf("Leaf").inuse_objects, 5000);
  const int64_t merged = profile.Under("[generated code]").inuse_objects;
  EXPECT_EQ(profile.Comment("memory cap").empty(), merged == 0);
  return merged;
}

TEST(MovingCodeTest, TakesOnlyAShareOfTheTables) {
  EXPECT_NEAR(MergedCalls("unnamed", "16M"), 4800, 100);
}

TEST(MovingCodeTest, GetsALargerShareIfAPerfMapNamesIt) {
  EXPECT_EQ(MergedCalls("named", "16M"), 0);
  EXPECT_NEAR(MergedCalls("named", "2M"), 4000, 400);
}

}  // namespace
}  // namespace heapsift::test

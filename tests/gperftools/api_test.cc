// HeapProfilerStart and its companions, and MallocExtension::GetHeapSample.

#include "gmock/gmock.h"
#include "tests/gperftools/heap_files.h"

namespace heapsift::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::Not;

constexpr Values kKeepDuring = {100, 5000, 100, 5000};
constexpr Values kChurnDuring = {30, 2100, 0, 0};

// Real gperftools passes these too, which shows that they expect what it does.
class Api : public HostTest {
 protected:
  // Outside a session heapsift still writes its usual profiles.
  std::vector<std::string> HeapFiles() const {
    std::vector<std::string> names = Files();
    std::erase_if(names, testing::Matches(Not(EndsWith(".heap"))));
    return names;
  }
};

TEST_P(Api, ASessionHoldsExactlyWhatFollowsItsStart) {
  Run("session");
  ASSERT_THAT(HeapFiles(), ElementsAre("api.0001.heap"));
  for (const char* name : {"api.0001.heap", "returned"}) {
    SCOPED_TRACE(name);
    const Profile profile = Read(name);
    EXPECT_EQ(profile.AtLeaf("KeepDuring"), kKeepDuring);
    EXPECT_EQ(profile.AtLeaf("ChurnDuring"), kChurnDuring);
    EXPECT_EQ(profile.Under("AllocateBefore"), Values{});
  }
  EXPECT_EQ(ReadWithPerl("returned", "--inuse_space", "KeepDuring"), 5000);
}

TEST_P(Api, ARestartEmptiesTheProfileAndKeepsCounting) {
  Run("states");
  ASSERT_THAT(HeapFiles(), ElementsAre("first.0001.heap", "second.0002.heap"));
  const Profile second = Read("second.0002.heap");
  EXPECT_EQ(second.Under("KeepDuring"), Values{});
  EXPECT_EQ(second.AtLeaf("ChurnDuring"), kChurnDuring);
}

TEST_P(Api, ARunningSessionDumpsAtExit) {
  Run("never_stop");
  ASSERT_THAT(Files(), ElementsAre("api.0001.heap"));
  EXPECT_EQ(Read("api.0001.heap").AtLeaf("KeepDuring"), kKeepDuring);
}

TEST_P(Api, IntervalsApplyToASession) {
  Run("never_stop", {{"HEAP_PROFILE_INUSE_INTERVAL", "2000"}});
  EXPECT_THAT(HeapFiles(),
              ElementsAre("api.0001.heap", "api.0002.heap", "api.0003.heap"));
}

TEST_P(Api, ControlsASessionThatTheVariableStarted) {
  Run("started_by_variable", {{"HEAPPROFILE", "app"}});
  ASSERT_THAT(HeapFiles(), ElementsAre("app.0001.heap"));
  EXPECT_EQ(Read("app.0001.heap").AtLeaf("KeepDuring"), kKeepDuring);
}

TEST_P(Api, ASampleParameterOfZeroStillRecordsEverything) {
  Run("never_stop", {{"TCMALLOC_SAMPLE_PARAMETER", "0"}});
  EXPECT_EQ(Read("api.0001.heap").AtLeaf("KeepDuring"), kKeepDuring);
}

class TwoTcmallocs : public HostTest {};

TEST_P(TwoTcmallocs, DumpOnceAtExit) {
  Run("never_stop");
  EXPECT_THAT(Files(), ElementsAre("api.0001.heap"));
}

class HeapSample : public HostTest {};

TEST_P(HeapSample, EstimatesTheWholeHeap) {
  Run("heap_sample", {{"TCMALLOC_SAMPLE_PARAMETER", "16384"}});
  // About 2400 samples, so this allows six standard deviations.
  EXPECT_NEAR(Read("returned").AtLeaf("KeepMany").inuse_space, 40e6, 5e6);
  EXPECT_NEAR(ReadWithPerl("returned", "--inuse_space", "KeepMany"), 40e6, 5e6);
}

TEST_P(HeapSample, NeedsNoVariable) {
  Run("heap_sample");
  // About 76 samples.
  EXPECT_NEAR(Read("returned").AtLeaf("KeepMany").inuse_space, 40e6, 30e6);
}

class GperftoolsSampler : public HostTest {};

TEST_P(GperftoolsSampler, RunsOnlyWithoutHeapsift) {
  const Outcome run =
      Run("ask_gperftools_sampler", {{"TCMALLOC_SAMPLE_PARAMETER", "16384"}});
  EXPECT_EQ(run.out, GetParam().preloads.empty() ? "1" : "0");
}

Host Gperftools() { return {"Gperftools", "api_user"}; }
Host Shim() { return {"Shim", "api_user", {kShim}}; }
Host Preloaded() { return {"Preloaded", "api_user", {kReplacement}}; }
Host Relinked() { return {"Relinked", "api_user_relinked"}; }

INSTANTIATE_TEST_SUITE_P(, Api,
                         testing::Values(Gperftools(), Preloaded(), Relinked()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, TwoTcmallocs,
                         testing::Values(Host{
                             "MinimalFirst",
                             "api_user",
                             {kReplacement, "libtcmalloc_minimal.so.4"}}),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, HeapSample, testing::Values(Preloaded(), Relinked()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, GperftoolsSampler,
                         testing::Values(Gperftools(), Shim(), Preloaded()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace heapsift::test

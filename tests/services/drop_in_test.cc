// Habits of services that were written for gperftools or mimalloc.

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string Built(const std::string& name) {
  return Runfile("tests/services/" + name);
}

TEST(DropInTest, ASignalHandlerCanStartAndStopTheHeapProfiler) {
  const ProfiledRun run(
      {.argv = {Built("toggler")},
       .environment = RecordEverything(Preload(ReplacementPath()))});
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
}

TEST(DropInTest, AProgramThatCallsMimallocSurvivesTheReplacement) {
  const ProfiledRun run({.argv = {Built("mimalloc_caller")},
                         .environment = Preload(ReplacementPath())});
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(Lines(run.outcome().err),
              ElementsAre(AllOf(StartsWith("heapsift: "),
                                HasSubstr("stays on mimalloc"))));
}

TEST(DropInTest, ATextProfileKeepsApartPluginsThatSharedAnAddress) {
  const ProfiledRun run(
      {.argv = {Built("plugin_swapper"), Built("older_plugin.so"),
                Built("newer_plugin.so")},
       .environment = RecordEverything({{"HEAPPROFILE", "heap"}})});
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  const Profile profile = ReadProfile(run.directory() + "/heap.0001.heap",
                                      {"-symbolize=fastlocal"});
  EXPECT_EQ(profile.AtLeaf("OlderSite").inuse_space, 1111);
  EXPECT_EQ(profile.AtLeaf("NewerSite").inuse_space, 2222);
}

}  // namespace
}  // namespace heapsift::test

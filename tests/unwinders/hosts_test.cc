// Hosts that hold locks, take over descriptors or restrict themselves.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "tests/harness/ledgers.h"
#include "tests/unwinders/unwinder_test.h"

namespace heapsift::test {
namespace {

TEST_P(OwnMethodTest, WalksWhileLibgccHoldsItsLock) {
  const Profile profile = Record("busy_host", {"registered_frames"});
  if (UsesTables()) {
    // Since GCC 13, libgcc allocates for a table as it is registered.
    constexpr char kRegister[] = "__register_frame_info_bases";
    const bool is_eager = profile.Under(kRegister).alloc_objects > 0;
    ExpectStacks(profile, {is_eager ? kRegister : "_Unwind_Find_FDE",
                           "CatchAfterRegistration", "main"});
  }
  // The exception, the registration, and what libgcc needs to sort the table.
  EXPECT_GE(profile.Total().alloc_objects, 3);
}

TEST_P(OwnMethodTest, WalksWhileLibrariesAreLoaded) {
  const Profile profile = Record("busy_host", {"load_libraries"});
  ExpectStacks(profile, {"LoadAndUnload", "main"});
  ExpectStacks(profile, {"KeepAllocating", "ThreadEntry"});
}

TEST_P(OwnMethodTest, WalksInChildrenForkedDuringAWalk) {
  ExpectStacks(Record("busy_host", {"fork_children"}),
               {"KeepAllocating", "ThreadEntry"});
}

TEST_P(OwnMethodTest, LeavesReusedDescriptorsAlone) {
  EXPECT_EQ(Record("busy_host", {"reuse_descriptors"})
                .AtLeaf("BaitInFrameRegister")
                .alloc_objects,
            40);
}

TEST_P(OwnMethodTest, WalksWhileGlibcHoldsTheThreadsLock) {
  ExpectStacks(Record("busy_host", {"stack_bounds"}),
               {"pthread_getattr_np", "AskForStackBounds", "ThreadEntry"});
}

void ExpectUnhinderedStacks(const Profile& profile) {
  ExpectStacks(profile, {"Work", "main"});
  ExpectStacks(profile, {"FiberWork"});
  ExpectStacks(profile, {"BaitAsFrameAddress", kUnwindFailed});
}

// A host with a filter leaves its ledger, in place of an exit profile.
Profile ProfileFromLedger(const Command& command) {
  const ProfiledRun run(command);
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  return OutsideDump(run.outcome().pid).Read();
}

TEST_P(OwnMethodTest, WorksUnderFilters) {
  for (const char* scenario : {"kill_on_other_probes", "kill_on_first_probe"}) {
    SCOPED_TRACE(scenario);
    ExpectUnhinderedStacks(
        ProfileFromLedger(Subject("restricted_host", {scenario})));
  }
}

TEST_P(OwnMethodTest, WorksUnderLimits) {
  for (const char* scenario :
       {"no_descriptors", "no_file_size", "no_address_space"}) {
    SCOPED_TRACE(scenario);
    ExpectUnhinderedStacks(Record("restricted_host", {scenario}));
  }
}

TEST_P(OwnMethodTest, WorksWithAnyStackLimit) {
  for (const rlim_t bytes : {rlim_t{128 << 10}, RLIM_INFINITY}) {
    Command command = Subject("restricted_host", {"unrestricted"});
    command.before_exec = [bytes] {
      rlimit limit = {};
      getrlimit(RLIMIT_STACK, &limit);
      limit.rlim_cur = std::min(bytes, limit.rlim_max);
      if (setrlimit(RLIMIT_STACK, &limit) != 0) _exit(126);
    };
    ExpectUnhinderedStacks(QuietProfile(command));
  }
}

TEST_P(OwnMethodTest, MarksStacksThatAFilterKeepsItFromProbing) {
  const Profile profile =
      ProfileFromLedger(Subject("restricted_host", {"kill_on_both_probes"}));
  ExpectStacks(profile, {"Work", "main"});
  // At least the 21 allocations on fibers.
  EXPECT_GE(profile.Under(kUnwindFailed).alloc_objects, 21);
}

}  // namespace
}  // namespace heapsift::test

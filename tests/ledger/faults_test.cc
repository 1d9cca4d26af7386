// Limits, full disks and other users cost the service nothing but profiles.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "tests/ledger/actor_test.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr char kCannotMount[] = "needs the right to mount a file system";

class FaultsTest : public ActorTest {
 protected:
  // The service succeeds, reports `error` once, and still profiles itself.
  void ExpectToDoWithoutALedger(const Outcome& outcome, int error) const {
    ASSERT_TRUE(outcome.ok()) << outcome;
    EXPECT_THAT(Lines(outcome.err),
                ElementsAre(AllOf(HasSubstr("heapsift: cannot create a ledger"),
                                  HasSubstr(std::strerror(error)))));
    EXPECT_EQ(
        ReadExitProfile(output(), outcome.pid).AtLeaf("LargeSite").inuse_space,
        16 * kMiB);
  }

  Command WithFileSizeLimit(const std::string& steps, rlim_t bytes) const {
    Command command = Actor(steps, RecordEverything());
    command.before_exec = [bytes] {
      const rlimit limit = {bytes, bytes};
      setrlimit(RLIMIT_FSIZE, &limit);
    };
    return command;
  }
};

// For an actor that has leaked from 5,000 stacks, and now waits.
void ExpectAFullLedgerWithTheRightTotal(const Process& actor) {
  const Profile profile = OutsideDump(actor.pid()).Read();
  EXPECT_NE(profile.Comment("ledger full"), "");
  EXPECT_GT(profile.Under("BranchSite").inuse_space, 0);
  EXPECT_EQ(profile.Under("BranchSite").inuse_space +
                profile.Under("[overflow]").inuse_space,
            5000 * 1024);
}

int64_t LockedBytes(const Process& actor) {
  const std::string status =
      ReadFile("/proc/" + std::to_string(actor.pid()) + "/status");
  return std::stoll(status.substr(status.find("VmLck:") + 6)) * 1024;
}

TEST_F(FaultsTest, MlockallCommitsLittleMore) {
  const std::string steps = "mlockall first=64K idle";
  const Process plain({.argv = Actor(steps).argv});
  const Process profiled(Actor(steps, RecordEverything()));
  AwaitWaiting(plain);
  AwaitWaiting(profiled);
  if (plain.out().starts_with("cannot lock")) {
    GTEST_SKIP() << "may not lock memory";
  }
  ASSERT_EQ(profiled.out(), "waiting\n");
  EXPECT_LT(LockedBytes(profiled) - LockedBytes(plain), 2 * kMiB);
  struct stat ledger = {};
  ASSERT_EQ(stat(LedgerOf(ledgers(), profiled.pid()).c_str(), &ledger), 0);
  EXPECT_LT(ledger.st_blocks * 512, kMiB);
  EXPECT_EQ(OutsideDump(profiled.pid()).Read().AtLeaf("FirstSite").inuse_space,
            64 << 10);
  Finish(profiled);
}

TEST_F(FaultsTest, SurvivesAnyShortageOfAddressSpace) {
  for (const std::string headroom :
       {"0", "16K", "64K", "256K", "1M", "2M", "64M"}) {
    // The first sample comes either before the limit or after it.
    for (const std::string start : {"1", "1024G"}) {
      SCOPED_TRACE(testing::Message() << headroom << " " << start);
      const ScratchDirectory profiles;
      const Process actor(
          Actor("headroom=" + headroom +
                    " interval=1 stacks=2000 dump hold=4M release idle",
                {{"HEAPSIFT_SAMPLE_BYTES", start},
                 {"HEAPSIFT_OUTPUT", profiles.path()}}));
      AwaitWaiting(actor);
      for (const std::string& ledger : FindLedgers(ledgers(), actor.pid())) {
        Snapshot snapshot;
        ReadSoundLedger(ledger, snapshot);
      }
      Finish(actor);
      const std::vector<std::string> paths = ListDirectory(profiles.path());
      for (const std::string& path : paths) {
        OutputOf({.argv = {"gzip", "--test", path}});
      }
      if (headroom == "64M") {
        EXPECT_THAT(paths, SizeIs(3));
      }
      for (const std::string& ledger : FindLedgers(ledgers(), actor.pid())) {
        Snapshot snapshot;
        ReadSoundLedger(ledger, snapshot);
        EXPECT_EQ(snapshot.header.ending, Ending::kExit);
      }
    }
  }
}

TEST_F(FaultsTest, AFileSizeLimitCapsTheLedger) {
  const Process actor(WithFileSizeLimit("stacks=5000 idle", 64 << 10));
  AwaitWaiting(actor);
  ExpectAFullLedgerWithTheRightTotal(actor);
  Finish(actor);
}

TEST_F(FaultsTest, ATinyFileSizeLimitCausesNoSignalAndNoPartialFile) {
  const Outcome outcome =
      RunCommand(WithFileSizeLimit("stacks=5000 dump", 4096));
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_THAT(Lines(outcome.out), ElementsAre(std::strerror(EFBIG)));
  EXPECT_THAT(Lines(outcome.err),
              ElementsAre(HasSubstr("cannot create a ledger"),
                          HasSubstr("cannot write profiles")));
  EXPECT_THAT(ListDirectory(output()), IsEmpty());
  EXPECT_THAT(ListDirectory(ledgers()), IsEmpty());
}

TEST_F(FaultsTest, AMissingLedgerDirectoryIsCreated) {
  const std::string directory = ledgers() + "/new/place";
  const Outcome outcome =
      RunCommand(Actor("large=16M kill", {{"HEAPSIFT_LEDGER_DIR", directory}}));
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(FindLedgers(directory, outcome.pid), SizeIs(1));
}

TEST_F(FaultsTest, AnImpossibleLedgerDirectoryIsReportedOnce) {
  WriteFile(ledgers() + "/file", "");
  ExpectToDoWithoutALedger(
      RunCommand(Actor("large=16M children=3",
                       {{"HEAPSIFT_LEDGER_DIR", ledgers() + "/file/below"}})),
      ENOTDIR);
}

TEST_F(FaultsTest, AMissingDevShmIsReportedAndNotCreated) {
  Outcome outcome;
  {
    const SmallDisk disk("/dev", "64k");
    if (!disk.mounted()) GTEST_SKIP() << kCannotMount;
    outcome =
        RunCommand(Actor("large=16M", {{"HEAPSIFT_LEDGER_DIR", "/dev/shm"}}));
    EXPECT_THAT(ListDirectory("/dev"), IsEmpty());
  }
  ExpectToDoWithoutALedger(outcome, ENOENT);
}

TEST_F(FaultsTest, AFullLedgerDirectoryIsReported) {
  const SmallDisk disk(ledgers(), "64k");
  if (!disk.mounted()) GTEST_SKIP() << kCannotMount;
  disk.Fill();
  ExpectToDoWithoutALedger(RunCommand(Actor("large=16M children=3")), ENOSPC);
  EXPECT_THAT(ListDirectory(ledgers()), ElementsAre(disk.filler()));
}

TEST_F(FaultsTest, ALedgerThatFillsItsDiskKeepsTheRightTotal) {
  const SmallDisk disk(ledgers(), "128k");
  if (!disk.mounted()) GTEST_SKIP() << kCannotMount;
  const Process actor(Actor("stacks=5000 idle", RecordEverything()));
  AwaitWaiting(actor);
  ExpectAFullLedgerWithTheRightTotal(actor);
  Finish(actor);
  EXPECT_EQ(
      ReadExitProfile(output(), actor.pid()).Under("BranchSite").inuse_space,
      5000 * 1024);
}

TEST_F(FaultsTest, AFullOutputDiskGetsNoPartialFileAndRecovers) {
  const SmallDisk disk(output(), "512k");
  if (!disk.mounted()) GTEST_SKIP() << kCannotMount;
  disk.Fill();
  // There is room for the start of a profile.
  std::filesystem::resize_file(disk.filler(), (512 - 4) << 10);
  const Process actor(Actor("stacks=5000 dump=2 idle", RecordEverything()));
  AwaitWaiting(actor);
  EXPECT_THAT(
      Lines(actor.out()),
      ElementsAre(std::strerror(ENOSPC), std::strerror(ENOSPC), "waiting"));
  EXPECT_THAT(ListDirectory(output()), ElementsAre(disk.filler()));
  std::filesystem::remove(disk.filler());
  EXPECT_THAT(Lines(Finish(actor).err),
              ElementsAre(HasSubstr(std::strerror(ENOSPC))));
  EXPECT_EQ(
      ReadExitProfile(output(), actor.pid()).Under("BranchSite").inuse_space,
      5000 * 1024);
}

TEST_F(FaultsTest, AnOutputDirectoryThatVanishesIsMadeAgain) {
  const std::string directory = output() + "/profiles";
  const Process actor(
      Actor("large=16M idle", {{"HEAPSIFT_OUTPUT", directory}}));
  AwaitWaiting(actor);
  ASSERT_TRUE(std::filesystem::remove(directory));
  EXPECT_EQ(Finish(actor).err, "");
  EXPECT_THAT(FindProfiles(directory), SizeIs(1));
}

TEST_F(FaultsTest, AnotherUserCannotReadALedger) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to change user";
  ShareWithAllUsers(ledgers());
  Command command = Actor("large=16M idle");
  command.before_exec = [] { umask(0); };
  const Process actor(command);
  AwaitWaiting(actor);
  const auto read_as_nobody = [](const std::string& path) {
    return RunCommand({.argv = {"setpriv", "--reuid=65534", "--regid=65534",
                                "--clear-groups", "head", "-c1", path}});
  };
  WriteFile(ledgers() + "/public", "x");
  ASSERT_EQ(chmod((ledgers() + "/public").c_str(), 0644), 0);
  ASSERT_EQ(read_as_nobody(ledgers() + "/public").out, "x");
  const Outcome outcome = read_as_nobody(LedgerOf(ledgers(), actor.pid()));
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(std::strerror(EACCES)));
}

TEST_F(FaultsTest, LinksAndPipesWithALedgersNameAreLeftAlone) {
  const std::string target = output() + "/target";
  WriteFile(target, "precious");
  std::filesystem::create_symlink(target, ledgers() + "/heapsift.1.0.ledger");
  ASSERT_EQ(mkfifo((ledgers() + "/heapsift.2.0.ledger").c_str(), 0600), 0);
  Run("large=16M");
  EXPECT_EQ(ReadFile(target), "precious");
  // With its own.
  EXPECT_THAT(FindLedgers(ledgers()), SizeIs(3));
}

}  // namespace
}  // namespace heapsift::test

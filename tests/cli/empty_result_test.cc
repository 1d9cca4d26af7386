// `heapsift run` says why it has no profile to show.

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>

#include "cli/launch/executable.h"
#include "cli/system/programs.h"
#include "tests/cli/heapsift_run.h"

namespace heapsift::test {
namespace {

using cli::InspectCommand;
using cli::Obstacle;

TEST_F(HeapsiftRun, ExplainsThatNothingWasSampled) {
  ASSERT_THAT(Profile({"--", subject_, "leak"}).err, HasSubstr("LeakBlock"));
  const Outcome run = Profile({"--", "true"});
  EXPECT_THAT(run.err, HasSubstr("nothing was sampled"));
  EXPECT_THAT(run.err, HasSubstr("--sample-bytes 1"));
  EXPECT_THAT(run.err, Not(HasSubstr("LeakBlock")));
  EXPECT_THAT(Profile({"--sample-bytes", "0", "--", subject_, "leak"}).err,
              HasSubstr("interval of 0"));
  EXPECT_THAT(
      Profile({"--", subject_, "leak"}, {{"TCMALLOC_SAMPLE_PARAMETER", "0"}})
          .err,
      HasSubstr("interval of 0"));
}

TEST_F(HeapsiftRun, ExplainsAnAbruptEnd) {
  const Outcome killed = Profile({"--", "sh", "-c", "kill -KILL $$"});
  EXPECT_EQ(killed.exit_code, 128 + SIGKILL);
  EXPECT_THAT(killed.err, HasSubstr("killed by signal 9"));
  const Outcome quit = Profile({"--ledger-dir", "off", "--", subject_, "quit"});
  EXPECT_EQ(quit.exit_code, 3);
  EXPECT_THAT(quit.err, HasSubstr("_exit"));
}

TEST_F(HeapsiftRun, ExplainsAnUnwritableDirectoryAndStillRuns) {
  const Outcome run = Profile({"-o", "/dev/null/out", "--", "echo", "ran"});
  EXPECT_TRUE(run.ok()) << run;
  EXPECT_EQ(run.out, "ran\n");
  EXPECT_THAT(run.err, HasSubstr("/dev/null/out: Not a directory"));
  EXPECT_THAT(run.err, Not(HasSubstr("nothing was sampled")));
}

TEST_F(HeapsiftRun, ExplainsAStaticProgramBehindPathAndScript) {
  const std::string program = Copy(Runfile("tests/cli/static_pie"), "prog");
  WriteFile(scratch_.Path("direct"), "#! " + program + " leak\n");
  WriteFile(scratch_.Path("via_env"), "#!/usr/bin/env -S prog leak\n");
  for (const char* name : {"prog", "direct", "via_env"}) {
    ASSERT_EQ(chmod(scratch_.Path(name).c_str(), 0755), 0);
    EXPECT_THAT(
        Profile({"--", name, "leak"}, {{"PATH", "/none:" + scratch_.path()}})
            .err,
        HasSubstr(program + " is statically linked"));
  }
}

TEST_F(HeapsiftRun, ExplainsAMallocInTheExecutable) {
  EXPECT_THAT(Profile({"--", Runfile("tests/cli/own_malloc")}).err,
              HasSubstr("defines its own malloc"));
  EXPECT_EQ(InspectCommand(Runfile("tests/cli/non_pie")).obstacle,
            Obstacle::kNone);
}

TEST_F(HeapsiftRun, InspectionSurvivesAScriptThatIsItsOwnInterpreter) {
  const std::string path = scratch_.Path("loop");
  WriteFile(path, "#!" + path);
  ASSERT_EQ(chmod(path.c_str(), 0755), 0);
  EXPECT_EQ(Profile({"--", path}).exit_code, 126);
}

class PrivilegedRun : public HeapsiftRun {
 protected:
  void SetUp() override {
    struct statvfs mount;
    ASSERT_EQ(statvfs(program_.c_str(), &mount), 0);
    if ((mount.f_flag & ST_NOSUID) != 0 ||
        chown(program_.c_str(), kNobody, kNobody) != 0) {
      GTEST_SKIP() << "needs root, and a mount that honours setuid";
    }
  }

  Outcome ProfileWithMode(mode_t mode) {
    EXPECT_EQ(chmod(program_.c_str(), mode), 0);
    return Profile({"--", program_, "leak"});
  }

  std::string program_ = Copy(subject_, "privileged");
};

TEST_F(PrivilegedRun, ExplainsSetuidAndSetgidOnlyWhereTheyTakeEffect) {
  EXPECT_THAT(ProfileWithMode(04755).err,
              HasSubstr("no profile was written: " + program_ + " is setuid"));
  EXPECT_THAT(ProfileWithMode(02755).err,
              HasSubstr("no profile was written: " + program_ + " is setgid"));
  EXPECT_THAT(RunCommand({.argv = {heapsift_, "check", program_}}).out,
              HasSubstr("FAIL  " + program_ + " is setgid"));
  ASSERT_EQ(chown(program_.c_str(), getuid(), getgid()), 0);
  const Outcome own = ProfileWithMode(06755);
  EXPECT_THAT(own.err, HasSubstr("LeakBlock"));
  EXPECT_THAT(own.err, Not(HasSubstr("LD_PRELOAD")));
}

TEST_F(PrivilegedRun, FileCapabilitiesAreAnObstacleExceptForRoot) {
  const vfs_cap_data capabilities = {VFS_CAP_REVISION_2,
                                     {{1 << CAP_NET_BIND_SERVICE, 0}, {0, 0}}};
  if (setxattr(program_.c_str(), "security.capability", &capabilities,
               sizeof capabilities, 0) != 0) {
    GTEST_SKIP() << "cannot set file capabilities";
  }
  EXPECT_EQ(InspectCommand(program_).obstacle, Obstacle::kNone);
  ASSERT_EQ(chmod(scratch_.path().c_str(), 0755), 0);
  const auto inspect_as_nobody = [this] {
    if (chdir(scratch_.path().c_str()) != 0 || setuid(kNobody) != 0) _exit(99);
    _exit(static_cast<int>(InspectCommand("./privileged").obstacle));
  };
  EXPECT_EXIT(
      inspect_as_nobody(),
      testing::ExitedWithCode(static_cast<int>(Obstacle::kCapabilities)), "");
}

}  // namespace
}  // namespace heapsift::test

// Where `heapsift dump` takes names, files and lines from.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "tests/cli/ledger_commands.h"

namespace heapsift::test {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;

class Names : public LedgerCommands {
 protected:
  void Shell(const std::string& script) const {
    OutputOf({.argv = {"sh", "-ec", script}, .directory = scratch_.path()});
  }

  void ExpectLines(const test::Profile& profile) const {
    int inlined_line = 0;
    int caller_line = 0;
    std::istringstream(process().out()) >> inlined_line >> caller_line;
    const std::vector<Frame> frames =
        profile.SamplesUnder("OldLeak").at(0).frames;
    EXPECT_THAT(frames.at(0).function, HasSubstr("Leak"));
    EXPECT_THAT(frames.at(0).file, EndsWith("tests/harness/subject.h"));
    EXPECT_EQ(frames.at(1).function, "InlinedHelper");
    EXPECT_EQ(frames.at(1).line, inlined_line);
    EXPECT_EQ(frames.at(2).function, "OldLeak");
    EXPECT_THAT(frames.at(2).file, EndsWith("tests/cli/service.cc"));
    EXPECT_EQ(frames.at(2).line, caller_line);
  }

  // Leaves the code and the symbols as they are.
  static void ChangeBuildId(const std::string& path) {
    std::string bytes = ReadFile(path);
    const std::string note_end("\3\0\0\0GNU\0", 8);
    bytes.at(bytes.find(note_end) + note_end.size()) ^= 1;
    WriteFile(path + ".new", bytes);
    std::filesystem::rename(path + ".new", path);
  }

  std::string program_ = Copy(service_, "program");
};

TEST_F(Names, GivesLinesAndInlinedFramesUnlessToldNotTo) {
  const std::string pid = Start({program_, "leak"});
  ExpectLines(Dump(pid));
  const Frame leaf =
      Dump(pid, {"--no-dwarf"}).SamplesUnder("OldLeak").at(0).frames.at(0);
  EXPECT_EQ(leaf.function, "OldLeak");
  EXPECT_EQ(leaf.line, 0);
}

TEST_F(Names, FollowsADebugLinkOnlyToTheSameBuild) {
  Shell(
      "chmod u+w program; objcopy --only-keep-debug --compress-debug-sections "
      "program program.debug;"
      "objcopy --strip-all --add-gnu-debuglink=program.debug program");
  const std::string pid = Start({program_, "leak"});
  ExpectLines(Dump(pid));
  ChangeBuildId(scratch_.Path("program.debug"));
  EXPECT_THAT(Dump(pid).SamplesUnder("OldLeak"), IsEmpty());
  Shell("rm program.debug; mkfifo program.debug");
  EXPECT_GE(Dump(pid).Total().inuse_space, kOldLeakBytes);
}

TEST_F(Names, NeverComeFromAReplacedBinary) {
  const std::string pid = Start({program_, "leak"});
  ChangeBuildId(program_);
  ExpectLines(Dump(pid));
  Kill();
  const test::Profile dead = Dump(pid);
  EXPECT_THAT(dead.SamplesUnder("OldLeak"), IsEmpty());
  EXPECT_GE(dead.Total().inuse_space, kOldLeakBytes);
  EXPECT_THAT(Try({"dump", pid}).err, HasSubstr("no names for " + program_));
}

TEST_F(Names, ComeFromAPerfMapThatIsTheProcesssOwn) {
  const std::string pid = Start({program_, "jit"});
  const std::string map = "/tmp/perf-" + pid + ".map";
  const auto named_bytes = [&] {
    return Dump(pid).AtLeaf("hot?[2J").inuse_space;
  };
  EXPECT_EQ(named_bytes(), kOldLeakBytes);
  Kill();
  EXPECT_EQ(named_bytes(), kOldLeakBytes);
  if (geteuid() == 0 && chown(map.c_str(), 65534, 65534) == 0) {
    EXPECT_EQ(named_bytes(), 0);
    EXPECT_EQ(chown(map.c_str(), 0, 0), 0);
  }
  Shell("touch -d yesterday " + map);
  EXPECT_EQ(named_bytes(), 0);
  std::filesystem::remove(map);
}

class Namespaces : public Names {
 protected:
  void SetUp() override {
    if (!RunCommand(InContainer("true")).ok()) {
      GTEST_SKIP() << "needs user namespaces";
    }
  }

  // `script` runs as pid 1, and starts a service with "$@".
  Command InContainer(const std::string& script) const {
    return {.argv = {"unshare", "-Urmpf", "--mount-proc", "sh", "-ec", script,
                     "sh", "env", "LD_PRELOAD=" + ShimPath(),
                     "HEAPSIFT_LEDGER_DIR=" + ledgers_.path()},
            .directory = scratch_.path()};
  }

  // As we see them.
  Words ServicePids() const {
    Words pids;
    for (const std::string& row : PsRows(ledgers_.path())) {
      pids.push_back(std::to_string(std::stoi(row)));
    }
    return pids;
  }
};

TEST_F(Namespaces, ReachesALedgerABinaryAndADebugFileThatOnlyTheProcessSees) {
  StartUnprofiled(InContainer("mount -t tmpfs none " + ledgers_.path() + R"sh(
      mkdir private; mount -t tmpfs none private; objcopy --strip-all program private/program
      if mount -t tmpfs none /usr/lib/debug; then
        id=$(readelf -n program | sed -n 's|.*Build ID: \(..\)|\1/|p')
        install -D program /usr/lib/debug/.build-id/$id.debug
      else
        cp program private/program
      fi
      exec "$@" private/program leak)sh"));
  ASSERT_THAT(FindLedgers(ledgers_.path()), IsEmpty());
  const std::string pid = ServicePids().at(0);
  ExpectLines(Dump(pid));
  EXPECT_TRUE(Try({"set", pid, "--sample-bytes", "1M"}).ok());
}

TEST_F(Namespaces, FindsThePerfMapUnderTheInnerPid) {
  // The library may be under /tmp, so the service gets its copy first.
  StartUnprofiled(InContainer("exec 3<program 4<" + ShimPath() + R"sh(
      mount -t tmpfs none /tmp; cat <&3 >/tmp/jit; cat <&4 >/tmp/libheapsift.so; chmod +x /tmp/jit
      exec "$@" LD_PRELOAD=/tmp/libheapsift.so /tmp/jit jit)sh"));
  EXPECT_EQ(Dump(ServicePids().at(0)).AtLeaf("hot?[2J").inuse_space,
            kOldLeakBytes);
}

TEST_F(Namespaces, TwoShareADirectory) {
  Words pids;
  for (const std::string name : {"older", "newer"}) {
    Copy(program_, name);
    StartUnprofiled(InContainer("exec \"$@\" ./" + name + " leak"));
    // By its directory, since another run of this test has the same names.
    for (const std::string& pid : ServicePids()) {
      if (pids.empty() || pid != pids.front()) pids.push_back(pid);
    }
    EXPECT_EQ(Dump(pids.back()).Comment("process"), name + ", pid 1");
  }
  const auto kill_and_wait = [&](size_t index) {
    kill(std::stoi(pids[index]), SIGKILL);
    processes_[index]->Wait();
  };
  kill_and_wait(1);
  EXPECT_THAT(PsRows(ledgers_.path()),
              ElementsAre(HasSubstr(pids[0] + "  live   older"),
                          HasSubstr(" 1  dead   newer")));
  EXPECT_EQ(Dump("1").Comment("process"), "older, pid 1");
  kill_and_wait(0);
  if (!std::ifstream("/proc/1/maps")) {
    // Our own pid 1 may be profiled, for all that we can tell.
    return ExpectFailure({"dump", "1"}, "give its path");
  }
  EXPECT_EQ(Dump("1").Comment("process"), "newer, pid 1");
  EXPECT_THAT(Try({"dump", "1"}).err, HasSubstr("2 ledgers have pid 1"));
}

}  // namespace
}  // namespace heapsift::test

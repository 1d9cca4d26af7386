// `heapsift ps`, `dump` and `set` name the cause of each failure.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

#include "profiler/format/version2.h"
#include "tests/cli/ledger_commands.h"

namespace heapsift::test {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;

// Above the kernel's highest.
constexpr char kNoSuchPid[] = "5000000";

std::string Patched(std::string bytes, size_t offset, uint32_t value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
  return bytes;
}

class BadInput : public LedgerCommands {
 protected:
  std::string DeadLedgerBytes() {
    Start({service_, "leak"}, {{"HEAPSIFT_MAX_MEMORY", "4M"}});
    Kill();
    return ReadFile(ledger());
  }
};

TEST_F(BadInput, RefusesAnOutputPathThatStartsWithATilde) {
  constexpr char kMessage[] = "the shell did not expand the ~";
  ExpectFailure({"dump", "1", "-o", "~/heap.pb.gz"}, kMessage, 2);
  ExpectFailure({"run", "--output=~/out", "true"}, kMessage, 2);
  ExpectFailure({"check", "--ledger-dir", "~"}, kMessage, 2);
  ExpectFailure({"run", "--keep", "~", "true"}, "expected a number", 2);
  EXPECT_THAT(Profile({"true"}, {{"HEAPSIFT_OUTPUT", "~/out"}}).err,
              HasSubstr("ignoring HEAPSIFT_OUTPUT=~/out"));
  EXPECT_THAT(ListDirectory(scratch_.path()), IsEmpty());
}

TEST_F(BadInput, RunAndCheckExplainAConfinedEnvironment) {
  for (const char* name : {"run", "check"}) {
    Command command = Heapsift({name, "--", subject_, "leak"});
    command.environment["HEAPSIFT_CONFINED"] = "1";
    const Outcome outcome = RunCommand(command);
    EXPECT_THAT(outcome.out + outcome.err,
                HasSubstr("HEAPSIFT_CONFINED=1 is set"));
    EXPECT_THAT(outcome.err, Not(HasSubstr("unknown variable")));
  }
}

TEST_F(BadInput, WrongCommandLines) {
  ExpectFailure({"dump"}, "TARGET is required", 2);
  ExpectFailure({"dump", "1", "--older-than", "ages"},
                "'ages' for --older-than", 2);
  ExpectFailure({"dump", "1", "--older-than", "1s", "--peak"}, "excludes", 2);
  ExpectFailure({"set", "1"}, "--sample-bytes is required", 2);
  for (const std::string size : {"lots", "2T", " "}) {
    ExpectFailure({"set", "1", "--sample-bytes", size},
                  "for --sample-bytes: expected a size", 2);
  }
  ExpectFailure({"ps", "--ledger-dir", "missing"}, "missing: No such file");
}

TEST_F(BadInput, ProcessesWithNoLedger) {
  for (const char* pid :
       {kNoSuchPid, "0", "4294967297", "99999999999999999999999"}) {
    ExpectFailure({"dump", pid}, "no such process");
  }
  ExpectFailure({"dump", "missing"}, "or ledger is called missing");
  ExpectFailure({"dump", "./missing"}, "missing: No such file");
  const std::string plain = StartUnprofiled({.argv = {service_, "leak"}});
  ExpectFailure({"dump", plain}, "is not profiled");
  ExpectFailure({"set", plain, "--sample-bytes", "1"}, "is not profiled");
  ExpectFailure(
      {"dump", Start({service_, "wait"}, {{"HEAPSIFT_SAMPLE_BYTES", "1T"}})},
      "no sample yet");
  EXPECT_THAT(ListDirectory(scratch_.path()), IsEmpty());
}

TEST_F(BadInput, AnotherUsersProcess) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const std::string pid = Start({service_, "leak"});
  heapsift_ = Copy(heapsift_, "heapsift");
  ASSERT_EQ(chmod(scratch_.path().c_str(), 0755) |
                chmod(ledgers_.path().c_str(), 0755),
            0);
  const auto as_nobody = [&](const Words& arguments) {
    Command command = Heapsift(arguments);
    command.argv[0] = "./heapsift";
    command.argv.insert(
        command.argv.begin(),
        {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
    command.directory = ledgers_.path();
    command.environment["HEAPSIFT_LEDGER_DIR"] = ".";
    return RunCommand(command);
  };
  fs::rename(heapsift_, ledgers_.Path("heapsift"));
  EXPECT_THAT(as_nobody({"dump", pid}).err, HasSubstr("no permission"));
  // Other tests' servers that have become this user count too.
  EXPECT_THAT(as_nobody({"ps"}).err,
              testing::ContainsRegex("no permission to read [1-9][0-9]* more"));
  Kill();
  const Outcome dead = as_nobody({"dump", pid});
  EXPECT_EQ(dead.exit_code, 1);
  EXPECT_THAT(dead.err, HasSubstr("Permission denied"));
}

TEST_F(BadInput, DamagedLedgers) {
  const std::string good = DeadLedgerBytes();
  const std::string pid = std::to_string(process().pid());
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "truncated"},
      {good.substr(0, 20), "is truncated"},
      {good.substr(0, sizeof(v2::Header) + 8), "is truncated"},
      {Patched(good, offsetof(Preamble, end) + 4, 3), "is truncated"},
      {Patched(good, offsetof(Preamble, size), 3), "is corrupt"},
      {Patched(good, sizeof(v2::Header), 99), "is corrupt"},
      {"some other kind of file", "is not a ledger"},
      {Patched(good, offsetof(Preamble, version), 99),
       "newer format (version 99)"},
  };
  for (const auto& [bytes, message] : cases) {
    WriteFile(ledger(), bytes);
    ExpectFailure({"dump", pid}, message);
    ExpectFailure({"dump", ledger()}, message);
  }
  ExpectFailure({"ps"}, "newer format");
  EXPECT_THAT(ListDirectory(scratch_.path()), IsEmpty());
}

TEST_F(BadInput, AnExitedLedgerIsHiddenAndNamesArePlain) {
  const std::string good = DeadLedgerBytes();
  WriteFile(ledger(),
            Patched(good, offsetof(v2::Header, process.program), 0xff1b2f2e));
  EXPECT_THAT(PsRows(ledger()), testing::ElementsAre(HasSubstr(" ./??ice ")));
  EXPECT_THAT(Try({"dump", ledger()}).out, testing::StartsWith("??ice."));
  WriteFile(ledger(), Patched(good, offsetof(Preamble, ending), 1));
  EXPECT_THAT(PsRows(ledger()), IsEmpty());
  ExpectFailure({"dump", std::to_string(process().pid())}, "no such process");
}

TEST_F(BadInput, LinksAndFifosInTheDirectory) {
  WriteFile(scratch_.Path("elsewhere"), DeadLedgerBytes());
  const std::string path = ledger();
  const std::string pid = std::to_string(process().pid());
  fs::remove(path);
  fs::create_symlink(scratch_.Path("elsewhere"), path);
  ExpectFailure({"dump", pid}, "symbolic link");
  EXPECT_THAT(PsRows(path), IsEmpty());
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  ExpectFailure({"dump", pid}, "not a regular file");
  ExpectFailure({"ps"}, "not a regular file");
}

TEST_F(BadInput, AFileInThePlaceOfALiveLedgerIsNotTaken) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const std::string impostor = DeadLedgerBytes();
  const std::string pid = Start({service_, "leak"});
  LeakMore();
  const std::string path = ledger();
  fs::remove(path);
  WriteFile(path, impostor);
  // Without these capabilities, only the path leads to the file.
  Command by_path = Heapsift({"dump", pid});
  by_path.argv = {"setpriv", "--bounding-set=-sys_admin,-checkpoint_restore",
                  heapsift_, "dump", pid};
  EXPECT_THAT(RunCommand(by_path).err, HasSubstr("removed or replaced"));
  const fs::path link = *fs::directory_iterator("/proc/" + pid + "/map_files");
  if (access(link.c_str(), R_OK) != 0) {
    GTEST_SKIP() << "cannot follow map_files";
  }
  EXPECT_EQ(Dump(pid).Under("NewLeak").inuse_space, kNewLeakBytes);
}

TEST_F(BadInput, OutputThatCannotBeWritten) {
  const std::string pid = Start({service_, "leak"});
  ExpectFailure({"dump", pid, "-o", "/dev/null/x"}, "Not a directory");
  ExpectFailure({"dump", pid, "-o", ledger()}, "over the ledger");
  WriteFile(scratch_.Path("kept"), "earlier");
  Command command = Heapsift({"dump", pid, "-o", "kept"});
  command.before_exec = [] {
    const rlimit limit = {200, 200};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  EXPECT_EQ(RunCommand(command).exit_code, 1);
  EXPECT_EQ(ReadFile(scratch_.Path("kept")), "earlier");
  EXPECT_EQ(ListDirectory(scratch_.path()).size(), 1);
}

}  // namespace
}  // namespace heapsift::test

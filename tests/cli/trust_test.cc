// A ledger's name and header are only its owner's word.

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
using ::testing::SizeIs;

class Trust : public LedgerCommands {
 protected:
  std::string StartSmall(const std::string& program) {
    return Start({program, "leak"}, {{"HEAPSIFT_MAX_MEMORY", "4M"}});
  }
};

TEST_F(Trust, AnEarlierLedgerDoesNotPassForARunningProcesss) {
  StartSmall(service_);
  Kill();
  const std::string earlier = ledger();
  const std::string pid =
      Start({service_, "wait"}, {{"HEAPSIFT_SAMPLE_BYTES", "1T"}});
  std::string bytes = ReadFile(earlier);
  const uint64_t reused = process().pid();
  std::memcpy(&bytes.at(offsetof(v2::Header, process.pid)), &reused,
              sizeof reused);
  WriteFile(earlier, bytes);
  ExpectFailure({"dump", pid}, "no sample yet");
  ExpectFailure({"dump", pid}, earlier);
}

TEST_F(Trust, LedgersAreToldApartByFileAndNotByName) {
  const ScratchDirectory elsewhere;
  Start({service_, "leak"}, {{"HEAPSIFT_LEDGER_DIR", elsewhere.path()},
                             {"HEAPSIFT_MAX_MEMORY", "4M"}});
  const fs::path live = LedgerOf(elsewhere.path(), process().pid());
  fs::copy_file(live, ledgers_.Path(live.filename()));
  EXPECT_THAT(PsRows(live.filename()), SizeIs(2));
}

class TrustAsRoot : public Trust {
 protected:
  void SetUp() override {
    WriteFile(scratch_.Path("probe"), "");
    if (geteuid() != 0 || !GiveAway(scratch_.Path("probe"))) {
      GTEST_SKIP() << "needs root";
    }
  }

  static bool GiveAway(const std::string& path) {
    return chown(path.c_str(), kNobody, kNobody) == 0;
  }
};

TEST_F(TrustAsRoot, NeverChoosesBetweenUsers) {
  const std::string pid = StartSmall(service_);
  const std::string real = ledger();
  std::string other = real;
  char& digit = other.at(other.rfind('.') - 1);
  digit = digit == '0' ? '1' : '0';
  fs::copy_file(real, other);
  ASSERT_TRUE(GiveAway(other));
  EXPECT_THAT(Try({"dump", pid}).err, HasSubstr("using " + real));
  Kill();
  ExpectFailure({"dump", pid}, real + " (service, dead, of uid 0");
  ExpectFailure({"dump", pid}, other + " (service, dead, of uid 65534");
  EXPECT_EQ(Dump(real).Under("OldLeak").inuse_space, kOldLeakBytes);
}

TEST_F(TrustAsRoot, NamesComeOnlyFromFilesThatTheOwnerCouldRead) {
  // The test's own directory may be closed to other users.
  std::string open = "/tmp/heapsift-test-XXXXXX";
  ASSERT_NE(mkdtemp(open.data()), nullptr);
  const std::string program = open + "/program";
  fs::copy_file(service_, program);
  const std::string pid = StartSmall(program);
  EXPECT_TRUE(GiveAway(ledger()));
  const auto named_bytes = [&](mode_t directory_mode, mode_t file_mode) {
    EXPECT_EQ(
        chmod(open.c_str(), directory_mode) | chmod(program.c_str(), file_mode),
        0);
    return Dump(pid, {"--no-dwarf"}).Under("OldLeak").inuse_space;
  };
  EXPECT_EQ(named_bytes(0700, 0700), kOldLeakBytes);  // Through /proc/PID/exe.
  Kill();
  EXPECT_EQ(named_bytes(0755, 0755), kOldLeakBytes);
  EXPECT_EQ(named_bytes(0755, 0750), 0);
  EXPECT_EQ(named_bytes(0750, 0755), 0);
  fs::remove_all(open);
}

TEST_F(TrustAsRoot, RunRecoversOnlyItsOwnAndItsCommandsUser) {
  const std::string script =
      "$0 quit; chown 65534 $HEAPSIFT_LEDGER_DIR/*; exec env -u LD_PRELOAD ";
  const Outcome stranger =
      Try({"run", "--", "sh", "-c", script + "true", subject_});
  EXPECT_THAT(stranger.err, HasSubstr("another user (uid 65534"));
  EXPECT_THAT(stranger.err, Not(HasSubstr("/command.")));
  EXPECT_THAT(FindLedgers(ledgers_.path()), Not(IsEmpty()));
  const Outcome own = Try({"run", "--", "sh", "-c",
                           script + "setpriv --reuid=65534 true", subject_});
  EXPECT_THAT(own.err, testing::ContainsRegex("/command\\.[0-9.]+recovered"));
}

}  // namespace
}  // namespace heapsift::test

// `heapsift check`.

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/cli/heapsift_check.h"
#include "tests/harness/allocators.h"

namespace heapsift::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

TEST_F(CheckTest, TriesEverythingAndLeavesNothing) {
  const Outcome outcome = Check({"-o", "new/out", "--", "touch", "ran"});
  EXPECT_TRUE(outcome.ok() && outcome.err.empty()) << outcome;
  EXPECT_THAT(
      Lines(outcome.out),
      ElementsAre(
          StartsWith("ok    glibc 2."),
          "ok    libheapsift.so (chosen) loads and samples",
          "ok    libheapsift_tcmalloc.so loads and samples",
          "ok    libheapsift.so over jemalloc loads and samples",
          "ok    method cfi (chosen) finds every caller in the test stack",
          "note  method fp loses callers in code without frame pointers",
          "ok    method libunwind finds every caller in the test stack",
          "ok    method libgcc finds every caller in the test stack",
          StartsWith("ok    ledgers go to /dev/shm"),
          StartsWith("ok    profiles go to " + scratch_.Path("new/out") +
                     ", which will be created"),
          StartsWith("ok    /usr/bin/touch is not static"),
          "Profiling will work."));
  EXPECT_THAT(ListDirectory(scratch_.path()), IsEmpty());
}

TEST_F(CheckTest, WritesJson) {
  const Outcome outcome = Check({"--json"});
  ASSERT_TRUE(outcome.ok()) << outcome;
  const auto check = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(check["ok"], true);
  EXPECT_EQ(check["checks"][0]["level"], "ok");
}

TEST_F(CheckTest, WarnsOfChoicesThatGiveLess) {
  ExpectFinding(Check({}, {{"TCMALLOC_STACKTRACE_METHOD", "generic_fp"}}),
                "warn", "method fp (chosen) loses callers");
  ExpectFinding(Check({"--method", "none"}), "warn", "records no stacks");
  ExpectFinding(Check({"--sample-bytes", "0"}), "warn",
                "the sample interval is 0");
  ExpectFinding(Check({}, {{"TCMALLOC_SAMPLE_PARAMETER", "0"}}), "warn",
                "TCMALLOC_SAMPLE_PARAMETER is 0");
  ExpectFinding(Check({"--ledger-dir", "off"}), "warn", "ledgers are off");
  ExpectFinding(Check({"--ledger-dir", "/dev/null/x"}), "warn",
                "/dev/null/x: Not a directory");
}

TEST_F(CheckTest, AMissingDependencyMattersOnlyIfChosen) {
  // The loader stops at the first file with the name, even an empty one.
  WriteFile(scratch_.Path(kTcmalloc), "");
  WriteFile(scratch_.Path("libunwind.so.8"), "");
  const Environment broken = {{"LD_LIBRARY_PATH", scratch_.path()}};
  ExpectFinding(Check({}, broken), "note",
                "apt-get install libtcmalloc-minimal4");
  ExpectFinding(Check({"--allocator", "tcmalloc"}, broken), "FAIL",
                "apt-get install libtcmalloc-minimal4");
  ExpectFinding(Check({"--method", "libunwind"}, broken), "warn",
                "using cfi. It needs that library as built for the command's "
                "C library; Debian's package is libunwind8.");
}

TEST_F(CheckTest, FailsForALibraryThatIsMissingOrDamaged) {
  heapsift_ = Copy(heapsift_, "bin/heapsift");
  ExpectFinding(Check({}), "FAIL",
                "cannot read " + scratch_.Path("lib/libheapsift.so"));
  Copy(Runfile("tests/cli/static_pie"), "lib/libheapsift.so");
  ExpectFinding(Check({}), "FAIL", "cannot be preloaded");
}

TEST_F(CheckTest, FailsForAnOutputDirectoryThatCannotBeWritten) {
  ExpectFinding(Check({"-o", subject_}), "FAIL",
                "Not a directory. Set HEAPSIFT_OUTPUT");
  ExpectFinding(Check({}, {{"HEAPPROFILE", "/dev/null/x/app"}}), "FAIL",
                "/dev/null/x: ");
}

TEST_F(CheckTest, FailsForADirectoryThatOnlyLooksCreatable) {
  std::filesystem::create_symlink("unmounted", scratch_.Path("link"));
  ExpectFinding(Check({"-o", "link"}), "FAIL", "cannot write profiles");
  ExpectFinding(Check({"-o", "/proc/x"}), "FAIL", "cannot write profiles");
}

TEST_F(CheckTest, TriesTheUsersOwnPreload) {
  ExpectFinding(Check({}, Preload(ShimPath())), "ok", "LD_PRELOAD works");
  ExpectFinding(Check({}, Preload(kJemalloc, ShimPath())), "FAIL",
                "first in LD_PRELOAD");
  ExpectFinding(Check({}, Preload("/absent/libheapsift.so")), "FAIL",
                "cannot be preloaded");
}

TEST_F(CheckTest, LeavesNothingWhenInterrupted) {
  const Process check({.argv = {heapsift_, "check"},
                       .environment = {{"TMPDIR", scratch_.path()}}});
  WaitUntil([&] {
    const std::vector<std::string> paths = ListDirectory(scratch_.path());
    return !check.Running() ||
           (!paths.empty() &&
            paths[0].find("/heapsift-check") != std::string::npos);
  });
  check.Signal(SIGINT);
  check.Wait();
  EXPECT_THAT(ListDirectory(scratch_.path()), IsEmpty());
}

TEST_F(CheckTest, LooksAtTheLoaderAndTheInterpreter) {
  const std::string path = Copy(subject_, "program");
  ASSERT_EQ(chmod(path.c_str(), 04755), 0);
  ExpectFinding(Check({path}), "warn", "is setuid or setgid");
  std::string content = ReadFile(path);
  WriteFile(path, content.replace(content.find("ld-linux"), 8, "ld-other"));
  ExpectFinding(Check({path}), "FAIL", "cannot start here: its loader");
  for (const char* script : {"#!/absent/py\n", "#!/usr/bin/env absent\n"}) {
    WriteFile(path, script);
    ExpectFinding(Check({path}), "FAIL", "#! line names, is not found");
  }
}

TEST_F(CheckTest, NeedsNoTemporaryDirectory) {
  ExpectFinding(Check({}, {{"TMPDIR", "/dev/null/tmp"}}), "ok", "method cfi");
}

TEST_F(CheckTest, FailsForACommandThatCannotBeProfiled) {
  ExpectFinding(Check({"--", Runfile("tests/cli/static_pie")}), "FAIL",
                "statically linked");
  ExpectFinding(Check({Runfile("tests/cli/own_malloc")}), "FAIL",
                "its own malloc");
  ExpectFinding(Check({"--", "absent"}), "FAIL", "absent is not found");
}

TEST_F(CheckTest, ReportsBadVariablesAndRejectsBadFlags) {
  const Outcome variable = Check({}, {{"HEAPSIFT_SAMPLEBYTES", "1"}});
  EXPECT_TRUE(variable.ok()) << variable;
  EXPECT_THAT(Lines(variable.err),
              ElementsAre(HasSubstr("HEAPSIFT_SAMPLEBYTES")));
  const Outcome flag = Check({"--method", "dwarf2"});
  EXPECT_EQ(flag.exit_code, 2);
  EXPECT_THAT(flag.err, HasSubstr("bad value 'dwarf2'"));
}

}  // namespace
}  // namespace heapsift::test

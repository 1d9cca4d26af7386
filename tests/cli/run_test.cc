// `heapsift run`: flags, environment, exit status and summary.

#include <unistd.h>

#include <array>

#include "tests/cli/heapsift_run.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profile.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::IsEmpty;

TEST_F(HeapsiftRun, SummarisesTheExampleAndPrintsACommandThatWorks) {
  const Outcome run =
      Profile({"-o", "it's new/dir", "--pprof", Pprof({}).argv[0], "--",
               Runfile("examples/leaky_server")});
  ASSERT_TRUE(run.ok()) << run;
  EXPECT_THAT(Lines(run.out), testing::ElementsAre(HasSubstr("served")));
  EXPECT_THAT(run.err, ContainsRegex("In use at exit: [0-9.]+ MiB\n"
                                     "[^\n]*% +OpenSession[^\n]*\n"
                                     " +<- HandleRequest <- main\n"));
  EXPECT_THAT(run.err,
              HasSubstr(FindProfiles(scratch_.Path("it's new/dir")).at(0)));
  EXPECT_THAT(OutputOf({.argv = {"sh", "-c", Lines(run.err).back()}}),
              HasSubstr("OpenSession"));
}

TEST_F(HeapsiftRun, ShowsWhoCallsRedisAllocator) {
  const RedisServer redis(RunCommandLine({"--"}));
  redis.Benchmark({"-t", "set", "-n", "4000", "-r", "1000000", "-d", "8000"});
  const Outcome run = redis.Stop();
  ASSERT_TRUE(run.ok()) << run;
  // Redis 8 has its allocator inlined in the maker of strings.
  EXPECT_THAT(run.err,
              ContainsRegex("via zmalloc_usable[^\n]*\n[^\n]*"
                            "<- processMultibulkBuffer|"
                            "% +processMultibulkBuffer via createString"));
}

TEST_F(HeapsiftRun, FlagsWinOverTheEnvironment) {
  const Outcome run = Profile(
      {"--sample-bytes=64k", "--method", "none", "--stacktrace-method", "fp",
       "--max-depth", "7", "--max-memory", "8M", "--verbose", "--", "env"},
      {{"HEAPSIFT_SAMPLE_BYTES", "1"}, {"HEAPSIFT_OUTPUT", "out"}});
  EXPECT_THAT(
      Lines(run.out),
      testing::IsSupersetOf<std::string>(
          {"HEAPSIFT_SAMPLE_BYTES=64k", "HEAPSIFT_STACKTRACE_METHOD=fp",
           "HEAPSIFT_MAX_DEPTH=7", "HEAPSIFT_MAX_MEMORY=8M",
           "HEAPSIFT_VERBOSE=1", "HEAPSIFT_OUTPUT=" + scratch_.Path("out")}));
}

TEST_F(HeapsiftRun, LeavesItToTheLibraryToReportABadVariable) {
  const Outcome run = Profile({"--", "true"}, {{"HEAPSIFT_KEEP", "many"}});
  EXPECT_THAT(Lines(run.err),
              testing::Contains(HasSubstr("HEAPSIFT_KEEP=many")).Times(1));
}

TEST_F(HeapsiftRun, DumpFlagsSetTheirVariables) {
  EXPECT_THAT(Lines(Profile({"--dump-signal", "USR2", "--dump-every", "30s",
                             "--dump-growth", "1G", "--", "env"})
                        .out),
              testing::IsSupersetOf<std::string>({"HEAPSIFT_DUMP_SIGNAL=USR2",
                                                  "HEAPSIFT_DUMP_EVERY=30s",
                                                  "HEAPSIFT_DUMP_GROWTH=1G"}));
}

TEST_F(HeapsiftRun, RefusesABadCommandLineBeforeStarting) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--sample-bytes=lots", "'lots' for --sample-bytes: expected a size"},
      {"--method=guess", "expected cfi, fp"},
      {"--max-depth=1025", "from 1 to 1024"},
      {"--max-memory=-1", "expected a size"},
      {"--output= ", "expected a value"},
      {"--allocator=hoard", "expected system, tcmalloc or jemalloc"},
      {"--dump-signal=LOUD", "'LOUD' for --dump-signal"},
      {"--dump-every=often", "'often' for --dump-every"},
      {"--dump-growth=much", "'much' for --dump-growth"},
      {"--sample-byte=1", "unknown flag --sample-byte=1"},
      {"stray", "'stray' must come after --"},
  };
  for (const auto& [flag, message] : cases) {
    const Outcome run = Profile({flag, "--", "touch", "started"});
    EXPECT_EQ(run.exit_code, 2) << run;
    EXPECT_THAT(run.err, HasSubstr(message));
  }
  EXPECT_THAT(Profile({"--"}).err, HasSubstr("no command"));
  EXPECT_THAT(ListDirectory(scratch_.path()), IsEmpty());
}

TEST_F(HeapsiftRun, PassesArgumentsUntouched) {
  EXPECT_EQ(Profile({"--", "printf", "%s|", "", "[a,b]", "--", "--help"}).out,
            "|[a,b]|--|--help|");
  EXPECT_EQ(Profile({"printf", "%s|", "", "-o", "run", "--help"}).out,
            "|-o|run|--help|");
}

TEST_F(HeapsiftRun, ReturnsTheStatusThatAShellWould) {
  EXPECT_EQ(Profile({"--", "sh", "-c", "exit 42"}).exit_code, 42);
  const Outcome missing = Profile({"--", "no-such-command"});
  EXPECT_EQ(missing.exit_code, 127);
  EXPECT_EQ(
      missing.err,
      "heapsift: cannot run no-such-command: No such file or directory\n");
  WriteFile(scratch_.Path("data"), "not a program");
  EXPECT_EQ(Profile({"--", "./data"}).exit_code, 126);
}

TEST_F(HeapsiftRun, KeepsTheStatusWhenNobodyReadsTheSummary) {
  Command command = RunCommandLine({"--", subject_, "leak"});
  command.before_exec = [] {
    std::array<int, 2> ends;
    if (pipe(ends.data()) != 0) _exit(99);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
  };
  EXPECT_EQ(RunCommand(command).exit_code, 0);
}

TEST_F(HeapsiftRun, KeepsAnExistingPreloadAfterOurs) {
  EXPECT_THAT(
      Profile({"--", "printenv", "LD_PRELOAD"}, {{"LD_PRELOAD", "libm.so.6"}})
          .out,
      testing::EndsWith("/libheapsift.so:libm.so.6\n"));
}

TEST_F(HeapsiftRun, ListsChildrenThatChangeDirectoryButNoOtherRun) {
  const std::string script =
      "echo junk > out/junk.1.2.3.exit.pb.gz; mkdir sub; cd sub; "
      "$0 leak; $0 leak; HEAPSIFT_RUN_ID=1 $0 leak";
  // Without ledgers, a stray sample in the shell cannot add a file.
  const Outcome run = Profile(
      {"-o", "out", "--ledger-dir", "off", "--", "sh", "-c", script, subject_});
  EXPECT_EQ(FindProfiles(scratch_.Path("out")).size(), 4);
  EXPECT_THAT(run.err, HasSubstr("wrote 4 profiles"));  // Exit and peak.
  EXPECT_THAT(run.err, ContainsRegex("cannot read [^\n]*/junk"));
  EXPECT_THAT(run.err, HasSubstr("64.0 MiB"));
}

class InstalledRun : public HeapsiftRun {
 protected:
  Outcome InstallAndProfile(const std::string& prefix) {
    Copy(ShimPath(), prefix + "/lib/libheapsift.so");
    Copy(ReplacementPath(), prefix + "/lib/libheapsift_tcmalloc.so");
    heapsift_ = Copy(heapsift_, prefix + "/bin/heapsift");
    return Profile({"--", subject_, "leak"});
  }
};

TEST_F(InstalledRun, FindsTheLibraryThroughASymlink) {
  ASSERT_TRUE(InstallAndProfile("prefix").ok());
  std::filesystem::create_symlink(heapsift_, scratch_.Path("link"));
  heapsift_ = scratch_.Path("link");
  EXPECT_EQ(Profile({"--", "printenv", "LD_PRELOAD"}).out,
            scratch_.Path("prefix/lib/libheapsift.so\n"));
}

TEST_F(InstalledRun, WorksUnderAPathWithASpace) {
  EXPECT_THAT(InstallAndProfile("my tools").err, HasSubstr("LeakBlock"));
  for (const std::string name : {"tcmalloc", "jemalloc"}) {
    const Outcome run =
        Profile({"--allocator", name, "--verbose", "--", subject_, "leak"});
    EXPECT_THAT(run.err, ContainsRegex("allocator [^,]*/lib" + name));
    EXPECT_THAT(run.err, HasSubstr("LeakBlock"));
  }
}

TEST_F(InstalledRun, NeverPutsOtherLibrariesOnTheSearchPath) {
  Copy(subject_, "my tools/lib/libother.so.1");
  EXPECT_EQ(InstallAndProfile("my tools").exit_code, 125);
}

TEST_F(InstalledRun, RefusesAPathWithAColon) {
  const Outcome run = InstallAndProfile("a:b");
  EXPECT_EQ(run.exit_code, 125);
  EXPECT_THAT(run.err, HasSubstr("cannot preload"));
}

TEST_F(InstalledRun, SaysWhereTheLibraryIsMissing) {
  heapsift_ = Copy(heapsift_, "bin/heapsift");
  const Outcome run = Profile({"--", "true"});
  EXPECT_EQ(run.exit_code, 125);
  EXPECT_THAT(run.err, HasSubstr(scratch_.Path("lib/libheapsift.so")));
}

}  // namespace
}  // namespace heapsift::test

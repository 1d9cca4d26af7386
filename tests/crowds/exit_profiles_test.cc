// Which processes leave files, with and without `heapsift run`.

#include <unistd.h>

#include <filesystem>

#include "tests/crowds/crowd_test.h"

namespace heapsift::test {
namespace {

class ExitProfilesTest : public CrowdTest {
 protected:
  // Runs a parent, a forked child and an executed one.
  pid_t RunThree(const Environment& environment) const {
    for (const std::string& path : ListDirectory(output())) {
      std::filesystem::remove(path);
    }
    const Outcome outcome =
        RunCommand(Family({"children", "exit"}, environment));
    EXPECT_TRUE(outcome.ok()) << outcome;
    for (const std::string& ledger : ListDirectory(ledgers())) {
      EXPECT_THAT(PsRows(ledger), ElementsAre(HasSubstr(" exit ")));
    }
    return outcome.pid;
  }

  // The summary of `heapsift run`.
  std::string Summary(const std::string& wanted, Words arguments) const {
    arguments.insert(arguments.begin(),
                     {"run", "--exit-profiles", wanted, "--", family_});
    const Outcome outcome = RunCommand(Heapsift(arguments));
    EXPECT_TRUE(outcome.ok()) << outcome;
    // Only a process that was to write no profile keeps its ledger.
    for (const std::string& ledger : ListDirectory(ledgers())) {
      EXPECT_NE(wanted, "all");
      EXPECT_THAT(PsRows(ledger), ElementsAre(HasSubstr(" exit ")));
    }
    return outcome.err;
  }
};

constexpr char kVariable[] = "HEAPSIFT_EXIT_PROFILES";

TEST_F(ExitProfilesTest, TheVariableCoversForkedAndExecutedChildren) {
  RunThree({});
  EXPECT_THAT(FindProfiles(output(), "exit"), SizeIs(3));
  const pid_t first = RunThree({{kVariable, "first"}});
  EXPECT_THAT(ListDirectory(output()),
              AllOf(SizeIs(2), testing::Each(HasSubstr(
                                   "/family." + std::to_string(first) + "."))));
  RunThree({{kVariable, "none"}});
  EXPECT_THAT(ListDirectory(output()), IsEmpty());
}

TEST_F(ExitProfilesTest, TheVariableCoversHeapProfileToo) {
  const auto files = [&](const char* wanted) {
    RunThree({{"HEAPPROFILE", output() + "/heap"}, {kVariable, wanted}});
    return ListDirectory(output());
  };
  EXPECT_THAT(files("all"), SizeIs(3));
  EXPECT_THAT(files("first"), ElementsAre(output() + "/heap.0001.heap"));
  EXPECT_THAT(files("none"), IsEmpty());
}

TEST_F(ExitProfilesTest, RunWithFirstSummarisesTheFirstProcess) {
  EXPECT_THAT(Summary("first", {"children", "_exit"}), HasSubstr("LargeSite"));
  EXPECT_THAT(ListDirectory(output()), SizeIs(2));
  EXPECT_THAT(Summary("first", {"end", "_exit"}),
              AllOf(HasSubstr("LargeSite"), HasSubstr("recovered")));
}

TEST_F(ExitProfilesTest, RunWithNoneRecoversOnlyTheKilled) {
  EXPECT_THAT(Summary("none", {"children", "_exit"}),
              AllOf(HasSubstr("exit profiles are off"),
                    Not(HasSubstr("nothing was sampled"))));
  EXPECT_THAT(ListDirectory(output()), IsEmpty());
  EXPECT_THAT(Summary("none", {"children", "kill"}), HasSubstr("LargeSite"));
  EXPECT_THAT(ListDirectory(output()), ElementsAre(HasSubstr("recovered")));
}

TEST_F(ExitProfilesTest, RunSummarisesACommandThatInstalledAFilter) {
  EXPECT_THAT(Summary("all", {"end", "filter"}),
              AllOf(HasSubstr("LargeSite"), Not(HasSubstr("killed"))));
}

TEST_F(ExitProfilesTest, RunSummarisesACommandThatChangedItsRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const ScratchDirectory jail;
  EXPECT_THAT(Summary("all", {"end", "chroot", jail.path()}),
              AllOf(HasSubstr("LargeSite"), Not(HasSubstr("killed"))));
  EXPECT_THAT(ListDirectory(jail.path()), IsEmpty());
}

TEST_F(ExitProfilesTest, RecoveryDoesNotBringBackAWorkingDirectory) {
  Command command =
      Heapsift({"run", "--exit-profiles", "none", "--", "sh", "-c",
                "rmdir \"$PWD\" && exec $0 end kill", family_});
  command.directory = output() + "/gone";
  std::filesystem::create_directory(command.directory);
  EXPECT_THAT(RunCommand(command).err,
              AllOf(HasSubstr("heapsift dump"), HasSubstr("has been removed")));
  EXPECT_THAT(ListDirectory(output()), IsEmpty());
}

TEST_F(ExitProfilesTest, UnderRunTheLibraryMakesOnlyNamedDirectories) {
  const auto run = [&](const std::string& script, Words flags) {
    flags.insert(flags.begin(), "run");
    // A profiled rm might take a sample, and so refill what it is removing.
    flags.insert(flags.end(),
                 {"--", "sh", "-c",
                  "LD_PRELOAD= " + script + " && exec $0 end exit", family_});
    Command command = Heapsift(flags);
    command.directory = output() + "/work";
    std::filesystem::create_directory(command.directory);
    const Outcome outcome = RunCommand(command);
    EXPECT_TRUE(outcome.ok()) << outcome;
    return std::filesystem::exists(command.directory);
  };
  EXPECT_FALSE(run("rmdir \"$PWD\"", {}));
  EXPECT_FALSE(run("rm -r \"$PWD\"", {"-o", "out", "--ledger-dir", "ledgers"}));
  run("rmdir out", {"-o", "out"});
  EXPECT_THAT(FindProfiles(output() + "/work/out", "exit"), SizeIs(1));
}

TEST_F(ExitProfilesTest, UnderRunNothingGoesToAnUnnamedDirectoryInAJail) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const ScratchDirectory jail;
  std::filesystem::create_directories(jail.path() + output());
  EXPECT_THAT(Summary("all", {"end", "chroot", jail.path()}),
              HasSubstr("LargeSite"));
  EXPECT_THAT(ListDirectory(jail.path() + output()), IsEmpty());
}

}  // namespace
}  // namespace heapsift::test

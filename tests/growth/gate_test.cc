// `heapsift run` as a gate for CI.

#include "tests/growth/grower_test.h"

namespace heapsift::test {
namespace {

using GateTest = GrowerTest;

TEST_F(GateTest, PassesWhatOnlyTheLibrariesKeep) {
  for (const char* scene : {"clean", "fork", "nothing"}) {
    const Outcome run =
        Run({"--fail-on-leak", "0", "--fail-on-peak", "1M"}, {scene});
    EXPECT_EQ(run.exit_code, 0) << run;
    EXPECT_THAT(run.err, HasSubstr("the gate passed"));
  }
}

TEST_F(GateTest, MeasuresALeakToTheByteAndPrintsItsStack) {
  EXPECT_EQ(Run({"--fail-on-leak", "10000"}, {"leak"}).exit_code, 0);
  for (const char* scene : {"leak", "fork_and_leak"}) {
    const Outcome run = Run({"--fail-on-leak", "9999"}, {scene});
    EXPECT_EQ(run.exit_code, 23) << run;
    EXPECT_THAT(
        run.err,
        ContainsRegex("leaked 10,000 bytes[^\n]*\n  9.8 KiB in 100 blocks "
                      "from\n.*Leaky .grower.cc:[0-9]+.\n"));
  }
  EXPECT_EQ(Run({"--fail-on-leak", "9999"}, {"leak_and_quit"}).exit_code, 23);
}

TEST_F(GateTest, AWrapperDoesNotHideAProgramThatSkipsExitHandlers) {
  const auto run = [&](const std::string& scene) {
    return RunCommand(HeapsiftCommand(
        {"run", "--fail-on-leak", "9999", "-o", directory_.path(), "--",
         "timeout", "100", "sh", "-c", "$0 " + scene + "; :", grower_}));
  };
  EXPECT_EQ(run("leak_and_quit").exit_code, 23);
  const Outcome clean = run("clean");
  EXPECT_EQ(clean.exit_code, 0) << clean;
  EXPECT_THAT(clean.err, ContainsRegex("the gate passed for[^\n]* sh"));
}

TEST_F(GateTest, WhatTheLibrariesHandOutCounts) {
  EXPECT_THAT(Run({"--fail-on-leak", "0"}, {"copy"}).err,
              HasSubstr("leaked 7 B"));
  EXPECT_THAT(Run({"--fail-on-leak", "0"}, {"string"}).err,
              HasSubstr("leaked 1.0 KiB"));
  EXPECT_EQ(Run({"--fail-on-leak", "90K"}, {"stream"}).exit_code, 23);
}

TEST_F(GateTest, AChildIsBlamedForItsOwnBlockAtItsParentsSite) {
  EXPECT_EQ(Run({"--fail-on-leak", "90K"}, {"same_site"}).exit_code, 23);
}

TEST_F(GateTest, FailsOnAPeakThatWasFreed) {
  EXPECT_EQ(Run({"--fail-on-peak", "240 MiB"}, {"peak"}).exit_code, 0);
  for (const char* scene : {"peak", "peak_and_quit"}) {
    const Outcome run = Run({"--fail-on-peak", "238M"}, {scene});
    EXPECT_EQ(run.exit_code, 23) << run;
    EXPECT_THAT(
        run.err,
        ContainsRegex("peaked at 238.5 MiB.*2,500 blocks from\n *Spike"));
  }
}

TEST_F(GateTest, TheCommandsOwnFailureKeepsItsStatus) {
  const Outcome run = Run({"--fail-on-leak", "0"}, {"leak_and_fail"});
  EXPECT_EQ(run.exit_code, 7);
  EXPECT_THAT(run.err, HasSubstr("leaked"));
}

TEST_F(GateTest, TakesSuppressionsAsPeopleSaveThem) {
  const std::string file = directory_.Path("lsan.supp");
  const auto run_with = [&](const std::string& text) {
    WriteFile(file, text);
    return Run({"--fail-on-leak", "0", "--suppressions", file}, {"leak"});
  };
  for (const char* text :
       {"leak:Leaky", "\xef\xbb\xbfleak:^Leaky$\r\n",
        "# Known.\n\n  leak: Leak*me \n", "leak:growth/grower.cc\n",
        "leak:x\rleak:^grower$"}) {
    EXPECT_EQ(run_with(text).exit_code, 0) << text;
  }
  for (const char* text : {"", "leak:^eaky", "leak:Leak[y]", "leak:Leak?"})
    EXPECT_EQ(run_with(text).exit_code, 23) << text;
  EXPECT_THAT(run_with("leak:a\nrace:b\n").err, HasSubstr("line 2"));
  EXPECT_THAT(run_with({"\xff\xfel\0e\0", 6}).err, HasSubstr("UTF-8"));
  WriteFile(file, "leak:Spike");
  EXPECT_EQ(
      Run({"--fail-on-peak", "1M", "--suppressions", file}, {"peak"}).exit_code,
      0);
}

TEST_F(GateTest, ASuppressionCanNameTheAllocatingFunction) {
  const std::string file = directory_.Path("lsan.supp");
  const auto status = [&](const std::string& scene, const std::string& name) {
    WriteFile(file, "leak:" + name);
    return Run({"--fail-on-leak", "0", "--suppressions", file}, {scene})
        .exit_code;
  };
  for (const char* name : {"malloc", "^malloc$", "__interceptor_malloc"})
    EXPECT_EQ(status("leak", name), 0) << name;
  for (const char* name : {"calloc", "operator new"})
    EXPECT_EQ(status("leak", name), 23) << name;
  EXPECT_EQ(status("string", "^operator new(unsigned long)$"), 0);
  EXPECT_EQ(status("string", "malloc"), 23);
}

TEST_F(GateTest, RefusesBadFlagsBeforeTheCommandRuns) {
  for (const std::vector<std::string>& flags :
       std::vector<std::vector<std::string>>{
           {"--fail-on-leak", "lots"},
           {"--fail-on-peak", ""},
           {"--suppressions", "/dev/null"},
           {"--fail-on-leak", "0", "--suppressions", directory_.path()},
           {"--fail-on-leak", "0", "--sample-bytes", "0"},
           {"--fail-on-leak", "0", "--method", "none"},
           {"--json", directory_.Path("missing/out.json")}}) {
    const Outcome run = Run(flags, {"clean"});
    EXPECT_EQ(run.exit_code, 2) << run;
    EXPECT_THAT(run.out, IsEmpty());
  }
}

TEST_F(GateTest, DoesNotPassWhatItCannotSee) {
  const Outcome run = RunCommand(
      HeapsiftCommand({"run", "--fail-on-leak", "0", "-o", directory_.path(),
                       "--", Runfile("cli/heapsift"), "--version"}));
  EXPECT_EQ(run.exit_code, 125) << run;
  const Outcome wrapped = RunCommand(
      HeapsiftCommand({"run", "--fail-on-leak", "1M", "-o", directory_.path(),
                       "--", "sh", "-c", "exec env -i $0 leak", grower_}));
  EXPECT_EQ(wrapped.exit_code, 125) << wrapped;
}

TEST_F(GateTest, NeedsNoStoredLedgerAndNoProfile) {
  EXPECT_EQ(Run({"--fail-on-leak", "0", "--ledger-dir", "off",
                 "--exit-profiles", "none"},
                {"leak_and_quit"})
                .exit_code,
            23);
}

TEST_F(GateTest, WritesJson) {
  const std::string file = directory_.Path("run.json");
  Run({"--fail-on-leak", "1K", "--json", file}, {"leak"});
  const auto run = nlohmann::json::parse(ReadFile(file));
  EXPECT_EQ(run["status"], 23);
  EXPECT_EQ(run["command_status"], 0);
  EXPECT_EQ(run["gate"]["violations"][0]["bytes"], 10'000);
  EXPECT_THAT(run["gate"]["violations"][0]["sites"][0]["frames"].dump(),
              HasSubstr("Leaky"));
  EXPECT_EQ(run["profiles"][0]["reason"], "exit");
}

}  // namespace

}  // namespace heapsift::test

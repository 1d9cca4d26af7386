// `heapsift diff`, on real builds and services, and beside pprof.

#include <csignal>
#include <map>
#include <regex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/changes/changes_test.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using testing::Pair;

class DiffTest : public ChangesTest {
 protected:
  // Each build replaces the last, as in a working directory.
  std::string BuildAndRun(const std::string& source, const Words& flags = {}) {
    const std::string program = directory_.Path("app");
    WriteFile(program + ".c", source);
    Words compile = {
        "gcc", "-O2",   "-g",          "-fno-optimize-sibling-calls",
        "-o",  program, program + ".c"};
    compile.insert(compile.end(), flags.begin(), flags.end());
    OutputOf({.argv = compile});
    const std::string output = directory_.Path(absl::StrCat("run", ++builds_));
    Heapsift({"run", "-o", output, "--", program});
    return FindProfiles(output).at(0);
  }

  // In MiB.
  static std::vector<std::pair<std::string, double>> LinesOf(const Json& diff) {
    std::vector<std::pair<std::string, double>> lines;
    for (const Json& change : diff["changes"]) {
      const Json& lead = LeadOf(change);
      lines.emplace_back(absl::StrCat(lead["function"].get<std::string>(), ":",
                                      lead["line"].get<int>()),
                         change["bytes"].get<double>() / kMebibyte);
    }
    return lines;
  }

  // pprof's flag to pass over the calls that `diff` does on its way to a lead.
  static std::string HideWrappersOf(const Json& diff) {
    std::string flag = "-hide=^none$";
    for (const Json& change : diff["changes"]) {
      for (size_t i = 0; i < change["lead"]; ++i)
        absl::StrAppend(&flag, "|^\\Q",
                        change["frames"][i]["function"].get<std::string>(),
                        "\\E$");
    }
    return flag;
  }

  // What pprof puts on each line, by "FUNCTION:LINE".
  static std::map<std::string, double> LinesByPprof(const std::string& base,
                                                    const std::string& next,
                                                    const std::string& filter) {
    const std::regex row(
        R"(\s*(-?\d+)B?(?:\s+\S+){4}\s+(\S+)(?: \S+:(\d+))?.*)");
    std::map<std::string, double> lines;
    for (const std::string& line : Lines(OutputOf(
             Pprof({"-lines", "-top", "-unit=B", "-nodefraction=0", filter,
                    "-symbolize=none", "-diff_base", base, next})))) {
      if (std::smatch match; std::regex_match(line, match, row))
        lines[absl::StrCat(match.str(2), ":",
                           match[3].matched ? match.str(3) : "0")] +=
            std::stod(match[1]);
    }
    return lines;
  }

  int builds_ = 0;
};

constexpr char kRelease[] = R"(#include <stdlib.h>
struct Size { int mebibytes, unused[9]; };
void* volatile kept;
static __attribute__((HOW)) void Load(const struct Size* size) {
  kept = malloc(size->mebibytes << 20);
}
int main(int argc, char** argv) {
  struct Size size = {99 + argc};
  Load(&size);
}
)";

TEST_F(DiffTest, NamesTheNewLineOfARebuiltProgramAndFailsTheBuild) {
  const std::string base = BuildAndRun(kRelease, {"-DHOW=noipa"});
  const std::string next = BuildAndRun(
      absl::StrReplaceAll(kRelease,
                          {{"  kept =", "  kept = malloc(30 << 20);\n  kept ="},
                           {"struct Size {", "\nstruct Size {"}}),
      {"-DHOW=noipa"});
  const Json diff = Ask({"diff", base, next});
  EXPECT_EQ(diff["bytes"], 30 << 20);
  EXPECT_EQ(diff["error"], 0);
  EXPECT_THAT(LinesOf(diff), ElementsAre(Pair("Load:6", 30)));
  EXPECT_THAT(
      Lines(Heapsift({"diff", base, next})).at(0),
      ContainsRegex("^The heap grew by 30.0 MiB.* at Load .app.c:6..$"));
  EXPECT_THAT(Heapsift({"diff", next, base}),
              ContainsRegex("shrank.*Base: app .*, 20[0-9-]+ [0-9:]+ UTC.*New: "
                            "app .*, 20.*The base is the later"));

  const auto status = [&](const std::string& one, const std::string& other,
                          const char* size) {
    return RunCommand(
               HeapsiftCommand({"diff", one, other, "--fail-over", size}))
        .exit_code;
  };
  EXPECT_EQ(status(base, next, "29M"), 23);
  EXPECT_EQ(status(base, next, "30 MiB"), 0);
  EXPECT_EQ(status(next, base, "0"), 0);
  EXPECT_EQ(status(base, next, "10%"), 2);
  EXPECT_EQ(status(base, directory_.Path("missing.pb.gz"), "0"), 1);
}

TEST_F(DiffTest, FollowsAFunctionThatWasClonedInlinedOrJumpedFrom) {
  for (const char* debug : {"-g", "-g0"}) {
    const std::string base = BuildAndRun(kRelease, {debug, "-DHOW=noipa"});
    const std::string cloned = BuildAndRun(kRelease, {debug, "-DHOW=noinline"});
    EXPECT_THAT(OutputOf({.argv = {"nm", directory_.Path("app")}}),
                HasSubstr("Load.isra.0"));
    for (const std::string& next :
         {cloned, BuildAndRun(kRelease, {debug, "-DHOW=always_inline"})}) {
      EXPECT_THAT(LinesOf(Ask({"diff", base, next})), IsEmpty()) << debug;
      EXPECT_THAT(LinesOf(Ask({"diff", next, base})), IsEmpty()) << debug;
    }
  }
  const std::string source =
      absl::StrReplaceAll(kRelease, {{"void Load", "void* Load"},
                                     {"kept = malloc", "return malloc"},
                                     {"  Load(", "  kept = Load("}});
  const std::string called = BuildAndRun(source, {"-DHOW=noipa"});
  EXPECT_THAT(LinesOf(Ask({"diff", called,
                           BuildAndRun(source, {"-DHOW=noipa",
                                                "-foptimize-sibling-calls"})})),
              IsEmpty());
}

TEST_F(DiffTest, ALiveProcessAgainstItsOwnDumpOnlyGrows) {
  Start(Sampled({changer_, "twelve_callers"}, "512K"), "2 s");
  const std::string base = Dump("base");
  Await("10 s");
  process_->Signal(SIGSTOP);
  const Json diff = Ask({"diff", base, pid_});
  EXPECT_THAT(LinesOf(diff),
              ElementsAre(Pair(HasSubstr("Remember:"),
                               diff["bytes"].get<double>() / kMebibyte)));
  EXPECT_NEAR(diff["bytes"], 8 * 100 * 12 * 1200, diff["error"]);
  const Json same = Ask({"diff", Dump("same"), pid_});
  EXPECT_EQ(same["bytes"], 0);
  EXPECT_EQ(same["error"], 0);
  process_->Signal(SIGKILL);
  process_->Wait();
  EXPECT_EQ(Ask({"diff", base, pid_})["changes"], diff["changes"]);
}

TEST_F(DiffTest, NamesTheTenantThatGrew) {
  Start(Sampled({changer_, "tenants"}, "64K"), "1 s");
  const std::string base = Dump("base");
  Await("3 s");
  const Json changes = Ask({"diff", base, pid_, "--by", "thread"})["changes"];
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0]["label"], "small");
  EXPECT_EQ(Ask({"diff", base, pid_, "--label", "thread=big"})["bytes"], 0);
  // A gate must not pass what it has not measured.
  EXPECT_EQ(RunCommand(HeapsiftCommand({"diff", base, pid_, "--label",
                                        "thread=smal", "--fail-over", "1M"}))
                .exit_code,
            125);
}

TEST_F(DiffTest, AServicesDumpIsComparedWithTheWholeService) {
  Start(Sampled({changer_, "workers"}, "512K"), "1 s");
  const std::string base = directory_.Path("base.pb.gz");
  Heapsift({"dump", "--tree", pid_, "-o", base});
  Await("5 s");
  const Json diff = Ask({"diff", base, pid_});
  EXPECT_THAT(LinesOf(diff),
              ElementsAre(Pair(HasSubstr("Serve:"), testing::Gt(0))));
  // The table, which has not changed, adds no noise.
  EXPECT_EQ(diff["rest"]["error"], 0);
  EXPECT_THAT(Heapsift({"diff", base, pid_}),
              ContainsRegex("Base: changer .pid [0-9]+. with 3 descendants"));

  // What was allocated before the fork counts once.
  double allocated = 0;
  const Json top = Ask(
      {"top", "--tree", pid_, "--sort", "allocated", "--interval", "100ms"});
  for (const Json& site : top["sites"])
    allocated += site["allocated_bytes"].get<double>();
  EXPECT_NEAR(allocated / kMebibyte, 98 + 120 + 29, 30);
}

TEST_F(DiffTest, AProcessThatFreedAllAtItsExitCountsByItsPeak) {
  const auto ledger_of_run = [&] {
    return std::to_string(
        RunCommand({.argv = {changer_, "freed_at_exit"},
                    .environment = {{"LD_PRELOAD", ShimPath()}}})
            .pid);
  };
  const Json diff = Ask({"diff", ledger_of_run(), ledger_of_run()});
  EXPECT_NEAR(diff["before"], 100 * kMebibyte, kMebibyte);
  EXPECT_EQ(diff["new"]["at_peak"], true);
  // An exit profile has only what was left, which is no base for a peak.
  EXPECT_EQ(
      RunCommand(HeapsiftCommand({"diff",
                                  ExitProfileOf(Sampled(
                                      {changer_, "freed_at_exit"}, "512K")),
                                  ledger_of_run(), "--fail-over", "1M"}))
          .exit_code,
      125);
}

TEST_F(DiffTest, AgreesWithPprofAndWithServeOnAPythonService) {
  Start(Sampled(shop_, "128K"), "round 1");
  const std::string base = Dump("base");
  Await("round 6");
  const std::string next = Dump("next");
  const Json diff = Ask({"diff", base, next});
  EXPECT_THAT(diff["answer"], HasSubstr("handle (shop.py:11)"));
  EXPECT_THAT(
      LinesOf(diff),
      ElementsAre(Pair(
          "handle:11",
          LinesByPprof(base, next, "-show=shop.py")["handle:11"] / kMebibyte)));
  EXPECT_EQ(diff["bytes"], ReadProfile(next).Total().inuse_space -
                               ReadProfile(base).Total().inuse_space);

  // It runs for a part of the server's wait, and so has the same two states.
  const std::string address = absl::StrCat("127.0.0.1:", FreeLoopbackPort());
  const Process server(HeapsiftCommand({"serve", pid_, "--listen", address}));
  const std::string served = directory_.Path("served.pb.gz");
  const auto fetch = [&](const std::string& query) -> Command {
    return {.argv = {"curl", "-sf", "--noproxy", "*", "-o", served,
                     address + "/debug/pprof/heap" + query}};
  };
  ASSERT_TRUE(WaitUntil([&] {
    process_->Signal(SIGSTOP);
    if (!RunCommand(fetch("")).ok()) return false;
    const std::string before = Dump("before");
    const Process request(fetch("?seconds=3"));
    usleep(1'000'000);
    process_->Signal(SIGCONT);
    usleep(1'000'000);
    process_->Signal(SIGSTOP);
    if (!request.Wait().ok()) return false;
    const Json between = Ask({"diff", before, pid_});
    const Json sites = Ask({"top", served})["sites"];
    // On a busy machine, the server's first look may have come too late.
    return !between["changes"].empty() &&
           std::ranges::any_of(sites, [&](const Json& site) {
             return LeadOf(site) == LeadOf(between["changes"][0]) &&
                    site["bytes"] == between["changes"][0]["bytes"];
           });
  }));
}

TEST_F(DiffTest, AgreesWithPprofOnRedis) {
  const RedisServer redis(Sampled({}, "64K"));
  pid_ = std::to_string(redis.process().pid());
  redis.Benchmark({"-t", "lpush", "-n", "20000", "-d", "500", "-P", "50"});
  const std::string base = Dump("base");
  redis.Call({"flushall", "sync"});
  redis.Benchmark({"-t", "set,hset", "-n", "100000", "-r", "1000000", "-d",
                   "200", "-P", "50"});
  const std::string next = Dump("next");
  const Json diff = Ask({"diff", base, next});
  EXPECT_EQ(diff["bytes"], ReadProfile(next).Total().inuse_space -
                               ReadProfile(base).Total().inuse_space);

  // pprof has one row for all of a module that has no name.
  const auto large = [](const auto& lines, double unit) {
    std::map<std::string, double> chosen;
    for (const auto& [line, size] : lines) {
      if (std::abs(size) >= unit &&
          line.find_first_of("[+") == std::string::npos)
        chosen[line] = size / unit;
    }
    return chosen;
  };
  const auto lines = LinesOf(diff);
  std::map<std::string, double> ours = large(lines, 1);
  std::map<std::string, double> theirs =
      large(LinesByPprof(base, next, HideWrappersOf(diff)), kMebibyte);
  // So it cannot pass over a wrapper there.
  for (size_t i = 0; i < lines.size(); ++i) {
    const Json& change = diff["changes"][i];
    for (size_t frame = 0; frame < change["lead"]; ++frame) {
      if (!testing::Value(
              change["frames"][frame]["function"].get<std::string>(),
              HasSubstr("+0x")))
        continue;
      ours.erase(lines[i].first);
      theirs.erase(lines[i].first);
    }
  }
  EXPECT_EQ(ours, theirs);
  EXPECT_GE(ours.size(), 3);
}

TEST_F(DiffTest, TwoRunsOfASteadyProgramShowNoChange) {
  int quiet = 0;
  for (int pair = 0; pair < 20; ++pair) {
    const Json diff = Ask(
        {"diff",
         ExitProfileOf(Sampled({changer_, "steady"}, "512K", 2 * pair + 1)),
         ExitProfileOf(Sampled({changer_, "steady"}, "512K", 2 * pair + 2))});
    EXPECT_NE(diff["bytes"], 0);
    quiet += diff["changes"].empty() &&
                     std::abs(diff["bytes"].get<double>()) <= diff["error"]
                 ? 1
                 : 0;
  }
  EXPECT_GE(quiet, 19);
}

}  // namespace
}  // namespace heapsift::test

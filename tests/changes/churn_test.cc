// Calls and lifetimes, on known programs and beside heaptrack.

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "tests/changes/changes_test.h"

namespace heapsift::test {
namespace {

class ChurnTest : public ChangesTest {
 protected:
  static std::string NameOf(const Json& site) {
    return LeadOf(site)["function"];
  }

  std::map<std::string, Json> LifetimesIn(const std::string& scene) const {
    const Outcome run = RunCommand(Sampled({changer_, scene}, "1"));
    // Under a filter it writes none, and leaves its ledger.
    const Words profiles = FindProfiles(directory_.path());
    const Json top =
        Ask({"top", "--sort", "calls",
             profiles.empty() ? std::to_string(run.pid) : profiles[0]});
    std::map<std::string, Json> sites;
    for (const Json& site : top["sites"]) sites[NameOf(site)] = site;
    return sites;
  }

  // `rules` are those of heaptrack_stacks.py that its five busiest sites meet.
  void ExpectAsHeaptrack(const Words& command, const Words& rules) const;
};

TEST_F(ChurnTest, RunAndTopNameTheLineThatCallsMost) {
  const Outcome run = RunCommand(HeapsiftCommand(
      {"run", "-o", directory_.path(), "--", changer_, "calls"}));
  EXPECT_THAT(
      run.err,
      ContainsRegex(
          "Most calls[^\n]*\n +9[0-9.]+%  PassByValue [^\n]*100% temporary"));
  const std::string profile = FindProfiles(directory_.path()).at(0);
  EXPECT_THAT(
      Heapsift({"top", profile}),
      ContainsRegex("Most calls[^\n]*\n[^\n]*PassByValue[^\n]*temporary"));
  EXPECT_EQ(NameOf(Ask({"top", "--sort", "allocated", profile})["sites"][0]),
            "Big");
  EXPECT_EQ(
      RunCommand(HeapsiftCommand({"top", "--sort", "cpu", profile})).exit_code,
      2);
}

TEST_F(ChurnTest, ALiveProcessIsRankedByItsPresentRate) {
  Start(Sampled({changer_, "calls_after_warm_up"}, "4K"), "1 s");
  const Json sites = Ask({"top", "--sort", "calls", pid_})["sites"];
  EXPECT_EQ(NameOf(sites[0]), "PassByValue");
  EXPECT_GT(sites[0]["calls_per_second"], 0);
  // It sleeps 10 ms after each 200.
  EXPECT_LT(sites[0]["calls_per_second"],
            20'000 + 2 * sites[0]["calls_per_second_error"].get<double>());
  const auto warm_up = std::ranges::find(sites, "WarmUp", NameOf);
  ASSERT_NE(warm_up, sites.end());
  EXPECT_EQ((*warm_up)["calls_per_second"], 0);
  EXPECT_NEAR((*warm_up)["calls"], 3'000'000, (*warm_up)["calls_error"]);
}

TEST_F(ChurnTest, TellsTemporariesAndLifetimes) {
  std::map<std::string, Json> sites = LifetimesIn("lifetimes");
  for (const auto& [name, share] : {std::pair("AtOnce", 1),
                                    {"Resized", 1},
                                    {"Outlived", 0},
                                    {"Slept", 0},
                                    {"Kept", 0}})
    EXPECT_EQ(sites[name]["temporary_share"], share) << name;
  EXPECT_EQ(sites["AtOnce"]["calls"], 80);
  EXPECT_EQ(sites["AtOnce"]["allocated_bytes"], 8000);
  EXPECT_LT(sites["AtOnce"]["median_lifetime_seconds"], 1e-3);
  EXPECT_GE(sites["Slept"]["median_lifetime_seconds"], 0.01);
  EXPECT_LT(sites["Slept"]["median_lifetime_seconds"], 1);
  EXPECT_TRUE(sites["Kept"]["median_lifetime_seconds"].is_null());
  EXPECT_EQ(sites["Kept"]["lifetimes"][0]["end"], "in_use");
}

#ifdef __x86_64__
TEST_F(ChurnTest, WithoutALedgerASampleReadsNoTimeStampCounter) {
  Command command = Sampled({changer_, "without_counter"}, "1");
  command.environment["HEAPSIFT_LEDGER_DIR"] = "off";
  const Outcome outcome = RunCommand(command);
  EXPECT_TRUE(outcome.ok()) << outcome;
}
#endif

TEST_F(ChurnTest, ACoarseClockClaimsNoShortLifetime) {
  std::map<std::string, Json> sites = LifetimesIn("filtered_lifetimes");
  EXPECT_EQ(sites["AtOnce"]["temporary_share"], 1);
  EXPECT_TRUE(sites["AtOnce"]["median_lifetime_seconds"].is_null());
  EXPECT_EQ(sites["AtOnce"]["lifetimes"].back()["to_seconds"], 0.01);
  EXPECT_GE(sites["Slept"]["median_lifetime_seconds"], 0.01);
}

void ChurnTest::ExpectAsHeaptrack(const Words& command,
                                  const Words& rules) const {
  constexpr size_t kCompared = 5;
  const Json sites = Ask({"top", "--sort", "calls", "-n", "1000", "--no-dwarf",
                          ExitProfileOf(Sampled(command, "2K"))})["sites"];
  // heaptrack's stacks are led past the same wrappers.
  std::set<std::string> wrappers;
  for (const Json& site : sites) {
    for (size_t i = 0; i < site["lead"]; ++i)
      wrappers.insert(site["frames"][i]["function"]);
  }
  const ScratchDirectory traces;
  Words traced = {"python3",
                  Runfile("tests/changes/programs/heaptrack_stacks.py"),
                  traces.Path("trace")};
  traced.insert(traced.end(), command.begin(), command.end());
  std::map<std::string, std::map<std::string, double>> exact;
  for (const Json& stack : Json::parse(OutputOf({.argv = traced}))) {
    const Words frames = stack["frames"];
    const auto lead = std::ranges::find_if(
        frames,
        [&](const std::string& name) { return !wrappers.contains(name); });
    for (const char* count : {"calls", "temporary", "at_once"})
      exact[lead != frames.end() ? *lead : ""][count] +=
          stack[count].get<double>();
  }
  std::multiset<double, std::greater<>> ranked;
  for (auto& [name, counts] : exact) ranked.insert(counts["calls"]);

  auto of_that_rank = ranked.begin();
  double most_temporary = 0;
  int outside_error = 0;
  for (size_t i = 0; i < kCompared; ++i, ++of_that_rank) {
    const Json& site = sites.at(i);
    SCOPED_TRACE(NameOf(site));
    std::map<std::string, double>& counts = exact[NameOf(site)];
    // One figure in twenty is outside its error, but none is twice as far.
    const double error = 2 * site["calls_error"].get<double>();
    EXPECT_NEAR(site["calls"], counts["calls"], error);
    EXPECT_NEAR(counts["calls"], *of_that_rank, error);
    for (const std::string& rule : rules)
      EXPECT_NEAR(site["temporary_share"], counts[rule] / counts["calls"],
                  2 * site["temporary_share_error"].get<double>())
          << rule;
    const auto is_outside = [&](const std::string& key, double truth) {
      return std::abs(site[key].get<double>() - truth) > site[key + "_error"]
                 ? 1
                 : 0;
    };
    outside_error +=
        is_outside("calls", counts["calls"]) +
        is_outside("temporary_share", counts["temporary"] / counts["calls"]);
    most_temporary = std::max<double>(most_temporary, site["temporary_share"]);
    absl::PrintF(
        "%-28s %7d ±%-5d of %7.0f calls; %.3f ±%.3f of %.3f temporary, and "
        "%.3f at once\n",
        NameOf(site), site["calls"].get<int>(), site["calls_error"].get<int>(),
        counts["calls"], site["temporary_share"].get<double>(),
        site["temporary_share_error"].get<double>(),
        counts["temporary"] / counts["calls"],
        counts["at_once"] / counts["calls"]);
  }
  EXPECT_LE(outside_error, 1);
  EXPECT_GT(most_temporary, 0.5);
}

TEST_F(ChurnTest, AgreesWithHeaptrackOnJq) {
  std::string records;
  for (int i = 0; i < 10'000; ++i)
    absl::StrAppendFormat(
        &records,
        R"({"id":%d,"name":"user%d","tags":["t%d","t%d","a","b"],"score":0.%d})"
        "\n",
        i, i * 7919, i % 50, i % 7, i);
  const std::string input = directory_.Path("records.json");
  WriteFile(input, records);
  ExpectAsHeaptrack(
      {"jq", "-c",
       R"({id,k:(.name|type),n:(.name|ascii_downcase|length),t:(.tags|join(""))})",
       input},
      {"temporary", "at_once"});
  // Here another block is freed in between, which no unsampled call tells us.
  ExpectAsHeaptrack({"jq", "-c", ".tags[]|ascii_upcase", input}, {"temporary"});
}

TEST_F(ChurnTest, AgreesWithHeaptrackOnSqlite) {
  ExpectAsHeaptrack({"sqlite3", ":memory:", R"(
      create table t(id integer primary key, name text);
      with recursive c(x) as (select 1 union all select x + 1 from c where x < 100000)
        insert into t select x, printf('user%d', x * 7919 % 50021) from c;
      create index i on t(name);
      select max(length(upper(name) || 'x')) from t;
      select count(*) from (select name, group_concat(id) from t group by name);)"},
                    {"temporary", "at_once"});
}

}  // namespace
}  // namespace heapsift::test

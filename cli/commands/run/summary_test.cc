#include "cli/commands/run/summary.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "cli/text.h"

namespace heapsift::cli {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(TextTest, ShortensFunctionNames) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"f", "f"},
      {"[truncated]", "[truncated]"},
      {"_Zbroken", "_Zbroken"},
      {"_ZNK3Foo3barEi", "Foo::bar"},
      {"_ZN12_GLOBAL__N_14LeakEv", "Leak"},
      {"_Z4NameB5cxx11v.cold", "Name"},
      {"_Z3getIiEPKcT_", "get"},
      {"_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_"
       "iteratorIPiS1_EEDpOT_",
       "std::vector::_M_realloc_insert"},
      {"_ZZ4mainENKUlvE_clEv", "main::{lambda#1}::operator()"},
      {"_ZN3FoolsIiEEvT_", "Foo::operator<<"},
      {"_ZN3FooptEv", "Foo::operator->"},
      {"_Znam", "operator new[]"},
      {"_Z12operator_mapi", "operator_map"},
  };
  for (const auto& [symbol, name] : cases) {
    EXPECT_EQ(ShortFunctionName(symbol), name);
  }
}

TEST(TextTest, PlainTextKeepsUtf8ButNoControls) {
  EXPECT_EQ(PlainText("größe €"), "größe €");
  EXPECT_EQ(PlainText("a\x1b[2J\n\x7f\xc2\x9b\xe2\x82"), "a?[2J??????");
  // An overlong escape, a surrogate, and a value past Unicode's last.
  EXPECT_EQ(PlainText("\xe0\x80\x9b\xed\xa0\x80\xf4\x90\x80\x80"),
            "??????????");
}

TEST(TextTest, QuotesForTheShell) {
  EXPECT_EQ(ShellQuote("/tmp/g++.1.pb.gz"), "/tmp/g++.1.pb.gz");
  EXPECT_EQ(ShellQuote("it's $x"), "'it'\\''s $x'");
  EXPECT_EQ(ShellQuote("a\nb"), "$'a\\x0ab'");
}

TEST(ProfileNameTest, CountsFieldsFromTheEnd) {
  const auto name = ParseProfileName("python3.11.42.1700000000.0.exit.pb.gz");
  ASSERT_TRUE(name.has_value());
  EXPECT_EQ(name->program, "python3.11");
  EXPECT_EQ(name->pid, "42");
  EXPECT_EQ(name->reason, "exit");
  EXPECT_FALSE(ParseProfileName("a.1.2.3.exit.pb.gz.tmp"));
  EXPECT_FALSE(ParseProfileName("a.b.c.d.exit.pb.gz"));
  EXPECT_FALSE(ParseProfileName("cpu.pb.gz"));
}

ProfileDigest Digest(const std::string& program, const std::string& reason,
                     double allocated) {
  return {.path = "/out/" + program,
          .name = {program, "1", reason},
          .allocated = allocated};
}

// Its one site is named after the file.
absl::StatusOr<Reading> Open(const std::string& path) {
  constexpr Frame kLeaf = 1;
  Reading reading;
  reading.snapshot.sites.push_back(
      {.stack = reading.snapshot.AddStack({{&kLeaf, 1}, StackEnd::kComplete}),
       .allocated = {2, 3 << 19}});
  const auto names = std::make_shared<FrameNames>(reading.snapshot.frames);
  names->SetLines(0,
                  {{.function = names->Intern("site_of_" + path.substr(5))}});
  reading.names = names;
  return reading;
}

TEST(SummaryTest, StaysShortAndShowsTheLargestExitProfile) {
  std::vector<ProfileDigest> profiles(100, Digest("small", "exit", 1));
  profiles.push_back(Digest("peak", "peak", 9 << 20));
  profiles.push_back(Digest("large", "exit", 3 << 19));
  RankProfiles(profiles);
  const std::string summary = FormatSummary(profiles, Open, "/my tools/pprof");
  EXPECT_THAT(summary, HasSubstr("1.5 MiB 100.0%  site_of_large; 2 blocks\n"));
  EXPECT_THAT(summary, Not(HasSubstr("site_of_peak")));
  EXPECT_THAT(summary, HasSubstr("wrote 102 profiles"));
  EXPECT_THAT(summary, HasSubstr("and 94 more"));
  EXPECT_THAT(
      summary,
      EndsWith(
          "'/my tools/pprof' -top -sample_index=alloc_space /out/large\n"));
}

}  // namespace
}  // namespace heapsift::cli

// Options are read as people type them, and mistakes get one clear line.

#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

constexpr int64_t kDefaultInterval = 512 << 10;

ProfiledRun RunWith(const Environment& environment,
                    const std::string& scenario = "allocate") {
  return ProfiledRun({.argv = {Runfile("tests/library/host"), scenario},
                      .environment = environment});
}

Profile QuietProfile(const Environment& environment) {
  const ProfiledRun run = RunWith(environment);
  EXPECT_EQ(run.outcome().err, "");
  return run.ExitProfile();
}

void ExpectDefaults(const Profile& profile) {
  EXPECT_EQ(profile.period, kDefaultInterval);
  EXPECT_EQ(profile.Comment("method"), "cfi");
  EXPECT_EQ(profile.SamplesUnder("Allocate").at(0).Functions().back(),
            "_start");
}

TEST(OptionsTest, DefaultsNeedNoVariableAndPrintNothing) {
  ExpectDefaults(QuietProfile({}));
}

TEST(OptionsTest, SizesAreReadAsPeopleTypeThem) {
  const std::vector<std::pair<std::string, int64_t>> cases = {
      {"4096", 4096},      {"64k", 64 << 10},      {"64K", 64 << 10},
      {"64KiB", 64 << 10}, {"64kb", 64 << 10},     {"1.5M", 3 << 19},
      {" 2m ", 2 << 20},   {"\"64k\"", 64 << 10},  {"'64k'", 64 << 10},
      {"64k\r", 64 << 10}, {"\"64k\"\r", 64 << 10}};
  for (const auto& [text, bytes] : cases) {
    EXPECT_EQ(QuietProfile({{"HEAPSIFT_SAMPLE_BYTES", text}}).period, bytes)
        << text;
  }
}

TEST(OptionsTest, BothSpellingsChooseEachMethod) {
  for (const char* name :
       {"HEAPSIFT_STACKTRACE_METHOD", "TCMALLOC_STACKTRACE_METHOD"}) {
    for (const char* method : {"cfi", "fp", "libunwind", "none"}) {
      EXPECT_EQ(QuietProfile({{name, method}}).Comment("method"), method)
          << name;
    }
    EXPECT_EQ(QuietProfile({{name, " 'FP'\r"}}).Comment("method"), "fp")
        << name;
  }
}

TEST(OptionsTest, TheGperftoolsIntervalIsHonoured) {
  EXPECT_EQ(QuietProfile({{"TCMALLOC_SAMPLE_PARAMETER", "8192"}}).period, 8192);
}

TEST(OptionsTest, OurSpellingWins) {
  const Profile profile =
      QuietProfile({{"HEAPSIFT_SAMPLE_BYTES", "4096"},
                    {"TCMALLOC_SAMPLE_PARAMETER", "8192"},
                    {"HEAPSIFT_STACKTRACE_METHOD", "fp"},
                    {"TCMALLOC_STACKTRACE_METHOD", "libunwind"}});
  EXPECT_EQ(profile.period, 4096);
  EXPECT_EQ(profile.Comment("method"), "fp");
}

TEST(OptionsTest, AnIntervalOfZeroRecordsAndWritesNothing) {
  const ProfiledRun run = RunWith({{"HEAPSIFT_SAMPLE_BYTES", "0"}});
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(run.outcome().err, "");
  EXPECT_THAT(ListDirectory(run.directory()), IsEmpty());
}

TEST(OptionsTest, ABadValueGetsOneLineAndTheDefault) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"HEAPSIFT_SAMPLE_BYTES", "lots"},
      {"HEAPSIFT_SAMPLE_BYTES", "-1"},
      {"HEAPSIFT_SAMPLE_BYTES", "12q"},
      {"HEAPSIFT_SAMPLE_BYTES", "1.2.3M"},
      {"HEAPSIFT_SAMPLE_BYTES", "99999999999999999999999"},
      {"HEAPSIFT_SAMPLE_BYTES", "99999999999999G"},
      {"HEAPSIFT_SAMPLE_BYTES", "two\nlines"},
      {"HEAPSIFT_SAMPLE_BYTES", std::string(20'000, 'x')},
      {"TCMALLOC_SAMPLE_PARAMETER", "lots"},
      {"HEAPSIFT_STACKTRACE_METHOD", "dwarf2"},
      {"TCMALLOC_STACKTRACE_METHOD", "dwarf2"},
      {"HEAPSIFT_MAX_DEPTH", "0"},
      {"HEAPSIFT_MAX_DEPTH", "1025"},
      {"HEAPSIFT_MAX_MEMORY", "plenty"},
      {"HEAPSIFT_VERBOSE", "maybe"}};
  for (const auto& [name, value] : cases) {
    SCOPED_TRACE(testing::Message() << name << "=" << value.substr(0, 30));
    const ProfiledRun run = RunWith({{name, value}});
    EXPECT_THAT(Lines(run.outcome().err),
                ElementsAre(AllOf(StartsWith("heapsift:"), HasSubstr(name))));
    ExpectDefaults(run.ExitProfile());
  }
}

TEST(OptionsTest, ABadMethodGetsTheListOfMethods) {
  EXPECT_THAT(RunWith({{"HEAPSIFT_STACKTRACE_METHOD", "dwarf2"}}).outcome().err,
              AllOf(HasSubstr("dwarf2"), HasSubstr("cfi"), HasSubstr("fp"),
                    HasSubstr("libunwind"), HasSubstr("none")));
}

TEST(OptionsTest, AnUnknownNameGetsOneLineWithTheRightOne) {
  const ProfiledRun run = RunWith({{"HEAPSIFT_SAMPLE_BITES", "1"}});
  EXPECT_THAT(Lines(run.outcome().err),
              ElementsAre(AllOf(StartsWith("heapsift:"),
                                HasSubstr("HEAPSIFT_SAMPLE_BITES"),
                                HasSubstr("SAMPLE_BYTES"))));
  ExpectDefaults(run.ExitProfile());
}

TEST(OptionsTest, VerboseNamesTheMethodAllocatorAndFile) {
  for (const char* name :
       {"HEAPSIFT_VERBOSE", "TCMALLOC_STACKTRACE_METHOD_VERBOSE"}) {
    for (const char* on : {"1", "on", "True", "yes"}) {
      SCOPED_TRACE(testing::Message() << name << "=" << on);
      const ProfiledRun run = RunWith({{name, on}});
      EXPECT_THAT(Lines(run.outcome().err), Each(StartsWith("heapsift:")));
      EXPECT_THAT(run.outcome().err,
                  AllOf(HasSubstr("cfi"), HasSubstr("libc"),
                        HasSubstr(FindProfiles(run.directory()).at(0))));
    }
    for (const char* off : {"0", "off", "FALSE"}) {
      EXPECT_EQ(RunWith({{name, off}}).outcome().err, "") << name << "=" << off;
    }
  }
}

TEST(OptionsTest, TheOutputDirectoryIsCreated) {
  for (const char* typed : {"New Dir/b", "New Dir/b/", "\"New Dir/b\"\r"}) {
    const ProfiledRun run = RunWith({{"HEAPSIFT_OUTPUT", typed}});
    EXPECT_THAT(FindProfiles(run.directory() + "/New Dir/b"), SizeIs(1))
        << typed;
  }
}

TEST(OptionsTest, NameDirectoryAndOptionsAreThoseAtStart) {
  const ProfiledRun plain =
      RunWith({{"HEAPSIFT_SAMPLE_BYTES", "4096"}}, "daemonize");
  EXPECT_EQ(plain.ExitProfile().period, 4096);
  EXPECT_THAT(FindProfiles(plain.directory()),
              ElementsAre(HasSubstr("/host.")));

  const ProfiledRun relative =
      RunWith({{"HEAPSIFT_OUTPUT", "tmp"}}, "daemonize");
  EXPECT_THAT(FindProfiles(relative.directory() + "/tmp"), SizeIs(1));
}

}  // namespace
}  // namespace heapsift::test

// The profile's file, header, mappings and names, as real pprof reads them.

#include <ctime>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;

std::string CallChain() { return Runfile("tests/profile/call_chain"); }

ProfiledRun Record(const std::string& program = CallChain()) {
  return ProfiledRun({.argv = {program}, .environment = RecordEverything()});
}

TEST(FileTest, IsGzipNamedByProgramPidTimeSequenceAndReason) {
  const time_t before = std::time(nullptr);
  const ProfiledRun run = Record();
  EXPECT_THAT(ListDirectory(run.directory()), Each(EndsWith(".pb.gz")));
  const std::string path = FindProfiles(run.directory()).at(0);
  const std::string prefix =
      absl::StrFormat("%s/call_chain.%d.", run.directory(), run.outcome().pid);
  ASSERT_THAT(path, testing::StartsWith(prefix));
  const std::string rest = path.substr(prefix.size());
  ASSERT_THAT(rest, MatchesRegex(R"([0-9]+\.[0-9]+\.exit\.pb\.gz)"));
  // time() can lag the precise clock by a tick.
  EXPECT_GE(std::stoll(rest), before);
  EXPECT_LE(std::stoll(rest), std::time(nullptr) + 1);
  EXPECT_TRUE(RunCommand({.argv = {"gzip", "--test", path}}).ok());
}

TEST(FileTest, AProcessThatTookNoSampleWritesNothing) {
  const ProfiledRun run(
      {.argv = {"true"},
       .environment = RecordEverything({{"HEAPSIFT_OUTPUT", "profiles"}})});
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_THAT(ListDirectory(run.directory() + "/profiles"), IsEmpty());
}

TEST(HeaderTest, HasTheSampleTypesOfGo) {
  const Profile profile = Record().ExitProfile();
  EXPECT_THAT(profile.sample_types,
              ElementsAre("alloc_objects/count", "alloc_space/bytes",
                          "inuse_objects/count", "inuse_space/bytes"));
  EXPECT_EQ(profile.period_type, "space bytes");
}

// Parca would take a profile with a duration for a difference.
TEST(HeaderTest, HasATimeButNoDuration) {
  const ProfiledRun run = Record();
  const std::string raw = OutputOf(
      Pprof({"-raw", "-symbolize=none", FindProfiles(run.directory()).at(0)}));
  EXPECT_THAT(raw, HasSubstr("\nTime: 2"));
  EXPECT_THAT(raw, testing::Not(HasSubstr("\nDuration:")));
}

TEST(HeaderTest, CommentsSayHowItWasMade) {
  const Profile profile =
      ProfiledRun({.argv = {CallChain()},
                   .environment = {{"HEAPSIFT_SAMPLE_BYTES", "4K"}}})
          .ExitProfile();
  EXPECT_EQ(profile.Comment("method"), "cfi");
  EXPECT_EQ(profile.Comment("sample interval"), "4096 bytes");
  EXPECT_THAT(profile.Comment("complete stacks"),
              MatchesRegex(R"([0-9]+\.[0-9]%)"));
  const std::string estimate = profile.Comment("heap estimate");
  ASSERT_THAT(estimate,
              MatchesRegex("[0-9]+ bytes, RSS: [1-9][0-9]{5,} bytes"));
  // Each sample is rounded to a whole byte.
  EXPECT_NEAR(std::stod(estimate), profile.Total().inuse_space,
              profile.samples.size());
}

TEST(LabelTest, BytesIsTheSizeRoundedUpToAPowerOfTwo) {
  std::map<std::string, int64_t> space_by_label;
  for (const Sample& sample :
       Record().ExitProfile().SamplesUnder("ManySizes")) {
    space_by_label[sample.labels.at("bytes")] += sample.values.inuse_space;
  }
  const std::map<std::string, int64_t> expected = {{"1", 1},
                                                   {"128", 100 + 128},
                                                   {"256", 129},
                                                   {"8192", 5000},
                                                   {"4194304", 3 << 20}};
  EXPECT_EQ(space_by_label, expected);
}

class BinaryTest : public testing::TestWithParam<std::string> {
 protected:
  static std::string Program() {
    return Runfile("tests/profile/" + GetParam());
  }
};

TEST_P(BinaryTest, MappingsMatchTheKernelsAndHaveBuildIds) {
  const ProfiledRun run = Record(Program());
  const Profile profile = run.ExitProfile();
  ASSERT_GE(profile.mappings.size(), 2);
  EXPECT_EQ(profile.mappings.at(1).file, Program());
  for (const auto& [id, mapping] : profile.mappings) {
    SCOPED_TRACE(mapping.file);
    if (!mapping.file.starts_with('/')) continue;  // Not a file.
    EXPECT_THAT(run.outcome().out,
                HasSubstr(absl::StrFormat("%08x-%08x r-xp %08x", mapping.start,
                                          mapping.limit, mapping.offset)));
    EXPECT_THAT(OutputOf({.argv = {"readelf", "--notes", mapping.file}}),
                HasSubstr("Build ID: " + mapping.build_id + "\n"));
    // With any of them set, pprof would not add lines.
    EXPECT_EQ(mapping.flags, "");
  }
  const std::vector<Sample> samples = profile.SamplesUnder("Leaf");
  for (const Frame& frame : samples.at(0).frames) {
    const Mapping& mapping = profile.mappings.at(frame.mapping_id);
    EXPECT_GE(frame.address, mapping.start);
    EXPECT_LT(frame.address, mapping.limit);
  }
}

TEST_P(BinaryTest, PprofAddsLinesWhereItHasTheBinary) {
  const ProfiledRun run = Record(Program());
  const Profile profile =
      ReadProfile(FindProfiles(run.directory()).at(0), {"-symbolize=local"});
  const std::vector<Sample> samples = profile.SamplesUnder("Leaf");
  const Frame& leaf = samples.at(0).frames.at(0);
  EXPECT_EQ(leaf.function, "Leaf");
  EXPECT_THAT(leaf.file, EndsWith("call_chain.cc"));
  EXPECT_EQ(leaf.line, std::stoi(run.outcome().out));
}

TEST_P(BinaryTest, ReadsWithoutTheBinary) {
  const ScratchDirectory elsewhere;
  const std::string copy = elsewhere.Path("my server v1.2");
  std::filesystem::copy_file(Program(), copy);
  const ProfiledRun run = Record(copy);
  std::filesystem::remove(copy);

  EXPECT_EQ(run.ExitProfile().AtLeaf("_ZN4shop8FillCartEi").inuse_space,
            7 << 20);
  const std::string top =
      OutputOf(Pprof({"-top", FindProfiles(run.directory()).at(0)}));
  EXPECT_THAT(top, HasSubstr("Type: inuse_space"));
  EXPECT_THAT(top,
              testing::ContainsRegex("7(MB|168kB)[^\n]* shop::FillCart\n"));
}

INSTANTIATE_TEST_SUITE_P(Format, BinaryTest,
                         testing::Values("call_chain",
                                         "call_chain_at_fixed_address"),
                         [](const auto& info) { return info.param; });

TEST(NameTest, AnAddressThatNoSymbolCoversGetsNoNeighboursName) {
  const ScratchDirectory elsewhere;
  const std::string copy = elsewhere.Path("partly_stripped");
  OutputOf(
      {.argv = {"strip", "--strip-symbol=Middle", "-o", copy, CallChain()}});
  const std::vector<Sample> samples =
      Record(copy).ExitProfile().SamplesUnder("Leaf");
  const std::vector<Frame>& frames = samples.at(0).frames;
  EXPECT_THAT(frames.at(1).function,
              testing::AnyOf("", HasSubstr("partly_stripped")));
  EXPECT_EQ(frames.at(1).mapping_id, 1);
  EXPECT_EQ(frames.at(2).function, "Outer");
}

}  // namespace
}  // namespace heapsift::test

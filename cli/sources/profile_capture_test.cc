#include "cli/sources/profile_capture.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <utility>
#include <vector>

#include "base/method.h"
#include "cli/render/profile.h"
#include "cli/testing/hand_made.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {
namespace {

TEST(ProfileNameTest, CountsFieldsFromTheEnd) {
  const auto name = ParseProfileName("python3.11.42.1700000000.0.exit.pb.gz");
  ASSERT_TRUE(name.has_value());
  EXPECT_EQ(name->program, "python3.11");
  EXPECT_EQ(name->pid, 42);
  EXPECT_EQ(name->reason, "exit");
  EXPECT_FALSE(ParseProfileName("a.1.2.3.exit.pb.gz.tmp"));
  EXPECT_FALSE(ParseProfileName("a.b.c.d.exit.pb.gz"));
  EXPECT_FALSE(ParseProfileName("cpu.pb.gz"));
}

std::map<std::string, uint64_t> FactsIn(const LedgerHeader& header) {
  std::map<std::string, uint64_t> facts;
  ForEachProfileFact(header, [&](const char* name, uint64_t value) {
    if (value != 0) facts[name] = value;
  });
  return facts;
}

LedgerHeader HeaderFrom(std::vector<std::string> comments) {
  ParsedProfile profile = {
      {}, FrameNames({}), {.is_ours = true, .comments = std::move(comments)}};
  profile.snapshot.header.settings.interval = 1;
  ReadFacts(profile);
  return profile.snapshot.header;
}

TEST(ProfileFactsTest, SurviveWhateverTheOtherCommentsSay) {
  const Capture capture = HandMade(
      {{{{.stack = {"f|/a:1|py", "Load"}, .end = StackEnd::kNoTable}},
        [](Process& process) {
          uint64_t next = 0;
          ForEachProfileFact(process.header,
                             [&](const char*, auto& value) { value = ++next; });
          std::strcpy(process.header.process.program, "my app, pid 1");
        }}});
  const Capture stored = Stored(*FormatProfile(capture, {}));
  EXPECT_EQ(FactsIn(stored.root().header), FactsIn(capture.root().header));
  EXPECT_EQ(stored.root().program, "my app, pid 1");
  EXPECT_EQ(stored.stacks.EndOf(0), StackEnd::kNoTable);
  EXPECT_EQ(stored.stacks.CallsOf(0)[0]->language, Language::kPython);

  std::vector<std::string> comments = stored.profile->comments;
  std::erase_if(comments,
                [](const std::string& comment) { return comment[0] != '#'; });
  comments.insert(comments.end(),
                  {"run: 99", "#heapsift-facts of_a_later_release=1"});
  EXPECT_EQ(FactsIn(HeaderFrom(comments)), FactsIn(capture.root().header));
}

TEST(ProfileFactsTest, ThoseOfEarlierReleasesAreMigrated) {
  const LedgerHeader header = HeaderFrom(
      {"process: my app, pid 42", "method: fp",
       ("python: 3.11; its small objects are left out, by "
        "HEAPSIFT_PYTHON=frames"),
       "memory cap: frames left as [Python frame]: 5",
       "label cap: values that became [overflow]: 1",
       "dlmopen: what its namespaces allocate is unseen",
       "sample interval: 1 bytes",
       ("memory cap: live samples were thinned to fit 1024 bytes; the interval "
        "is now 64 bytes"),
       "paused: 1.500 s in all; what was allocated meanwhile is missing",
       ("ledger full: no room for 96 bytes; the missing sites count under "
        "[overflow]"),
       "peak: 7000 bytes, 2.000 s after the start", "forked from: pid 41",
       "run: 18446744073709551615"});
  EXPECT_STREQ(header.process.program, "my app");
  EXPECT_EQ(FactsIn(header),
            (std::map<std::string, uint64_t>{
                {"pid", 42},
                {"parent", 41},
                {"run", UINT64_MAX},
                {"method", static_cast<uint64_t>(Method::kFp)},
                {"peak", 7000},
                {"peak_time", 2'000'000'001},
                {"paused", 1'500'000'001},
                {"widened_interval", 64},
                {"ledger_lacks", 96},
                {"python", static_cast<uint64_t>(RuntimeState::kFramesOnly)},
                {"missed_names", 5},
                {"missed_labels", 1},
                {"dlmopen", 1}}));
}

}  // namespace
}  // namespace heapsift::cli

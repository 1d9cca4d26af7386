#include "cli/gate/census.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace heapsift::cli {
namespace {

using enum GateMessage::Kind;
using Names = std::vector<std::string>;

struct Heard {
  pid_t sender;
  GateMessage::Kind kind;
  std::string name = {};
  pid_t about = sender;
};

Names NamesOf(const std::vector<Census::Member>& members) {
  Names names;
  for (const Census::Member& member : members) names.push_back(member.name);
  return names;
}

TEST(CensusTest, EachProgramIsMeasuredOrKnownNotToBe) {
  const struct {
    std::vector<Heard> heard;  // While "sh" runs as process 1.
    Names escaped = {};
    Names unfinished = {};
  } cases[] = {
      {{{2, kForked, "sh"},
        {2, kExecuting, "ls"},
        {2, kStarted, "ls"},
        {2, kEnding}}},
      {{{2, kForked, "sh"}, {2, kExecuting, "static"}}, {"static"}},
      {{{2, kForked, "sh"}}, {}, {"sh"}},
      {{{2, kForked, "sh"}, {2, kExecuting, "none"}, {2, kExecFailed}},
       {},
       {"sh"}},
      // As a child of vfork.
      {{{2, kExecuting, "none"}, {2, kExecFailed}}},
      {{{1, kSpawned, "static", 2}}, {"static"}},
      // The child may speak first, and may see itself under another pid.
      {{{1, kSpawned, "ls", 2}, {2, kStarted, "ls"}, {2, kEnding}}},
      {{{9, kStarted, "ls", 2}, {9, kEnding}, {1, kSpawned, "ls", 2}}},
      // A pid that is used again hides nothing.
      {{{2, kExecuting, "static"}, {2, kForked, "sh"}, {2, kEnding}},
       {"static"}},
  };
  for (const auto& one : cases) {
    SCOPED_TRACE(&one - cases);
    Census census;
    census.Expect(1, "sh");
    EXPECT_EQ(NamesOf(census.Escaped()), Names{"sh"});
    std::vector<Heard> all = one.heard;
    all.insert(all.begin(), {1, kStarted, "sh"});
    all.push_back({1, kEnding});
    for (const Heard& heard : all) {
      GateMessage message = {.kind = heard.kind, .pid = heard.about};
      heard.name.copy(message.name, sizeof message.name);
      census.Hear(heard.sender, message);
    }
    EXPECT_EQ(NamesOf(census.Escaped()), one.escaped);
    EXPECT_EQ(NamesOf(census.Unfinished()), one.unfinished);
  }
}

}  // namespace
}  // namespace heapsift::cli

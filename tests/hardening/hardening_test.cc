// The libraries claim CET or BTI, so that a host keeps it, and deserve to.

#include <sys/resource.h>

#include <csignal>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/emulator.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;

std::vector<std::string> Words(const std::string& line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

uint64_t FromHex(const std::string& text) {
  return std::stoull(text, nullptr, 16);
}

std::string ReadElf(const std::string& flag, const std::string& path) {
  return OutputOf({.argv = {"readelf", "--wide", flag, path}});
}

class HardeningTest : public testing::TestWithParam<std::string> {
 protected:
  static std::string Path() {
    return Runfile("malloc_hooks/" + GetParam() + ".so");
  }

  struct Instruction {
    std::string function;
    std::string text;
  };

  static std::map<uint64_t, Instruction> Disassemble() {
    std::map<uint64_t, Instruction> code;
    std::string function;
    for (const std::string& line : Lines(OutputOf(
             {.argv = {SubjectsAreAarch64() ? "aarch64-linux-gnu-objdump"
                                            : "objdump",
                       "-d", "--no-show-raw-insn", Path()}}))) {
      if (line.ends_with(">:")) function = Words(line)[1];
      const size_t colon = line.find(":\t");
      if (colon == std::string::npos) continue;
      code[FromHex(line)] = {function, line.substr(colon + 2)};
    }
    return code;
  }

  // Exported functions, and whatever a pointer in the library's data names.
  static std::vector<uint64_t> PublishedAddresses() {
    std::vector<uint64_t> addresses;
    for (const std::string& line : Lines(ReadElf("--dyn-syms", Path()))) {
      if (absl::StrContains(line, " FUNC ")) {
        addresses.push_back(FromHex(Words(line)[1]));
      }
    }
    for (const std::string& line : Lines(ReadElf("--relocs", Path()))) {
      if (absl::StrContains(line, "_RELATIVE")) {
        addresses.push_back(FromHex(Words(line).back()));
      }
    }
    return addresses;
  }
};

TEST_P(HardeningTest, CarriesTheNotes) {
  EXPECT_THAT(
      ReadElf("--notes", Path()),
      HasSubstr(SubjectsAreAarch64() ? "feature: BTI" : "feature: IBT, SHSTK"));
  EXPECT_THAT(ReadElf("--segments", Path()), HasSubstr("GNU_PROPERTY"));
}

TEST_P(HardeningTest, EveryPublishedFunctionHasALandingPad) {
  const std::map<uint64_t, Instruction> code = Disassemble();
  int checked = 0;
  for (const uint64_t address : PublishedAddresses()) {
    const auto found = code.find(address);
    if (found == code.end()) continue;
    EXPECT_THAT(found->second.text,
                testing::MatchesRegex("(endbr64|bti\tc|paciasp) *"))
        << found->second.function;
    ++checked;
  }
  EXPECT_GT(checked, 80);
  // The loader calls these through pointers too.
  EXPECT_THAT(ReadElf("--dynamic", Path()),
              testing::Not(testing::ContainsRegex("\\((INIT|FINI)\\)")));
}

// Debian 12 builds it without landing pads, and Debian 13 with them.
TEST_P(HardeningTest, TheDemanglerHasLandingPadsOrNoIndirectBranch) {
  int checked = 0;
  bool has_landing_pads = false;
  std::vector<std::string> indirect_branches;
  for (const auto& [address, instruction] : Disassemble()) {
    if (!absl::StrContains(instruction.function, "debugging_internal"))
      continue;
    const std::vector<std::string> words = Words(instruction.text);
    has_landing_pads |= words[0] == "endbr64" || words[0] == "bti";
    if (words[0] == "br" || words[0] == "blr" ||
        words.back().starts_with('*')) {
      indirect_branches.push_back(instruction.function + instruction.text);
    }
    ++checked;
  }
  EXPECT_GT(checked, 100);
  if (has_landing_pads) return;
  EXPECT_THAT(indirect_branches, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Libraries, HardeningTest,
                         testing::Values("libheapsift", "libheapsift_tcmalloc"),
                         [](const auto& info) { return info.param; });

class Aarch64HardeningTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!SubjectsAreAarch64()) GTEST_SKIP() << "needs aarch64";
  }

  static Command Prober(const std::string& scenario,
                        const Environment& environment = {}) {
    return {.argv = {Runfile("tests/hardening/prober"), scenario},
            .environment = environment,
            .before_exec = [] {
              const rlimit no_core = {0, 0};
              setrlimit(RLIMIT_CORE, &no_core);
            }};
  }
};

// So every other test on this CPU shows that the landing pads suffice.
TEST_F(Aarch64HardeningTest, BtiIsEnforcedOnTheLibrary) {
  if (!RunCommand(Prober("has_bti")).ok()) GTEST_SKIP() << "needs BTI";
  const ProfiledRun run(Prober("miss_landing_pad"));
  EXPECT_EQ(run.outcome().signal, SIGILL) << run.outcome();
}

TEST_F(Aarch64HardeningTest, ReportsAndTheDispatcherRun) {
  const ProfiledRun run(Prober("rare_paths", {{"HEAPSIFT_GUARD_EVERY", "1"}}));
  EXPECT_EQ(run.outcome().signal, SIGABRT) << run.outcome();
  EXPECT_THAT(run.outcome().err, HasSubstr("heapsift::subject::UseRarePaths"));
}

TEST_F(Aarch64HardeningTest, ATagDoesNotHideAFree) {
  for (const char* guard_every : {"0", "1"}) {
    const ProfiledRun run(
        Prober("other_tag",
               RecordEverything({{"HEAPSIFT_GUARD_EVERY", guard_every}})));
    EXPECT_EQ(run.ExitProfile().AtLeaf("TaggedSite"),
              (Values{2, 2000, 1, 1000}));
  }
}

}  // namespace
}  // namespace heapsift::test

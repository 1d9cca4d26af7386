// Holds the finished library's dynamic linkage to allowlists.

#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::set<std::string> Allowlist(const std::string& name) {
  std::set<std::string> symbols;
  for (const std::string& line :
       Lines(ReadFile(Runfile("tests/library/" + name)))) {
    if (!line.starts_with('#')) symbols.insert(line);
  }
  return symbols;
}

// Each is NAME, or NAME@VERSION. The linker also lists local TLS variables in
// this table, but nothing can bind to those.
std::vector<std::string> DynamicSymbols(const std::string& filter) {
  return Lines(OutputOf({.argv = {"nm", "--dynamic", "--extern-only",
                                  "--just-symbols", filter, ShimPath()}}));
}

std::string ReadElf(const std::string& flag) {
  return OutputOf({.argv = {"readelf", "--wide", flag, ShimPath()}});
}

TEST(LinkageTest, ExportsExactlyTheHooksWithoutVersions) {
  const std::vector<std::string> exports = DynamicSymbols("--defined-only");
  EXPECT_EQ(std::set(exports.begin(), exports.end()), Allowlist("exports.txt"));
}

TEST(LinkageTest, ImportsOnlyWhatIsAllowed) {
  const std::set<std::string> allowed = Allowlist("imports.txt");
  const std::vector<std::string> imports = DynamicSymbols("--undefined-only");
  EXPECT_THAT(imports, Not(IsEmpty()));
  for (const std::string& symbol : imports) {
    EXPECT_TRUE(allowed.contains(symbol.substr(0, symbol.find('@')))) << symbol;
  }
}

TEST(LinkageTest, NeedsNoGlibcNewerThan235) {
  const std::string prefix = "@GLIBC_2.";
  for (const std::string& symbol : DynamicSymbols("--undefined-only")) {
    if (symbol.find('@') == std::string::npos) continue;
    ASSERT_THAT(symbol, HasSubstr(prefix));
    EXPECT_LE(std::stoi(symbol.substr(symbol.find(prefix) + prefix.size())), 35)
        << symbol;
  }
}

TEST(LinkageTest, NeedsOnlyGlibc) {
  std::vector<std::string> needed;
  for (const std::string& line : Lines(ReadElf("--dynamic"))) {
    if (line.find("(NEEDED)") != std::string::npos)
      needed.push_back(line.substr(line.find('[')));
  }
  EXPECT_THAT(needed, testing::Contains("[libc.so.6]"));
  EXPECT_THAT(needed, testing::Each(testing::AnyOf(
                          "[libc.so.6]", testing::StartsWith("[ld-linux"))));
}

// Lazy binding would run the loader inside malloc, and dynamic TLS allocates.
TEST(LinkageTest, IsBoundAtLoadWithStaticTls) {
  EXPECT_THAT(ReadElf("--dynamic"), HasSubstr("NOW"));
  EXPECT_THAT(ReadElf("--relocs"), Not(HasSubstr("DTPMOD")));
}

TEST(LinkageTest, LeavesTheHostsStackNotExecutable) {
  EXPECT_THAT(ReadElf("--segments"),
              testing::ContainsRegex("GNU_STACK[^\n]* RW  "));
}

}  // namespace
}  // namespace heapsift::test

// Holds each finished library's dynamic linkage to allowlists.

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

struct Library {
  std::string name;
  // Of its file, and of the allowlists that it has beside the common ones.
  std::string suffix;
  std::set<std::string> needs;  // Beside glibc.
};

void PrintTo(const Library& library, std::ostream* stream) {
  *stream << library.name;
}

class LinkageTest : public testing::TestWithParam<Library> {
 protected:
  static std::string Path() {
    return Runfile("malloc_hooks/libheapsift" + GetParam().suffix + ".so");
  }

  static std::set<std::string> Allowlist(const std::string& kind) {
    std::set<std::string> symbols;
    for (const std::string& name : {kind, kind + GetParam().suffix}) {
      for (const std::string& line :
           Lines(ReadFile(Runfile("tests/library/" + name + ".txt")))) {
        if (!line.starts_with('#')) symbols.insert(line);
      }
    }
    return symbols;
  }

  // Each is NAME, or NAME@VERSION. The linker also lists local TLS variables in
  // this table, but nothing can bind to those.
  static std::vector<std::string> DynamicSymbols(const std::string& filter) {
    return Lines(OutputOf({.argv = {"nm", "--dynamic", "--extern-only",
                                    "--just-symbols", filter, Path()}}));
  }

  static std::string ReadElf(const std::string& flag) {
    return OutputOf({.argv = {"readelf", "--wide", flag, Path()}});
  }
};

TEST_P(LinkageTest, ExportsExactlyTheHooksWithoutVersions) {
  const std::vector<std::string> exports = DynamicSymbols("--defined-only");
  EXPECT_EQ(std::set(exports.begin(), exports.end()), Allowlist("exports"));
}

TEST_P(LinkageTest, ImportsOnlyWhatIsAllowed) {
  const std::set<std::string> allowed = Allowlist("imports");
  const std::vector<std::string> imports = DynamicSymbols("--undefined-only");
  EXPECT_THAT(imports, Not(IsEmpty()));
  for (const std::string& symbol : imports) {
    EXPECT_TRUE(allowed.contains(symbol.substr(0, symbol.find('@')))) << symbol;
  }
}

TEST_P(LinkageTest, NeedsNoGlibcNewerThan217) {
  const std::string prefix = "@GLIBC_2.";
  for (const std::string& symbol : DynamicSymbols("--undefined-only")) {
    if (symbol.find("@GLIBC_") == std::string::npos) continue;
    ASSERT_THAT(symbol, HasSubstr(prefix));
    EXPECT_LE(std::stoi(symbol.substr(symbol.find(prefix) + prefix.size())), 17)
        << symbol;
  }
}

TEST_P(LinkageTest, NeedsOnlyGlibcAndItsAllocator) {
  std::set<std::string> needed;
  for (const std::string& line : Lines(ReadElf("--dynamic"))) {
    if (line.find("(NEEDED)") == std::string::npos) continue;
    needed.insert(line.substr(line.find('[')));
  }
  EXPECT_EQ(needed.erase("[libc.so.6]"), 1);
  EXPECT_EQ(needed, GetParam().needs);
}

// Lazy binding would run the loader inside malloc, and dynamic TLS allocates.
TEST_P(LinkageTest, IsBoundAtLoadWithStaticTls) {
  EXPECT_THAT(ReadElf("--dynamic"), HasSubstr("NOW"));
  EXPECT_THAT(ReadElf("--relocs"), Not(HasSubstr("DTPMOD")));
}

TEST_P(LinkageTest, LeavesTheHostsStackNotExecutable) {
  EXPECT_THAT(ReadElf("--segments"),
              testing::ContainsRegex("GNU_STACK[^\n]* RW  "));
}

// No feature may cost an instruction while it is off.
TEST_P(LinkageTest, FastPathsReachTheAllocatorInTenInstructions) {
  if (ReadElf("--file-header").find("X86-64") == std::string::npos) {
    GTEST_SKIP() << "counts x86-64 instructions";
  }
  const auto length = [](const std::string& function) {
    int count = 0;
    for (const std::string& line :
         Lines(OutputOf({.argv = {"objdump", "--disassemble=" + function,
                                  "--no-show-raw-insn", Path()}}))) {
      if (line.find(":\t") == std::string::npos) continue;
      ++count;
      if (line.find("jmp    *") != std::string::npos) return count;
    }
    return -1;
  };
  // The first of each is its landing pad.
  EXPECT_EQ(length("malloc"), 6);
  EXPECT_EQ(length("free"), 7);
}

INSTANTIATE_TEST_SUITE_P(Libraries, LinkageTest,
                         testing::Values(Library{"shim", "", {}},
                                         Library{"tcmalloc",
                                                 "_tcmalloc",
                                                 {"[libtcmalloc_minimal.so.4]",
                                                  "[libstdc++.so.6]"}}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace heapsift::test

// Unpacks each package away from the checkout, and uses every part of it.

#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::MatchesRegex;

using Words = std::vector<std::string>;

std::string Deb() { return Runfile("packaging/heapsift.deb"); }

class PackageTest : public testing::TestWithParam<std::string> {
 protected:
  PackageTest() {
    if (GetParam() == "deb") {
      Shell("dpkg-deb -x " + Deb() + " . && mv usr moved");
    } else {
      Shell("tar -xf " + Runfile("packaging/heapsift.tar.gz") +
            " && mv heapsift-* moved");
    }
  }

  std::string Shell(const std::string& script) const {
    return OutputOf(
        {.argv = {"bash", "-ec", script},
         .environment = {{"PATH", prefix_ + "/bin:/usr/bin:/bin"},
                         {"PKG_CONFIG_PATH", prefix_ + "/lib/pkgconfig"}},
         .directory = scratch_.path()});
  }

  // What Tab offers for the last of the words after `heapsift`.
  Words Complete(const std::string& words) const {
    return Lines(
        Shell(". moved/share/bash-completion/completions/heapsift\n"
              "COMP_WORDS=(heapsift " +
              words +
              ")\n"
              "COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
              "_heapsift; printf '%s\\n' \"${COMPREPLY[@]}\""));
  }

  ScratchDirectory scratch_;
  std::string prefix_ = scratch_.Path("moved");
};

TEST_P(PackageTest, ProfilesPythonWithEachLibrary) {
  for (const std::string allocator : {"system", "tcmalloc", "jemalloc"}) {
    Shell(absl::Substitute(
        "heapsift run --allocator $0 -o $0 -- python3 -c 'bytearray(50 << 20)'",
        allocator));
    const Profile profile =
        ReadProfile(FindProfiles(scratch_.Path(allocator)).at(0));
    EXPECT_GE(profile.Under("Py_BytesMain").alloc_space, 50 << 20) << allocator;
  }
  EXPECT_THAT(Shell("heapsift check -- python3"),
              HasSubstr("Profiling will work"));
}

TEST_P(PackageTest, HasOneVersionAndALicence) {
  const std::string version = Shell("pkg-config --modversion heapsift");
  EXPECT_THAT(version, MatchesRegex("[0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_EQ(Shell("heapsift --version"), "heapsift " + version);
  EXPECT_EQ(Shell("dpkg-deb --field " + Deb() + " Version"), version);
  EXPECT_THAT(ReadFile(prefix_ + "/share/doc/heapsift/LICENSE"),
              HasSubstr("Apache License"));
}

TEST_P(PackageTest, PkgConfigLeadsToTheHeaderAndTheLibrary) {
  WriteFile(scratch_.Path("caller.c"), R"(
#include <heapsift/heapsift.h>
int main(void) { char path[4096]; return heapsift_dump(path, sizeof path); }
)");
  Shell(
      "gcc caller.c $(pkg-config --cflags --libs heapsift) -o caller\n"
      "LD_PRELOAD=$(pkg-config --variable=preload heapsift) ./caller");
  EXPECT_EQ(FindProfiles(scratch_.path(), "api").size(), 1U);
}

TEST_P(PackageTest, CompletesCommandsFlagsAndValues) {
  EXPECT_THAT(Complete("''"), IsSupersetOf({"run", "check", "ps", "dump", "top",
                                            "serve", "set", "--version"}));
  EXPECT_THAT(Complete("dump --o"),
              testing::UnorderedElementsAre("--output", "--older-than"));
  EXPECT_THAT(Complete("run --method l"), ElementsAre("libunwind", "libgcc"));
  EXPECT_THAT(Complete("run --allocator = t"), ElementsAre("tcmalloc"));
  EXPECT_THAT(Complete("run --exit-profiles f"), ElementsAre("first"));
  EXPECT_THAT(Complete("run -- pytho"), Contains("python3"));
  EXPECT_THAT(Complete("run -- python3 --"), IsEmpty());
}

TEST_P(PackageTest, TheManPageHasEveryCommandAndFlag) {
  const std::string page =
      Shell(R"(zcat moved/share/man/man1/heapsift.1.gz | sed 's/\\-/-/g')");
  for (const std::string& command : Complete("''")) {
    EXPECT_THAT(page, HasSubstr(command));
    if (command.starts_with('-')) continue;
    for (const std::string& flag : Complete(command + " --")) {
      EXPECT_THAT(page, HasSubstr(flag));
    }
  }
}

// Each library that a binary names is in the package, or in one that it needs.
TEST_P(PackageTest, BringsOrDependsOnWhatItLoads) {
  const Words elsewhere = Lines(Shell(
      "for file in moved/bin/* moved/lib/*.so; do objdump -p $file; done |\n"
      "  awk '$1 == \"NEEDED\" { print $2 }' | sort -u |\n"
      "  while read name; do [ -e moved/lib/heapsift/$name ] || echo $name; "
      "done"));
  ASSERT_THAT(elsewhere, Contains("libc.so.6"));
  const std::string depended_on =
      Shell("dpkg-deb --field " + Deb() +
            " Depends | tr , '\\n' | awk '{ print $1 }' | xargs dpkg -L");
  for (const std::string& name : elsewhere) {
    EXPECT_THAT(depended_on, HasSubstr("/" + name + "\n"));
  }
  if (GetParam() == "deb") return;
  for (const std::string& line :
       Lines(Shell("ldd moved/bin/heapsift | grep -E 'absl|httplib'"))) {
    EXPECT_THAT(line, HasSubstr("=> " + prefix_));
  }
}

INSTANTIATE_TEST_SUITE_P(Packages, PackageTest,
                         testing::Values("deb", "tarball"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test

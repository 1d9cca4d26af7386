// Unpacks each package away from the checkout, and uses every part of it.

#include <unistd.h>

#include <filesystem>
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
using testing::Not;

using Words = std::vector<std::string>;

std::string Deb() { return Runfile("packaging/heapsift.deb"); }
std::string Rpm() { return Runfile("packaging/heapsift.rpm"); }

// systemd joins several such directories with colons in a variable, which a
// unit may use as a path.
TEST(DropInTest, NamesNoDirectoryOfTheUnit) {
  const std::string manual = ReadFile(Runfile("docs/deploying.md"));
  EXPECT_THAT(manual, HasSubstr("[Service]\nEnvironment=LD_PRELOAD="));
  EXPECT_THAT(Lines(manual),
              Not(Contains(MatchesRegex("[A-Za-z]+Directory=.*"))));
}

class PackageTest : public testing::TestWithParam<std::string> {
 protected:
  PackageTest() {
    if (GetParam() == "deb") {
      Shell("dpkg-deb -x " + Deb() + " . && mv usr moved");
    } else if (GetParam() == "rpm") {
      Shell("rpm2cpio " + Rpm() + " | cpio -id --quiet && mv usr moved");
    } else {
      Shell("tar -xf " + Runfile("packaging/heapsift.tar.gz") +
            " && mv heapsift-* moved");
    }
  }

  std::string Shell(const std::string& script) const {
    return OutputOf(
        {.argv = {"bash", "-ec", script},
         .environment = {{"PATH", prefix_ + "/bin:/usr/bin:/bin"},
                         {"PKG_CONFIG_PATH", prefix_ + "/lib/pkgconfig:" +
                                                 prefix_ + "/lib64/pkgconfig"}},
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
  const std::string licenses = prefix_ + "/share/doc/heapsift/licenses/";
  EXPECT_THAT(ReadFile(licenses + "LGPL-2.1"), HasSubstr("LESSER"));
  EXPECT_THAT(ReadFile(licenses + "libdw-dev"), HasSubstr("elfutils"));
  EXPECT_THAT(Lines(ReadFile(licenses + "VERSIONS")),
              Contains(MatchesRegex("libc6-dev 2\\..+")));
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

TEST_P(PackageTest, CompletesAFlagAsItsCommandMeansIt) {
  EXPECT_THAT(Complete("top --sort ''"),
              ElementsAre("heap", "calls", "allocated"));
  EXPECT_THAT(Complete("ps --sort p"),
              ElementsAre("peak", "pid", "ppid", "program"));
  EXPECT_THAT(Complete("run --mappings ''"), ElementsAre("0", "1"));
  EXPECT_THAT(Complete("dump --mappings --pe"), ElementsAre("--peak"));
  EXPECT_THAT(Complete("why --by ''"), ElementsAre("thread"));
  EXPECT_THAT(Complete("why --sysroot mov"), ElementsAre("moved"));
  EXPECT_THAT(Complete("top --interval ''"), IsEmpty());
  EXPECT_THAT(Complete("attach --dump"),
              ElementsAre("--dump-every", "--dump-growth"));
  EXPECT_THAT(Complete("attach ''"), Contains(std::to_string(getpid())));
}

TEST_P(PackageTest, TheCommandTakesEveryOrderThatIsOffered) {
  for (const std::string command : {"ps", "top"}) {
    const Words orders = Complete(command + " --sort ''");
    ASSERT_THAT(orders, Not(IsEmpty()));
    for (const std::string& order : orders) {
      EXPECT_THAT(Shell(absl::Substitute("heapsift $0 --sort $1 --ledger-dir . "
                                         "no-such-program 2>&1 || true",
                                         command, order)),
                  Not(HasSubstr("--sort")));
    }
  }
}

TEST_P(PackageTest, TheManPageFormatsWithoutWarnings) {
  const std::string page = Shell(
      "MANWIDTH=80 man --warnings=w -l "
      "moved/share/man/man1/heapsift.1.gz 2>warnings");
  EXPECT_THAT(page, HasSubstr("HEAPSIFT_SAMPLE_BYTES"));
  EXPECT_THAT(ReadFile(scratch_.Path("warnings")), IsEmpty());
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

// The program names nothing that heapsift defines.
TEST_P(PackageTest, PkgConfigLinksItAsMallocUnderAsNeeded) {
  WriteFile(scratch_.Path("service.c"), R"(
int asprintf(char** text, const char* format, ...);
int PlantedLeak(void) { char* text; return asprintf(&text, "%*s", 16 << 20, ""); }
int main(void) { return PlantedLeak() < 0; }
)");
  for (const std::string name : {"malloc", "tcmalloc"}) {
    const std::string linked =
        Shell(absl::Substitute("gcc -Wl,--as-needed $$(pkg-config --libs "
                               "heapsift-$0) service.c -o service\n"
                               "HEAPSIFT_OUTPUT=$0 ./service\n"
                               "heapsift run -o run-$0 -- ./service\n"
                               "ldd service; heapsift check -- ./service",
                               name));
    const std::string file =
        name == "malloc" ? "libheapsift.so" : "libheapsift_tcmalloc.so";
    EXPECT_THAT(linked, HasSubstr(file + " => " + prefix_));
    EXPECT_THAT(linked, HasSubstr(file + " (chosen) loads"));
    for (const std::string& directory : {name, "run-" + name}) {
      const Words profiles = FindProfiles(scratch_.Path(directory), "exit");
      ASSERT_EQ(profiles.size(), 1U) << directory;
      EXPECT_NEAR(ReadProfile(profiles[0]).Under("PlantedLeak").inuse_space,
                  16 << 20, 1 << 20)
          << directory;
    }
  }
}

TEST_P(PackageTest, HasTheShimUnderItsNameForJemallocToo) {
  EXPECT_EQ(
      std::filesystem::read_symlink(prefix_ + "/lib/libheapsift_jemalloc.so"),
      "libheapsift.so");
}

// So that it installs on old systems too.
TEST_P(PackageTest, NeedsOnlyTheGlibcThatTheShimNeeds) {
  EXPECT_THAT(Shell("readelf -ld moved/bin/heapsift"),
              testing::Not(testing::ContainsRegex("NEEDED|INTERP")));
  if (GetParam() == "tarball") return;
  const std::string needs =
      GetParam() == "deb"
          ? Shell("dpkg-deb --field " + Deb() + " Depends")
          : Shell("rpm --dbpath $PWD/db -qpR " + Rpm() + " | grep -v ^rpmlib");
  const std::string oldest =
      Lines(Shell("{ echo 2.17; objdump -p moved/lib/libheapsift.so |\n"
                  "  sed -n 's/.* 0x00 .* GLIBC_//p'; } | sort -V"))
          .back();
  EXPECT_EQ(needs, GetParam() == "deb" ? "libc6 (>= " + oldest + ")\n"
                                       : "glibc >= " + oldest + "\n");
}

INSTANTIATE_TEST_SUITE_P(Packages, PackageTest,
                         testing::Values("deb", "rpm", "tarball"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test

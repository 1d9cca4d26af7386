// `heapsift run --allocator`.

#include "tests/cli/heapsift_run.h"
#include "tests/harness/allocators.h"

namespace heapsift::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::EndsWith;

TEST_F(HeapsiftRun, ProfilesOnTheChosenAllocator) {
  for (const auto& [name, file] : {std::pair("system", "libc.so"),
                                   {"tcmalloc", kTcmalloc},
                                   {"JeMalloc", kJemalloc}}) {
    const Outcome run =
        Profile({"--allocator", name, "--verbose", "--", subject_, "leak"});
    EXPECT_TRUE(run.ok()) << run;
    EXPECT_THAT(run.err, ContainsRegex(std::string("allocator [^,]*") + file));
    EXPECT_THAT(run.err, HasSubstr("LeakBlock"));
  }
}

TEST_F(HeapsiftRun, PreloadsJemallocUnlessItIsPreloadedAlready) {
  const std::vector<std::string> arguments = {"--allocator=jemalloc", "--",
                                              "printenv", "LD_PRELOAD"};
  EXPECT_THAT(Profile(arguments, Preload("libm.so.6")).out,
              EndsWith("/libheapsift.so:libjemalloc.so.2:libm.so.6\n"));
  EXPECT_THAT(Profile(arguments, Preload(kJemalloc)).out,
              EndsWith("/libheapsift.so:libjemalloc.so.2\n"));
}

TEST_F(HeapsiftRun, PreloadsNoJemallocForAProgramThatLinksOne) {
  EXPECT_THAT(Profile({"--allocator=jemalloc", "--",
                       Runfile("tests/cli/print_preload")})
                  .out,
              EndsWith("/libheapsift.so\n"));
}

TEST_F(HeapsiftRun, NamesThePackageOfAnAllocatorThatCannotBeLoaded) {
  for (const auto& [name, file, package] :
       {std::tuple("tcmalloc", kTcmalloc, "libtcmalloc-minimal4"),
        {"jemalloc", kJemalloc, "libjemalloc2"}}) {
    // The loader stops at the first file with the name, even an empty one.
    WriteFile(scratch_.Path(file), "");
    const Outcome run = Profile({"--allocator", name, "--", "echo", "ran"},
                                {{"LD_LIBRARY_PATH", scratch_.path()}});
    EXPECT_EQ(run.exit_code, 125);
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(Lines(run.err),
                ElementsAre(AllOf(HasSubstr("is not installed"),
                                  HasSubstr(file), HasSubstr(package))));
  }
}

}  // namespace
}  // namespace heapsift::test

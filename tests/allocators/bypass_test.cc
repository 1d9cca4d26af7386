// A library that the program's malloc never reaches says so, once.

#include <string>

#include "tests/allocators/subjects.h"

namespace heapsift::test {
namespace {

class BypassTest : public testing::TestWithParam<std::string> {
 protected:
  std::string library_ = Runfile("malloc_hooks/" + GetParam() + ".so");
};

TEST_P(BypassTest, NamesAnAllocatorThatIsPreloadedFirst) {
  for (const char* allocator : {kJemalloc, kMimalloc, kTcmalloc}) {
    SCOPED_TRACE(allocator);
    const ProfiledRun run = RunSubject("leaker", Preload(allocator, library_));
    ExpectOneMessage(run, allocator);
    EXPECT_THAT(run.outcome().err, testing::HasSubstr("LD_PRELOAD"));
  }
}

TEST_P(BypassTest, NamesAnAllocatorInTheExecutable) {
  ExpectOneMessage(RunSubject("leaker_with_static_tcmalloc", Preload(library_)),
                   "executable");
}

TEST_P(BypassTest, IsSilentWhenAnEarlierMallocForwards) {
  // The jemalloc library would say that jemalloc is missing.
  const std::string ours = library_ + ":" + kJemalloc;
  for (const auto& [program, environment] :
       {std::pair("leaker", Preload(Subject("libforwarder.so"), ours)),
        {"leaker_with_forwarder", Preload(ours)}}) {
    SCOPED_TRACE(program);
    const ProfiledRun run = RunSubject(program, environment);
    EXPECT_EQ(run.outcome().err, "");
    EXPECT_EQ(run.ExitProfile().Under("LeakBlock"), kLeakedBlock);
  }
}

INSTANTIATE_TEST_SUITE_P(Libraries, BypassTest,
                         testing::Values("libheapsift", "libheapsift_jemalloc",
                                         "libheapsift_tcmalloc"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test

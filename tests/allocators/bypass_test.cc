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
  for (const auto& [program, environment] :
       {std::pair("leaker", Preload(Subject("libforwarder.so"), library_)),
        {"leaker_with_forwarder", Preload(library_)}}) {
    SCOPED_TRACE(program);
    const ProfiledRun run = RunSubject(program, environment);
    EXPECT_EQ(run.outcome().err, "");
    EXPECT_EQ(run.ExitProfile().Under("LeakBlock"), kLeakedBlock);
  }
}

INSTANTIATE_TEST_SUITE_P(Libraries, BypassTest,
                         testing::Values("libheapsift", "libheapsift_tcmalloc"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test

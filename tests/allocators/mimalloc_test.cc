// Allocators that export more than the malloc family, as mimalloc does.

#include <string>

#include "tests/allocators/subjects.h"

namespace heapsift::test {
namespace {

class MimallocTest : public testing::TestWithParam<std::string> {
 protected:
  std::string library_ = Runfile("malloc_hooks/" + GetParam() + ".so");
};

TEST_P(MimallocTest, CopiesAreCountedAndCanBeFreed) {
  const Profile profile =
      RunSubject("copier", RecordEverything(Preload(
                               library_, Subject("libcopying_allocator.so"))))
          .ExitProfile();
  EXPECT_EQ(profile.Under("ViaStrdup"), (Values{2, 14, 1, 7}));
  EXPECT_EQ(profile.Under("ViaStrndup"), (Values{2, 8, 1, 4}));
  EXPECT_EQ(profile.Under("ViaWcsdup"), (Values{2, 24, 1, 12}));
  EXPECT_EQ(profile.Under("ViaRealpath").inuse_objects, 1);
}

TEST_P(MimallocTest, ItsOwnFunctionsAreCounted) {
  ExpectPrintedTotals(
      RunSubject("mi_caller", RecordEverything(Preload(library_))));
}

INSTANTIATE_TEST_SUITE_P(Libraries, MimallocTest,
                         testing::Values("libheapsift", "libheapsift_tcmalloc"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test

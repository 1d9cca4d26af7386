#include "cli/holders/paths.h"

#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_join.h"

namespace heapsift::cli {
namespace {

TEST(PathsTest, ARecursiveStructureHasFewPaths) {
  Paths paths;
  const int member = 0;
  const StepId child = paths.Step("->child", &member);
  PathId path = paths.Start(Holder::kVariable, "tree");
  for (int i = 0; i < 1000; ++i)
    path = paths.Spread(paths.Spread(paths.Extend(path, child)));
  EXPECT_EQ(absl::StrJoin(paths.HolderOf(path).steps, ""), "tree->child[*]");
}

TEST(PathsTest, ALongPathStandsForAllBehindIt) {
  Paths paths;
  PathId path = paths.Start(Holder::kVariable, "chain");
  for (int i = 0; i < 1000; ++i)
    path = paths.Extend(path, paths.Step(std::to_string(i), nullptr));
  EXPECT_EQ(paths.HolderOf(path).steps.size(), Paths::kDeepest);
}

}  // namespace
}  // namespace heapsift::cli

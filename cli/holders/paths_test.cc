#include "cli/holders/paths.h"

#include <gtest/gtest.h>

#include <array>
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

TEST(PathsTest, ALongCycleIsShownOnce) {
  Paths paths;
  const std::array<std::string, 5> cycle = {".task", ".loop", ".timers",
                                            ".future", ".wake"};
  PathId path = paths.Start(Holder::kVariable, "done");
  for (size_t i = 0; i <= 100 * cycle.size(); ++i) {
    const std::string& member = cycle.at(i % cycle.size());
    path = paths.Extend(path, paths.Step(member, &member));
  }
  EXPECT_EQ(absl::StrJoin(paths.HolderOf(path).steps, ""),
            "done.task.loop.timers.future.wake.task");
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

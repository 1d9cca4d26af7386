// scripts/check-order, on a tiny tree that starts out in order.

#include <filesystem>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace heapsift::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr char kLayers[] = R"(# Lowest first.
base/
cli/left/ cli/right/  # Peers.
cli/left/top
)";

class CheckOrderTest : public testing::Test {
 protected:
  CheckOrderTest() {
    WriteFile(root_.Path("LAYERS"), kLayers);
    Write("base/a.h", {"absl/types/span.h"});
    Write("base/b.h", {"base/a.h"});
    Write("base/b.cc", {"base/b.h"});
    Write("cli/left/deep/l.h", {"base/b.h"});
    Write("cli/right/r.h", {"base/a.h"});
    Write("cli/left/top.cc", {"cli/left/deep/l.h", "cli/right/r.h"});
  }

  void Write(const std::string& name, const std::vector<std::string>& headers) {
    const std::filesystem::path path = root_.Path(name);
    std::filesystem::create_directories(path.parent_path());
    std::string text;
    for (const std::string& header : headers) {
      text += "#include \"" + header + "\"\n";
    }
    WriteFile(path, text);
  }

  std::vector<std::string> Faults() const {
    const Outcome outcome =
        RunCommand({.argv = {Runfile("scripts/check-order"), root_.path()}});
    EXPECT_EQ(outcome.exit_code, outcome.err.empty() ? 0 : 1) << outcome;
    return Lines(outcome.err);
  }

  ScratchDirectory root_;
};

TEST_F(CheckOrderTest, PassesATreeInOrderWhateverItsTestsInclude) {
  Write("base/a_test.cc", {"cli/right/r.h", "gtest/gtest.h"});
  Write("unwind/fuzz/target.cc", {"cli/right/r.h"});
  Write("tests/helper.h", {"cli/right/r.h"});
  EXPECT_THAT(Faults(), IsEmpty());
}

TEST_F(CheckOrderTest, RefusesAnIncludeFromALaterLine) {
  Write("base/c.cc", {"base/a.h", "cli/right/r.h"});
  EXPECT_THAT(Faults(), ElementsAre("base/c.cc:2: includes cli/right/r.h, but "
                                    "LAYERS has cli/right/ after base/"));
}

TEST_F(CheckOrderTest, RefusesAnIncludeOfAPeer) {
  Write("cli/left/m.h", {"cli/right/r.h"});
  EXPECT_THAT(Faults(),
              ElementsAre("cli/left/m.h:1: includes cli/right/r.h, but LAYERS "
                          "has cli/right/ beside cli/left/"));
}

TEST_F(CheckOrderTest, RefusesAFileWithNoPlace) {
  Write("cli/stray.h", {});
  EXPECT_THAT(Faults(),
              ElementsAre("cli/stray.h: no entry of LAYERS covers it"));
}

// No header includes itself here: the circle closes through a.cc.
TEST_F(CheckOrderTest, RefusesACycleInsideOneEntry) {
  Write("base/a.cc", {"base/b.h"});
  EXPECT_THAT(Faults(), UnorderedElementsAre(
                            "include cycle between:", "  base/a", "  base/b"));
}

TEST_F(CheckOrderTest, RefusesAnIncludeThatItCannotPlace) {
  Write("base/c.cc", {"../cli/right/r.h"});
  EXPECT_THAT(Faults(), ElementsAre("base/c.cc:1: ../cli/right/r.h is not the "
                                    "path of a product file from the root"));
}

TEST_F(CheckOrderTest, RefusesStaleAndRepeatedEntries) {
  WriteFile(root_.Path("LAYERS"),
            std::string(kLayers) + "cli/gone cli/left/top\n");
  EXPECT_THAT(Faults(), ElementsAre("LAYERS:5: cli/left/top is listed twice",
                                    "LAYERS:5: cli/gone covers no file"));
}

}  // namespace
}  // namespace heapsift::test

#include "cli/sources/targets.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

namespace heapsift::cli {
namespace {

// In seconds.
ListedProcess Lived(double from, double to, Ending ending = Ending::kExit) {
  const auto nanos = [](double seconds) {
    return static_cast<int64_t>(1e9 * seconds);
  };
  LedgerHeader header;
  header.process.start_nanos = header.process.start_monotonic_nanos =
      nanos(from);
  header.end_monotonic_nanos = nanos(to);
  header.ending = ending;
  return {.program = "worker", .start_nanos = nanos(from), .header = header};
}

// A letter for each child: y if it is of the last generation.
std::string Members(const ListedProcess& parent,
                    const std::vector<ListedProcess>& children) {
  std::vector<const ListedProcess*> listed;
  listed.reserve(children.size());
  for (const ListedProcess& child : children) listed.push_back(&child);
  const LastGeneration generation(parent, listed);
  std::string members;
  for (const ListedProcess& child : children)
    members += generation.Has(child) ? 'y' : 'n';
  return members;
}

TEST(LastGenerationTest, LeavesOutOnlyWorkersThatWereReplaced) {
  const ListedProcess master = Lived(0, 100);
  // Recycled, and reloaded.
  EXPECT_EQ(Members(master, {Lived(1, 50), Lived(51, 99)}), "ny");
  EXPECT_EQ(Members(master,
                    {Lived(1, 52), Lived(1, 55), Lived(50, 99), Lived(51, 99)}),
            "nnyy");
  // One is restarted just before the end.
  EXPECT_EQ(Members(master, {Lived(1, 99.9), Lived(1, 98), Lived(99, 99.9)}),
            "yny");
  // The parts of one job end in their own time.
  EXPECT_EQ(Members(master, {Lived(1, 3), Lived(1.1, 40), Lived(1.2, 99)}),
            "yyy");
  EXPECT_EQ(Members(master, {Lived(1, 9, Ending::kUnknown), Lived(50, 99),
                             Lived(50, 99, Ending::kExec)}),
            "yyn");
}

}  // namespace
}  // namespace heapsift::cli

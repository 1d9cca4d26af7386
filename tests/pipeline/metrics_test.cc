// The server's metrics for a real process, under a clock that the test sets.

#include "cli/serve/metrics.h"

#include <sys/prctl.h>

#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

TEST(MetricsTest, ScansPagesOnlyInItsTurn) {
  const ScratchDirectory directory;
  const Process process(
      Profiled({.argv = {Runfile("tests/pipeline/two_leaks"), "untouched"},
                // A huge page would make the blocks resident.
                .before_exec = [] { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); }},
               directory.path()));
  cli::Processes processes(std::to_string(process.pid()), "");
  cli::Turns page_turns(1);
  int64_t now = 0;
  cli::Metrics metrics(processes, page_turns, [&] { return now; });
  const auto growth = [&] {
    const std::string text = metrics.Fetch(0).value_or("");
    const size_t series = text.find("growth_bytes_per_second{");
    return series != std::string::npos
               ? std::stod(text.substr(text.find(' ', series)))
               : 0;
  };

  absl::StatusOr<cli::Turns::Turn> other_reader = page_turns.Take();
  double requested = 0;
  ASSERT_TRUE(WaitUntil([&] {
    now += 100 * kNanosPerSecond;
    return (requested = growth()) > 0;
  }));
  other_reader->reset();
  EXPECT_EQ(growth(), requested);
  // Only the pages show how little of it is resident.
  now += 10 * kNanosPerSecond;
  EXPECT_LT(growth(), requested / 10);
}

}  // namespace
}  // namespace heapsift::test

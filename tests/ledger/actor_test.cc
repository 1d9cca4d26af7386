#include "tests/ledger/actor_test.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace heapsift::test {

Command ActorTest::Actor(const std::string& steps,
                         Environment environment) const {
  std::vector<std::string> argv = absl::StrSplit(steps, ' ');
  argv.insert(argv.begin(), Runfile("tests/ledger/actor"));
  environment.emplace("HEAPSIFT_LEDGER_DIR", ledgers());
  return Profiled({.argv = argv, .environment = environment}, output());
}

Outcome ActorTest::Run(const std::string& steps,
                       Environment environment) const {
  Outcome outcome = RunCommand(Actor(steps, std::move(environment)));
  EXPECT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(outcome.err, "");
  return outcome;
}

void AwaitWaiting(const Process& actor, size_t times) {
  const auto waiting = [&] {
    // The end of a line may come in a write of its own.
    std::string out = actor.out();
    out.resize(out.rfind('\n') + 1);
    return std::cmp_greater_equal(std::ranges::count(Lines(out), "waiting"),
                                  times);
  };
  WaitUntil([&] { return waiting() || !actor.Running(); });
  if (!waiting()) {
    throw std::runtime_error(testing::PrintToString(actor.Wait()));
  }
}

Outcome Finish(const Process& actor) {
  actor.Signal(SIGUSR1);
  Outcome outcome = actor.Wait();
  EXPECT_TRUE(outcome.ok()) << outcome;
  return outcome;
}

int Rounds(int quick, int full) {
  return std::getenv("LONG_TESTS") != nullptr ? full : quick;
}

void ReadSoundLedger(const std::string& path, Snapshot& snapshot) {
  const File file = File::OpenForReading(path.c_str());
  const ReadStatus status = TakeSnapshot(FileSource(file), snapshot);
  if (status != ReadStatus::kOk) {
    throw std::runtime_error(
        absl::StrCat(path, ": status ", static_cast<int>(status)));
  }
  const auto require_below = [](const Amount& amount, int64_t limit) {
    if (amount.objects < 0 || amount.objects > limit || amount.bytes < 0 ||
        amount.bytes > limit) {
      throw std::runtime_error(absl::StrCat("a site has ", amount.objects,
                                            " objects and ", amount.bytes,
                                            " bytes"));
    }
  };
  for (const Snapshot::Site& site : snapshot.sites) {
    require_below(site.allocated, kMiB * kMiB);
    require_below(site.live, 256 * kMiB);
    require_below(site.at_peak, 256 * kMiB);
  }
}

}  // namespace heapsift::test

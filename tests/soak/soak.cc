// Runs each real program under each library, dumping it from inside and outside
// and asking `why` all the while. Start it with scripts/soak.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "profiler/format/header.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/why.h"
#include "tests/soak/services.h"

namespace heapsift::test {
namespace {

using Clock = std::chrono::steady_clock;

const std::string kLibraries[] = {"shim", "replacement"};
constexpr double kMiB = 1 << 20;
constexpr size_t kKeptProfiles = 6;

std::chrono::seconds TimeForEachCase() {
  const char* minutes = std::getenv("SOAK_MINUTES");
  return std::chrono::seconds(60 *
                              (minutes != nullptr ? std::stoi(minutes) : 30) /
                              (std::size(kServices) * std::size(kLibraries)));
}

// The private tables are as large as their mirror. What else the profiler might
// leak, such as a dump's buffers, shows only in the resident size.
struct Reading {
  double tables_mib;
  double resident_mib;
  uint64_t samples;
};

LedgerHeader HeaderOf(const std::string& ledger) {
  const File file = File::OpenForReading(ledger.c_str());
  LedgerHeader header{};
  EXPECT_EQ(ReadLedgerHeader(FileSource(file), header), ReadStatus::kOk);
  return header;
}

Reading TakeReading(const std::string& ledger, pid_t pid) {
  const LedgerHeader header = HeaderOf(ledger);
  double size = 0;
  double resident = 0;
  std::istringstream(ReadFile("/proc/" + std::to_string(pid) + "/statm")) >>
      size >> resident;
  return {static_cast<double>(header.end) / kMiB,
          resident * getpagesize() / kMiB, header.totals.samples};
}

// The least in one quarter of the run, since a leak raises the floor.
double Floor(const std::vector<Reading>& readings, size_t quarter,
             double Reading::*value) {
  const auto at = [&](size_t i) {
    return readings.begin() + readings.size() * i / 4;
  };
  return *std::ranges::min_element(at(quarter - 1), at(quarter), {}, value).*
         value;
}

class Soak
    : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  Soak() {
    ShareWithAllUsers(output_.path());
    ShareWithAllUsers(ledgers_.path());
  }

  Command Launcher() const {
    Environment environment = {
        {"HEAPSIFT_OUTPUT", output_.path()},
        {"HEAPSIFT_LEDGER_DIR", ledgers_.path()},
        {"HEAPSIFT_DUMP_SIGNAL", "RTMIN+3"},
        {"HEAPSIFT_DUMP_EVERY", "3s"},
        {"HEAPSIFT_KEEP", std::to_string(kKeptProfiles)}};
    // The shim runs as most people run it; the replacement has guards too.
    if (std::get<1>(GetParam()) == "replacement") {
      environment.merge(Preload(ReplacementPath()));
      environment["HEAPSIFT_GUARD_EVERY"] = "100000";
    }
    return Profiled({.argv = {}, .environment = environment}, output_.path());
  }

  bool DumpsOnSignal(pid_t pid) const {
    const auto newest = [&] {
      const std::vector<std::string> paths =
          FindProfiles(output_.path(), "signal", pid);
      return paths.empty() ? "" : paths.back();
    };
    const std::string before = newest();
    return kill(pid, SIGRTMIN + 3) == 0 &&
           WaitUntil([&] { return newest() > before; });
  }

  ScratchDirectory output_;
  ScratchDirectory ledgers_;
};

TEST_P(Soak, NoCrashNoHangAndFlatMemory) {
  const auto end = Clock::now() + TimeForEachCase();
  const auto service =
      StartService(std::get<0>(GetParam()), Launcher(), TimeForEachCase());
  const pid_t pid = service->pid();
  std::vector<Reading> readings;
  for (int64_t allocated = 0; Clock::now() < end;) {
    service->Work();
    ASSERT_TRUE(DumpsOnSignal(pid));
    // nginx's master may have no ledger before its first reload.
    if (FindLedgers(ledgers_.path(), pid).empty() && readings.empty()) continue;
    readings.push_back(TakeReading(LedgerOf(ledgers_.path(), pid), pid));
    ASSERT_GT(Why(pid, {"--tree", "--no-dwarf"}).Rss(), 0);
    if (readings.size() % 3 != 1) continue;
    const Values total = OutsideDump(pid).Read().Total();
    ASSERT_GE(total.alloc_space, std::exchange(allocated, total.alloc_space));
    ASSERT_GE(total.inuse_space, 0);
  }
  EXPECT_THAT(service->Stop(),
              testing::Not(testing::ContainsRegex("heapsift:|\\[alert\\]")));
  // A heap of some size keeps its ledger.
  for (const std::string& ledger : FindLedgers(ledgers_.path(), pid))
    EXPECT_TRUE(HeaderOf(ledger).ended_cleanly());
  EXPECT_LE(FindLedgers(ledgers_.path()).size(), 32U);
  EXPECT_LE(FindProfiles(output_.path(), "signal", pid).size(), kKeptProfiles);

  ASSERT_GE(readings.size(), 4U) << "too short a run to judge memory";
  const auto floors = [&](double Reading::*value) {
    return std::pair(Floor(readings, 2, value), Floor(readings, 4, value));
  };
  const auto [tables_early, tables_late] = floors(&Reading::tables_mib);
  const auto [resident_early, resident_late] = floors(&Reading::resident_mib);
  absl::PrintF(
      "%d rounds, %d samples; from the second quarter to the last, tables "
      "%.2f -> %.2f MiB, RSS %.0f -> %.0f MiB\n",
      readings.size(), readings.back().samples, tables_early, tables_late,
      resident_early, resident_late);
  // Stacks are kept for good, and rare ones keep turning up.
  EXPECT_LE(tables_late, tables_early + 2);
  EXPECT_LE(resident_late, resident_early * 1.25 + 8);
}

INSTANTIATE_TEST_SUITE_P(, Soak,
                         testing::Combine(testing::ValuesIn(kServices),
                                          testing::ValuesIn(kLibraries)),
                         [](const auto& info) {
                           return absl::StrFormat("%s_%s",
                                                  std::get<0>(info.param),
                                                  std::get<1>(info.param));
                         });

}  // namespace
}  // namespace heapsift::test

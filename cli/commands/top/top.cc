#include "cli/commands/top/top.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/parse.h"
#include "base/system.h"
#include "cli/commands/top/report.h"
#include "cli/commands/top/screen.h"
#include "cli/exit_status.h"
#include "cli/names/name_cache.h"
#include "cli/text.h"
#include "profiler/snapshot/difference.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kShortestInterval = kNanosPerSecond / 10;
constexpr uint64_t kLongestInterval = 24 * 3600 * kNanosPerSecond;
constexpr size_t kDefaultSites = 10;
// Growth over a single interval is mostly sampling noise.
constexpr size_t kIntervalsCompared = 30;

// Reads a ledger again and again, and remembers enough to show growth.
class Watcher {
 public:
  Watcher(const Service& service, int64_t interval)
      : service_(service),
        interval_(interval),
        // No DWARF, since sites show only function names.
        names_({.dwarf = false, .warn = [this](const std::string& message) {
                  warnings_.insert(message);
                }}) {}

  absl::Status Read();
  // On the last reading.
  absl::StatusOr<std::vector<std::string>> Report(size_t max_sites);

  // As of the last reading.
  bool live() const { return last_.live; }
  int64_t NanosToNextReading() const {
    return std::max<int64_t>(
        0, readings_.back().nanos + interval_ - ClockNanos(CLOCK_MONOTONIC));
  }
  // Held back, since a refresh would erase them.
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  struct Earlier {
    int64_t nanos;
    Baseline baseline;
    bool from_birth_times = false;
  };

  const Service& service_;
  const int64_t interval_;
  std::set<std::string> warnings_;
  NameCache names_;
  Reading last_;
  std::deque<Earlier> readings_;  // Growth is since the first.
};

absl::Status Watcher::Read() {
  absl::StatusOr<Reading> reading = service_.Read(Depth::kSites, names_);
  if (!reading.ok()) return reading.status();
  last_ = *std::move(reading);
  std::optional<Baseline> older_blocks;
  if (!last_.live && readings_.empty()) {
    // It will never change, so only the blocks' ages can show what grew.
    reading = service_.Read(Depth::kSamples, names_);
    if (!reading.ok()) return reading.status();
    CountOnlyOlder(reading->snapshot, reading->now_nanos - interval_);
    older_blocks.emplace(reading->snapshot);
  }
  const int64_t now = ClockNanos(CLOCK_MONOTONIC);
  if (older_blocks) {
    readings_.push_back(
        {now - interval_, *std::move(older_blocks), /*from_birth_times=*/true});
  }
  if (readings_.size() > kIntervalsCompared) readings_.pop_front();
  readings_.push_back({now, Baseline(last_.snapshot)});
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Watcher::Report(size_t max_sites) {
  Comparison comparison;
  if (readings_.size() > 1) {
    const Earlier& first = readings_.front();
    comparison = {&first.baseline, readings_.back().nanos - first.nanos,
                  first.from_birth_times};
  }
  return FormatReport(last_, comparison, max_sites);
}

// `sites` is 0 for the default, here and below.
absl::Status PrintOnce(Watcher& watcher, size_t sites) {
  if (watcher.live()) {
    std::this_thread::sleep_for(
        std::chrono::nanoseconds(watcher.NanosToNextReading()));
    if (absl::Status status = watcher.Read(); !status.ok()) return status;
  }
  const auto lines = watcher.Report(sites != 0 ? sites : kDefaultSites);
  if (!lines.ok()) return lines.status();
  for (const std::string& line : *lines) std::puts(line.c_str());
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
             ? absl::OkStatus()
             : absl::DataLossError("cannot write to standard output");
}

// Until the user quits or the process ends.
absl::Status Refresh(Watcher& watcher, size_t sites) {
  Screen screen;
  while (true) {
    const size_t fitting =
        (std::max(Screen::Height(), kReportOverhead + 2) - kReportOverhead) / 2;
    const auto lines =
        watcher.Report(sites != 0 ? std::min(sites, fitting) : fitting);
    if (!lines.ok()) return lines.status();
    Screen::Draw(*lines);
    if (!watcher.live() || !screen.Wait(watcher.NanosToNextReading())) {
      return absl::OkStatus();
    }
    if (watcher.NanosToNextReading() > 0) continue;
    if (absl::Status status = watcher.Read(); !status.ok()) return status;
  }
}

absl::Status Watch(const TopOptions& options, int64_t interval, size_t sites) {
  const absl::StatusOr<Service> service = Service::Open(options);
  if (!service.ok()) return service.status();
  Watcher watcher(*service, interval);
  absl::Status status = watcher.Read();
  if (!status.ok()) return status;
  status = watcher.live() && Screen::IsAvailable() ? Refresh(watcher, sites)
                                                   : PrintOnce(watcher, sites);
  for (const std::string& warning : watcher.warnings()) PrintMessage(warning);
  return status;
}

}  // namespace

int Top(const TopOptions& options) {
  const uint64_t interval = ParseDuration(options.interval).value_or(0);
  if (interval < kShortestInterval || interval > kLongestInterval) {
    return Fail(
        BadValue("--interval", options.interval, "a time from 100ms to 24h"),
        kUsageError);
  }
  const uint64_t sites = ParseCount(options.sites).value_or(0);
  if (sites == 0 && !options.sites.empty()) {
    return Fail(BadValue("--sites", options.sites, "a number above 0"),
                kUsageError);
  }
  const absl::Status status =
      Watch(options, static_cast<int64_t>(interval), sites);
  return status.ok() ? 0 : Fail(status);
}

}  // namespace heapsift::cli

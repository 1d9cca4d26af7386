#include "cli/commands/top/top.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "absl/strings/str_join.h"
#include "base/parse.h"
#include "base/system.h"
#include "cli/commands/top/report.h"
#include "cli/commands/top/screen.h"
#include "cli/exit_status.h"
#include "cli/json/json.h"
#include "cli/names/name_cache.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kShortestInterval = kNanosPerSecond / 10;
constexpr uint64_t kLongestInterval = 24 * 3600 * kNanosPerSecond;
constexpr size_t kDefaultSites = 10;
constexpr size_t kWidthInFiles = 140;

// `sites` is 0 for the default, here and below.
absl::Status PrintOnce(const Reading& reading, const TopOptions& options,
                       size_t sites) {
  const Explanation explanation(reading);
  if (sites == 0) sites = kDefaultSites;
  return PrintResult(
      options.json
          ? ExplanationAsJson(explanation, AsArguments(options), sites)
          : absl::StrJoin(FormatReport(explanation, sites, kWidthInFiles),
                          "\n") +
                "\n");
}

// Until the user quits or the process ends.
absl::Status Refresh(const Service& service, NameCache& names, int64_t interval,
                     size_t sites) {
  Screen screen;
  while (true) {
    const int64_t next = ClockNanos(CLOCK_MONOTONIC) + interval;
    const absl::StatusOr<Reading> reading = service.ReadGrowth(names);
    if (!reading.ok()) return reading.status();
    const Explanation explanation(*reading);
    do {
      const size_t fitting =
          (std::max(Screen::Height(), kReportOverhead + 2) - kReportOverhead) /
          2;
      Screen::Draw(FormatReport(explanation,
                                sites != 0 ? std::min(sites, fitting) : fitting,
                                Screen::Width()));
      if (!reading->live || !screen.Wait(std::max<int64_t>(
                                next - ClockNanos(CLOCK_MONOTONIC), 0)))
        return absl::OkStatus();
    } while (ClockNanos(CLOCK_MONOTONIC) < next);
  }
}

absl::Status Watch(const TopOptions& options, int64_t interval, size_t sites,
                   const SymbolizerOptions& naming) {
  if (IsProfileFile(options.target)) {
    const absl::StatusOr<Reading> reading =
        ReadProfileFile(options.target, options);
    return reading.ok() ? PrintOnce(*reading, options, sites)
                        : reading.status();
  }
  const absl::StatusOr<Service> service = Service::Open(options);
  if (!service.ok()) return service.status();
  NameCache names(naming);
  absl::StatusOr<Reading> reading = service->ReadGrowth(names);
  if (reading.ok() && reading->live && !options.json) {
    if (Screen::IsAvailable()) return Refresh(*service, names, interval, sites);
    std::this_thread::sleep_for(std::chrono::nanoseconds(interval));
    reading = service->ReadGrowth(names);
  }
  return reading.ok() ? PrintOnce(*reading, options, sites) : reading.status();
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
  // Held back, since a refresh would erase them.
  std::set<std::string> warnings;
  const absl::Status status = Watch(
      options, static_cast<int64_t>(interval), sites,
      {.dwarf = !options.no_dwarf,
       .search = options.search,
       .warn = [&](const std::string& message) { warnings.insert(message); }});
  for (const std::string& warning : warnings) PrintMessage(warning);
  return status.ok() ? 0 : Fail(status);
}

}  // namespace heapsift::cli

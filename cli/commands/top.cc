// `top`, which refreshes on a terminal and otherwise prints once.

#include "cli/render/top.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/parse.h"
#include "base/system.h"
#include "cli/analysis/churn.h"
#include "cli/analysis/explanation.h"
#include "cli/commands/commands.h"
#include "cli/commands/shared.h"
#include "cli/render/json.h"
#include "cli/sources/readings.h"
#include "cli/sources/source.h"
#include "cli/system/screen.h"
#include "cli/text.h"
#include "cli/usage/flags.h"

namespace heapsift::cli {
namespace {

constexpr size_t kSitesInPipe = 10;
constexpr size_t kWidthInPipe = 140;
constexpr uint64_t kShortestInterval = kNanosPerSecond / 10;
constexpr uint64_t kLongestInterval = 24 * 3600 * kNanosPerSecond;
// Calls are counted over so many refreshes, for enough samples.
constexpr size_t kRefreshesCounted = 5;

struct TopSettings {
  int64_t interval = 0;
  size_t sites = 0;                // 0 for the default.
  std::optional<Ranking> ranking;  // Empty for what is in use.
};

// Looks at one source again and again, and keeps what needs more than one look.
class TopSession {
 public:
  TopSession(const Source& source, const TopOptions& options,
             const TopSettings& settings, NameCache& names)
      : source_(source),
        options_(options),
        settings_(settings),
        names_(names) {}

  absl::Status Show();

 private:
  absl::StatusOr<Capture> Read();
  void Remember(const Capture& capture);
  std::optional<BusyLines> Rank(const Explanation& explanation) const;
  // Until the user quits or the process ends.
  absl::Status Refresh(Capture capture);
  absl::Status PrintOnce(Capture capture);

  const Source& source_;
  const TopOptions& options_;
  const TopSettings settings_;
  NameCache& names_;
  Watcher watcher_;
  std::deque<EarlierLook> looks_;
};

// Pages are read only if something grows, to show how much of that is resident.
absl::StatusOr<Capture> TopSession::Read() {
  absl::StatusOr<Capture> capture = source_.Read(Depth::kSamples, names_);
  if (!capture.ok() || !capture->root().live) return capture;
  watcher_.Complete(*capture);
  if (!settings_.ranking &&
      Explanation(*capture).verdict() == Verdict::kGrowing) {
    capture = source_.Read(Depth::kPages, names_);
    if (!capture.ok()) return capture;
    watcher_.Complete(*capture);
  }
  watcher_.Remember(*capture);
  return capture;
}

void TopSession::Remember(const Capture& capture) {
  if (!settings_.ranking) return;
  if (looks_.size() == kRefreshesCounted) looks_.pop_front();
  looks_.emplace_back(capture, Select(capture, QueryFor(options_, capture)));
}

std::optional<BusyLines> TopSession::Rank(
    const Explanation& explanation) const {
  if (!settings_.ranking) return std::nullopt;
  const Capture& capture = explanation.capture;
  const bool is_recent = capture.root().live && !looks_.empty() &&
                         looks_.front().SecondsUntil(capture) > 0;
  return BusyLines(explanation, *settings_.ranking,
                   is_recent ? &looks_.front() : nullptr);
}

absl::Status TopSession::Refresh(Capture capture) {
  Screen screen;
  for (int64_t next = ClockNanos(CLOCK_MONOTONIC) + settings_.interval;;) {
    {
      const Explanation explanation(capture, QueryFor(options_, capture));
      const std::optional<BusyLines> busy = Rank(explanation);
      do {
        const size_t fitting =
            (std::max(Screen::Height(), kTopOverhead + 2) - kTopOverhead) /
            (busy && Screen::Width() >= kWidthOfBusyLine ? 1 : 2);
        const size_t sites =
            settings_.sites != 0 ? std::min(settings_.sites, fitting) : fitting;
        Screen::Draw(busy
                         ? FormatTop(explanation, *busy, sites, Screen::Width())
                         : FormatTop(explanation, sites, Screen::Width()));
        if (!capture.root().live || !screen.Wait(std::max<int64_t>(
                                        next - ClockNanos(CLOCK_MONOTONIC), 0)))
          return absl::OkStatus();
      } while (ClockNanos(CLOCK_MONOTONIC) < next);
    }
    Remember(std::exchange(capture, {}));
    next = ClockNanos(CLOCK_MONOTONIC) + settings_.interval;
    absl::StatusOr<Capture> later = Read();
    if (!later.ok()) return later.status();
    capture = *std::move(later);
  }
}

absl::Status TopSession::PrintOnce(Capture capture) {
  // A rate is the present one, and so takes two looks.
  if (settings_.ranking && capture.root().live) {
    Remember(capture);
    std::this_thread::sleep_for(std::chrono::nanoseconds(settings_.interval));
    // If it has ended meanwhile and left nothing, the first look must do.
    if (absl::StatusOr<Capture> later = Read(); later.ok())
      capture = *std::move(later);
  }
  const Explanation explanation(capture, QueryFor(options_, capture));
  const std::optional<BusyLines> busy = Rank(explanation);
  const size_t sites = settings_.sites != 0 ? settings_.sites : kSitesInPipe;
  if (!options_.json) {
    return PrintResult(
        absl::StrJoin(busy ? FormatTop(explanation, *busy, sites, kWidthInPipe)
                           : FormatTop(explanation, sites, kWidthInPipe),
                      "\n") +
        "\n");
  }
  Json json = ExplanationJson(explanation, AsArguments(options_), sites);
  if (busy) json["sites"] = BusyLinesJson(explanation, *busy, sites);
  return PrintResult(Print(json));
}

absl::Status TopSession::Show() {
  absl::StatusOr<Capture> capture = Read();
  if (!capture.ok()) return capture.status();
  return capture->root().live && !options_.json && Screen::IsAvailable()
             ? Refresh(*std::move(capture))
             : PrintOnce(*std::move(capture));
}

absl::StatusOr<TopSettings> ParseSettings(const TopOptions& options) {
  const uint64_t interval = ParseDuration(options.interval).value_or(0);
  if (interval < kShortestInterval || interval > kLongestInterval)
    return BadValue("--interval", options.interval, "a time from 100ms to 24h");
  TopSettings settings = {static_cast<int64_t>(interval),
                          ParseCount(options.sites).value_or(0),
                          {}};
  if (settings.sites == 0 && !options.sites.empty())
    return BadValue("--sites", options.sites, "a number above 0");
  const std::string order =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(options.sort));
  if (order == "calls") settings.ranking = Ranking::kByCalls;
  if (order == "allocated") settings.ranking = Ranking::kByBytes;
  if (!settings.ranking && order != "heap")
    return BadValue("--sort", options.sort, ListChoices(usage::kTopSort));
  return settings;
}

}  // namespace

int Top(const TopOptions& options) {
  const absl::StatusOr<TopSettings> settings = ParseSettings(options);
  if (!settings.ok()) return ExitStatus(settings.status(), kUsageError);
  // Held back, since a refresh would erase them.
  std::set<std::string> warnings;
  SymbolizerOptions naming = NamingFor(options, Naming::kAnalysis);
  naming.progress = nullptr;
  naming.warn = [&](const std::string& message) { warnings.insert(message); };
  NameCache names(naming);
  const absl::StatusOr<Source> source = Source::Open(options);
  const absl::Status status =
      source.ok() ? TopSession(*source, options, *settings, names).Show()
                  : source.status();
  for (const std::string& warning : warnings) PrintMessage(warning);
  return ExitStatus(status);
}

}  // namespace heapsift::cli

// `why`, `top` and `report`: one explanation, in three forms.

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/parse.h"
#include "base/system.h"
#include "cli/analysis/explanation.h"
#include "cli/commands/commands.h"
#include "cli/commands/shared.h"
#include "cli/render/json.h"
#include "cli/render/page.h"
#include "cli/render/top.h"
#include "cli/render/why.h"
#include "cli/sources/process_capture.h"
#include "cli/sources/profile_capture.h"
#include "cli/sources/readings.h"
#include "cli/sources/source.h"
#include "cli/symbols/symbolizer.h"
#include "cli/system/files.h"
#include "cli/system/screen.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kSitesInJson = 200;
constexpr size_t kSitesInPipe = 10;
constexpr size_t kWidthInPipe = 140;
constexpr uint64_t kShortestInterval = kNanosPerSecond / 10;
constexpr uint64_t kLongestInterval = 24 * 3600 * kNanosPerSecond;

absl::StatusOr<Capture> ReadInFull(const ReadOptions& options) {
  const absl::StatusOr<Source> source =
      Source::Open(options, /*needs_ledger=*/false);
  if (!source.ok()) return source.status();
  NameCache names(NamingFor(options, Naming::kAnalysis));
  absl::StatusOr<Capture> capture = source->ReadInFull(names, options.holders);
  // An explanation is dear, and only what runs can be watched.
  if (capture.ok() && capture->root().resident_bytes &&
      Explanation(*capture).WantsWatch()) {
    ShowProgress("watching its RSS");
    Watcher watcher;
    watcher.Watch(*capture);
    // If it has ended meanwhile and left nothing, the first look must do.
    if (absl::StatusOr<Capture> later =
            source->ReadInFull(names, options.holders);
        later.ok() && (later->root().live || later->root().has_ledger())) {
      watcher.Complete(*later);
      capture = std::move(later);
    }
  }
  if (capture.ok()) AddHolders(options.holders, names, *capture);
  ShowProgress("");
  return capture;
}

Page PageOfOutput() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
    return {};
  // The prompt takes a row.
  return {.width = std::clamp<size_t>(size.ws_col, 60, 140),
          .height = std::clamp<size_t>(size.ws_row, 24, 40) - 1,
          .wraps = true};
}

// Pages are read only if something grows, to show how much of that is resident.
absl::StatusOr<Capture> ReadGrowth(const Source& source, NameCache& names,
                                   Watcher& watcher) {
  absl::StatusOr<Capture> capture = source.Read(Depth::kSamples, names);
  if (!capture.ok() || !capture->root().live) return capture;
  watcher.Complete(*capture);
  if (Explanation(*capture).verdict() == Verdict::kGrowing) {
    capture = source.Read(Depth::kPages, names);
    if (!capture.ok()) return capture;
    watcher.Complete(*capture);
  }
  watcher.Remember(*capture);
  return capture;
}

// Until the user quits or the process ends. `sites` is 0 for the default, here
// and below.
absl::Status Refresh(const Source& source, std::optional<Capture> first,
                     const TopOptions& options, NameCache& names,
                     Watcher& watcher, int64_t interval, size_t sites) {
  Screen screen;
  while (true) {
    const int64_t next = ClockNanos(CLOCK_MONOTONIC) + interval;
    const absl::StatusOr<Capture> capture =
        first ? *std::exchange(first, std::nullopt)
              : ReadGrowth(source, names, watcher);
    if (!capture.ok()) return capture.status();
    const Explanation explanation(*capture, QueryFor(options, *capture));
    do {
      const size_t fitting =
          (std::max(Screen::Height(), kTopOverhead + 2) - kTopOverhead) / 2;
      Screen::Draw(FormatTop(explanation,
                             sites != 0 ? std::min(sites, fitting) : fitting,
                             Screen::Width()));
      if (!capture->root().live || !screen.Wait(std::max<int64_t>(
                                       next - ClockNanos(CLOCK_MONOTONIC), 0)))
        return absl::OkStatus();
    } while (ClockNanos(CLOCK_MONOTONIC) < next);
  }
}

absl::Status ShowTop(const TopOptions& options, NameCache& names,
                     int64_t interval, size_t sites) {
  const absl::StatusOr<Source> source = Source::Open(options);
  if (!source.ok()) return source.status();
  Watcher watcher;
  absl::StatusOr<Capture> capture = ReadGrowth(*source, names, watcher);
  if (!capture.ok()) return capture.status();
  if (capture->root().live && !options.json && Screen::IsAvailable())
    return Refresh(*source, *std::move(capture), options, names, watcher,
                   interval, sites);
  const Explanation explanation(*capture, QueryFor(options, *capture));
  if (sites == 0) sites = kSitesInPipe;
  return PrintResult(
      options.json
          ? Print(ExplanationJson(explanation, AsArguments(options), sites))
          : absl::StrJoin(FormatTop(explanation, sites, kWidthInPipe), "\n") +
                "\n");
}

absl::Status DeliverPage(const std::string& page, const Process& root,
                         std::filesystem::path path) {
  if (path == "-") return PrintResult(page);
  if (path.empty() || NamesDirectory(path))
    path /= absl::StrCat(absl::StrReplaceAll(root.program, {{"/", "_"}}), ".",
                         root.pid, ".html");
  const absl::Status status = WriteToPath(path, page);
  return status.ok() ? PrintResult(PlainText(path.native()) + "\n") : status;
}

absl::Status WriteReport(const ReportOptions& options) {
  absl::StatusOr<Capture> base;
  std::optional<Explanation> earlier;
  if (options.base) {
    NameCache names(NamingFor(options, Naming::kAnalysis));
    base = CaptureProfile(*options.base, &names);
    if (!base.ok()) return base.status();
    earlier.emplace(*base, QueryFor(options, *base));
  }
  const absl::StatusOr<Capture> capture = ReadInFull(options);
  if (!capture.ok()) return capture.status();
  const Explanation explanation(*capture, QueryFor(options, *capture));
  if (earlier && earlier->query.figure != explanation.query.figure) {
    return absl::InvalidArgumentError(
        "cannot compare the two: only one of them says what is in use");
  }
  return DeliverPage(FormatPage(explanation, earlier ? &*earlier : nullptr,
                                AsArguments(options)),
                     capture->root(), options.output.value_or(""));
}

}  // namespace

int Why(const WhyOptions& options) {
  const absl::StatusOr<Capture> capture = ReadInFull(options);
  if (!capture.ok()) return ExitStatus(capture.status());
  Query query = QueryFor(options, *capture);
  if (EndedFarBelowPeak(*capture, query)) query.figure = Figure::kAtPeak;
  const Explanation explanation(*capture, query);
  const std::string target = AsArguments(options);
  return ExitStatus(PrintResult(
      options.json ? Print(ExplanationJson(explanation, target, kSitesInJson))
                   : LayOut(explanation, target, PageOfOutput())));
}

int Top(const TopOptions& options) {
  const uint64_t interval = ParseDuration(options.interval).value_or(0);
  if (interval < kShortestInterval || interval > kLongestInterval) {
    return ExitStatus(
        BadValue("--interval", options.interval, "a time from 100ms to 24h"),
        kUsageError);
  }
  const uint64_t sites = ParseCount(options.sites).value_or(0);
  if (sites == 0 && !options.sites.empty()) {
    return ExitStatus(BadValue("--sites", options.sites, "a number above 0"),
                      kUsageError);
  }
  // Held back, since a refresh would erase them.
  std::set<std::string> warnings;
  SymbolizerOptions naming = NamingFor(options, Naming::kAnalysis);
  naming.progress = nullptr;
  naming.warn = [&](const std::string& message) { warnings.insert(message); };
  NameCache names(naming);
  const absl::Status status =
      ShowTop(options, names, static_cast<int64_t>(interval), sites);
  for (const std::string& warning : warnings) PrintMessage(warning);
  return ExitStatus(status);
}

int Report(const ReportOptions& options) {
  const std::string output = options.output.value_or(".");
  absl::Status status = CheckOutput(output);
  if (IsProfileFile(output))
    status.Update(BadValue("--output", output,
                           "the name of a web page, and not of a profile"));
  return status.ok() ? ExitStatus(WriteReport(options))
                     : ExitStatus(status, kUsageError);
}

}  // namespace heapsift::cli

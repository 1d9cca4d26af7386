// `why`, `diff` and `report`: an explanation or a comparison, as text or as a
// page.

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/parse.h"
#include "base/system.h"
#include "cli/analysis/comparison_facts.h"
#include "cli/analysis/explanation.h"
#include "cli/commands/commands.h"
#include "cli/commands/shared.h"
#include "cli/gate/gatekeeper.h"
#include "cli/render/comparison.h"
#include "cli/render/json.h"
#include "cli/render/page.h"
#include "cli/render/phrases.h"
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

absl::Status DeliverPage(const std::string& page, const Process& root,
                         std::filesystem::path path) {
  if (path == "-") return PrintResult(page);
  if (path.empty() || NamesDirectory(path))
    path /= absl::StrCat(absl::StrReplaceAll(root.program, {{"/", "_"}}), ".",
                         root.pid, ".html");
  const absl::Status status = WriteToPath(path, page);
  return status.ok() ? PrintResult(PlainText(path.native()) + "\n") : status;
}

// As ReadInFull, for what is only compared.
absl::StatusOr<Capture> ReadToCompare(const ReadOptions& options) {
  const absl::StatusOr<Source> source = Source::Open(options);
  if (!source.ok()) return source.status();
  NameCache names(NamingFor(options, Naming::kAnalysis));
  absl::StatusOr<Capture> capture =
      source->ReadInFull(names, HolderSearch::kNever);
  ShowProgress("");
  return capture;
}

// By Era. If one is the profile of a tree, it sets `tree` for the other.
absl::StatusOr<std::array<Capture, 2>> ReadBoth(
    const std::string& base_target, ReadOptions& options,
    absl::StatusOr<Capture> (*read_new)(const ReadOptions&)) {
  ReadOptions of_base = options;
  of_base.target = base_target;
  absl::StatusOr<Capture> base = ReadToCompare(of_base);
  if (!base.ok()) return base.status();
  options.tree |= base->is_tree;
  absl::StatusOr<Capture> next = read_new(options);
  if (!next.ok()) return next.status();
  if (next->is_tree && !base->is_tree && !base->profile) {
    of_base.tree = true;
    base = ReadToCompare(of_base);
    if (!base.ok()) return base.status();
  }
  return std::array{*std::move(base), *std::move(next)};
}

// A process that has freed most of its heap on the way out is known by its
// peak.
Query QueryToExplain(const ReadOptions& options, const Capture& capture) {
  Query query = QueryFor(options, capture);
  if (EndedFarBelowPeak(capture, query)) query.figure = Figure::kAtPeak;
  return query;
}

// By Era.
absl::StatusOr<std::array<Query, 2>> QueriesToCompare(
    const ReadOptions& options, const Capture& base, const Capture& next) {
  if (base.is_difference() || next.is_difference()) {
    return absl::InvalidArgumentError(
        "cannot compare a profile that is itself a difference; `heapsift top` "
        "shows what is in it");
  }
  if (!next.profile && !next.first_recorded().has_ledger()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot compare ", NameSubject(next), ", which has no ledger"));
  }
  std::array queries = {QueryToExplain(options, base),
                        QueryToExplain(options, next)};
  const auto either = [&](Figure figure) {
    return queries[kBase].figure == figure || queries[kNew].figure == figure;
  };
  if (either(Figure::kAllocated) &&
      queries[kBase].figure != queries[kNew].figure) {
    return absl::InvalidArgumentError(
        "cannot compare the two: only one of them says what is in use");
  }
  if (either(Figure::kAtPeak) && base.HasCleanedUp() && next.HasCleanedUp())
    queries[kBase].figure = queries[kNew].figure = Figure::kAtPeak;
  return queries;
}

absl::Status Compare(const std::string& base_target, ReadOptions& options,
                     absl::StatusOr<Capture> (*read_new)(const ReadOptions&),
                     absl::FunctionRef<absl::Status(const Comparison&)> show) {
  const auto captures = ReadBoth(base_target, options, read_new);
  if (!captures.ok()) return captures.status();
  const auto& [base, next] = *captures;
  const auto queries = QueriesToCompare(options, base, next);
  if (!queries.ok()) return queries.status();
  const Explanation earlier(base, (*queries)[kBase]);
  const Explanation later(next, (*queries)[kNew]);
  return show(Comparison(earlier, later));
}

absl::Status WriteReport(ReportOptions options) {
  const auto deliver = [&](const Explanation& explanation,
                           const Comparison* comparison) {
    const PageOptions page = {comparison, AsArguments(options),
                              ClockNanos(CLOCK_REALTIME)};
    return DeliverPage(FormatPage(PageData(explanation, page)),
                       explanation.capture.root(), options.output.value_or(""));
  };
  if (options.base) {
    return Compare(*options.base, options, ReadInFull,
                   [&](const Comparison& comparison) {
                     return deliver(comparison.next, &comparison);
                   });
  }
  const absl::StatusOr<Capture> capture = ReadInFull(options);
  if (!capture.ok()) return capture.status();
  return deliver(Explanation(*capture, QueryToExplain(options, *capture)),
                 nullptr);
}

GrowthLimit Apply(uint64_t limit, const Comparison& comparison) {
  const Difference& total = comparison.total;
  const bool is_over =
      total.bytes() - total.error() > static_cast<double>(limit);
  if (MayUnderstate(comparison, is_over ? kBase : kNew))
    return {limit, GrowthLimit::kUnmeasured};
  return {limit, is_over ? GrowthLimit::kFailed : GrowthLimit::kPassed};
}

}  // namespace

int Why(const WhyOptions& options) {
  const absl::StatusOr<Capture> capture = ReadInFull(options);
  if (!capture.ok()) return ExitStatus(capture.status());
  const Explanation explanation(*capture, QueryToExplain(options, *capture));
  const std::string target = AsArguments(options);
  return ExitStatus(PrintResult(
      options.json ? Print(ExplanationJson(explanation, target, kSitesInJson))
                   : LayOut(explanation, target, PageOfOutput())));
}

int Diff(const DiffOptions& options) {
  const std::optional<uint64_t> most =
      ParseSize(options.fail_over.value_or("0"));
  if (!most) {
    return ExitStatus(BadValue("--fail-over", *options.fail_over,
                               "a size such as 0, 64K or 200M"),
                      kUsageError);
  }
  ReadOptions reading = options;
  std::optional<GrowthLimit> limit;
  const int status = ExitStatus(Compare(
      options.base, reading, ReadToCompare, [&](const Comparison& comparison) {
        if (options.fail_over) limit = Apply(*most, comparison);
        absl::Status printed = PrintResult(
            options.json ? Print(ComparisonJson(comparison, limit))
                         : FormatComparison(comparison, PageOfOutput()));
        const std::string message =
            limit ? FormatGrowthLimit(comparison, *limit) : "";
        if (!message.empty()) PrintMessage(message);
        return printed;
      }));
  return limit ? std::array{status, kGateFailure, kSetupError}[limit->result]
               : status;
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

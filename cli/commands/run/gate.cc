#include "cli/commands/run/gate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/parse.h"
#include "cli/analysis/explanation.h"
#include "cli/commands/run/kept_blocks.h"
#include "cli/exit_status.h"
#include "cli/profiles/profile_reading.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostSites = 10;
constexpr size_t kMostPrintedViolations = 10;
constexpr size_t kMostPrintedCalls = 16;

absl::Span<const Frame> FramesOf(const Snapshot& snapshot,
                                 const Snapshot::Site& site) {
  return snapshot.Frames(snapshot.stacks[site.stack]);
}

// Takes out what is suppressed, and at exit what the runtime keeps or a forked
// child has inherited.
void Excuse(const Suppressions& suppressions, bool at_exit, Reading& reading) {
  const FrameNames& names = *reading.names;
  std::map<ModuleId, std::string> paths;
  for (const Snapshot::Module& module : reading.snapshot.modules)
    paths[module.id] = reading.snapshot.Path(module);
  std::vector<NamedFrame> named;
  std::vector<bool> suppressed;
  for (size_t i = 0; i < names.frames().size(); ++i) {
    const std::string& path = paths[FrameModule(names.frames()[i])];
    named.push_back({Demangle(std::string(names.Function(i))),
                     std::string(BaseName(path))});
    suppressed.push_back(
        !suppressions.empty() &&
        (suppressions.Match(path) || suppressions.Match(named.back().module) ||
         std::ranges::any_of(names.Lines(i), [&](const FrameNames::Line& line) {
           const std::string function(names.String(line.function));
           return suppressions.Match(Demangle(function)) ||
                  suppressions.Match(ShortFunctionName(function)) ||
                  suppressions.Match(std::string(names.String(line.file))) ||
                  suppressions.Match(
                      std::string(BaseName(names.String(line.file))));
         })));
  }
  for (Snapshot::Site& site : reading.snapshot.sites) {
    std::vector<const NamedFrame*> stack;
    bool is_excused = false;
    for (const Frame frame : FramesOf(reading.snapshot, site)) {
      stack.push_back(&named[names.PositionOf(frame)]);
      is_excused |= suppressed[names.PositionOf(frame)];
    }
    if (is_excused || (at_exit && IsKeptByRuntime(stack)) ||
        site.inherited_bytes >= site.live.bytes) {
      site.live = {};
    } else if (site.inherited_bytes > 0) {
      const double share = static_cast<double>(site.inherited_bytes) /
                           static_cast<double>(site.live.bytes);
      site.live.objects -=
          std::llround(share * static_cast<double>(site.live.objects));
      site.live.bytes -= site.inherited_bytes;
    }
  }
}

class Judge {
 public:
  Judge(const Gate& gate, const std::vector<ProfileDigest>& profiles,
        const std::set<std::string>& finished)
      : gate_(gate), profiles_(profiles), finished_(finished) {}

  GateResult Apply() &&;

 private:
  // The reading has in use only what counts against the limit.
  absl::StatusOr<Reading> ReadCounted(const ProfileDigest& profile,
                                      Symbolizer* symbolizer) const;
  void Hold(const ProfileDigest& profile, uint64_t limit);
  void HoldToLeakLimit(uint64_t limit);

  const Gate& gate_;
  const std::vector<ProfileDigest>& profiles_;
  const std::set<std::string>& finished_;
  Symbolizer symbolizer_;
  GateResult result_;
  std::set<std::string> notes_;
};

absl::StatusOr<Reading> Judge::ReadCounted(const ProfileDigest& profile,
                                           Symbolizer* symbolizer) const {
  absl::StatusOr<Reading> reading = ReadingOfFile(profile.path, symbolizer);
  if (!reading.ok()) return reading;
  Excuse(gate_.suppressions, profile.is_final(), *reading);
  return reading;
}

void Judge::Hold(const ProfileDigest& profile, uint64_t limit) {
  const auto is_over = [&](double bytes) {
    return bytes > static_cast<double>(limit);
  };
  result_.programs.insert(PlainText(profile.name.program));
  if (!is_over(profile.in_use)) return;
  // Lines are slow to find, and matter only if the process may fail.
  absl::StatusOr<Reading> reading = ReadCounted(profile, nullptr);
  if (reading.ok() &&
      is_over(HeapBytes(reading->snapshot, &Snapshot::Site::live))) {
    reading = ReadCounted(profile, &symbolizer_);
  }
  if (!reading.ok()) {
    notes_.emplace(reading.status().message());
    result_.is_complete = false;
    return;
  }
  notes_.insert(reading->notes.begin(), reading->notes.end());
  Violation violation = {!profile.is_final(),
                         profile.name,
                         HeapBytes(reading->snapshot, &Snapshot::Site::live),
                         limit,
                         {}};
  if (!is_over(violation.bytes)) {
    if (violation.is_peak)
      notes_.emplace(
          "A peak passed only by its suppressions. Other moments were not "
          "judged, since only the highest is recorded.");
    return;
  }
  const Explanation explanation(*reading);
  for (const Finding& finding : explanation.findings) {
    if (finding.requested == 0) continue;
    if (violation.sites.size() == kMostSites) {
      ++violation.more_sites;
      continue;
    }
    Violation::Site& site = violation.sites.emplace_back(
        Violation::Site{finding.requested, finding.count, {}});
    for (const Call* call : finding.calls) site.calls.push_back(*call);
  }
  result_.violations.push_back(std::move(violation));
}

// A process that was cut short had no chance to free. So it counts only if
// there is no other.
void Judge::HoldToLeakLimit(uint64_t limit) {
  const auto has_finished = [&](const ProfileDigest& profile) {
    return profile.name.reason == "exit" ||
           finished_.contains(std::string(BaseName(profile.path)));
  };
  const bool any_finished = std::ranges::any_of(profiles_, has_finished);
  size_t passed_over = 0;
  std::set<std::string> programs;
  for (const ProfileDigest& profile : profiles_) {
    if (!profile.is_final()) continue;
    if (has_finished(profile) || !any_finished) {
      Hold(profile, limit);
      continue;
    }
    ++passed_over;
    if (programs.size() < kMostPrintedViolations)
      programs.insert(profile.name.program);
  }
  if (passed_over != 0) {
    notes_.insert(absl::StrCat("Not checked for leaks: ", passed_over,
                               passed_over == 1 ? " process" : " processes",
                               " that ended by _exit, exec or a signal (",
                               absl::StrJoin(programs, ", "), ")."));
  }
}

GateResult Judge::Apply() && {
  if (gate_.leak_limit) HoldToLeakLimit(*gate_.leak_limit);
  for (const ProfileDigest& profile : profiles_) {
    if (gate_.peak_limit && profile.name.reason == "peak")
      Hold(profile, *gate_.peak_limit);
  }
  std::ranges::stable_sort(result_.violations, std::greater(),
                           &Violation::bytes);
  result_.notes.assign(notes_.begin(), notes_.end());
  return std::move(result_);
}

absl::Status ParseLimit(const char* flag,
                        const std::optional<std::string>& text,
                        std::optional<uint64_t>& limit) {
  if (text) limit = ParseSize(*text);
  return !text || limit
             ? absl::OkStatus()
             : BadValue(flag, *text, "a size such as 0, 64K or 200M");
}

std::string FormatViolation(const Violation& violation) {
  const auto limit = static_cast<double>(violation.limit);
  const auto format = [&](double bytes) {
    return FormatBytes(violation.bytes) != FormatBytes(limit)
               ? FormatBytes(bytes)
               : FormatCount(bytes, "byte");
  };
  std::string text = absl::StrFormat(
      "heapsift: FAILED: %s (pid %s) %s %s, which is over the limit of %s\n",
      PlainText(violation.process.program), violation.process.pid,
      violation.is_peak ? "peaked at" : "leaked", format(violation.bytes),
      format(limit));
  for (const Violation::Site& site : violation.sites) {
    absl::StrAppend(&text, "  ", FormatBytes(site.bytes), " in ",
                    FormatCount(site.blocks, "block"), " from\n");
    for (size_t i = 0; i < std::min(site.calls.size(), kMostPrintedCalls);
         ++i) {
      const Call& call = site.calls[i];
      absl::StrAppend(&text, "    ", call.WithLine(),
                      call.line == 0 && !call.function.starts_with(call.module)
                          ? " (" + call.module + ")"
                          : "",
                      "\n");
      if (call.function == "main") break;
    }
  }
  if (violation.more_sites != 0) {
    absl::StrAppend(
        &text, "  and ",
        FormatCount(static_cast<double>(violation.more_sites), "smaller site"),
        "\n");
  }
  return text;
}

}  // namespace

absl::StatusOr<Gate> Gate::From(const GateOptions& options) {
  Gate gate;
  absl::Status status =
      ParseLimit("--fail-on-leak", options.fail_on_leak, gate.leak_limit);
  status.Update(
      ParseLimit("--fail-on-peak", options.fail_on_peak, gate.peak_limit));
  if (!status.ok()) return status;
  if (!options.suppressions) return gate;
  if (!gate.is_set()) {
    return absl::InvalidArgumentError(
        "--suppressions needs --fail-on-leak or --fail-on-peak");
  }
  absl::StatusOr<Suppressions> suppressions =
      Suppressions::Read(*options.suppressions);
  if (!suppressions.ok()) return suppressions.status();
  gate.suppressions = *std::move(suppressions);
  return gate;
}

GateResult ApplyGate(const Gate& gate,
                     const std::vector<ProfileDigest>& profiles,
                     const std::set<std::string>& finished) {
  return Judge(gate, profiles, finished).Apply();
}

std::string FormatGateResult(const GateResult& result) {
  std::string text;
  for (const std::string& note : result.notes)
    absl::StrAppend(&text, "heapsift: note: ", PlainText(note), "\n");
  const size_t printed =
      std::min(result.violations.size(), kMostPrintedViolations);
  for (size_t i = 0; i < printed; ++i)
    text += FormatViolation(result.violations[i]);
  if (printed < result.violations.size()) {
    absl::StrAppend(&text,
                    "heapsift: FAILED: ", result.violations.size() - printed,
                    " more, which --json lists\n");
  }
  return text;
}

}  // namespace heapsift::cli

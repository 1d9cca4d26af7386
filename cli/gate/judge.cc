#include "cli/gate/judge.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <new>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "cli/analysis/notes.h"
#include "cli/sources/holders_source.h"
#include "cli/sources/source.h"
#include "cli/system/proc.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostNamesInNote = 8;

// A shell or a forked child that ends by _exit holds what is not its to free.
bool HadChanceToFree(const LedgerHeader& header, Ending ending) {
  constexpr std::array<std::string_view, 7> kShells = {
      "sh", "dash", "ash", "busybox", "ksh", "mksh", "zsh"};
  if (ending == Ending::kExit) return true;
  return (ending == Ending::kImmediateExit || ending == Ending::kUntold) &&
         header.process.parent_pid == 0 &&
         std::ranges::count(kShells, header.process.program) == 0;
}

double SumOf(const SitesAtExit& sites, Amount SiteAtExit::*column) {
  double bytes = 0;
  for (const auto& [id, site] : sites)
    bytes += static_cast<double>((site.*column).bytes);
  return bytes;
}

double LostIn(const SitesAtExit& sites) {
  return SumOf(sites, &SiteAtExit::direct) +
         SumOf(sites, &SiteAtExit::indirect);
}

// `sites` must outlive it.
GateRule::Measure MeasureOf(const SitesAtExit& sites,
                            Amount SiteAtExit::*column) {
  return [&sites, column](const Site& site) {
    const auto found = sites.find(site.id);
    return found != sites.end() ? found->second.*column : Amount();
  };
}

std::string JoinSome(const std::set<std::string>& names) {
  const size_t count = std::min(names.size(), kMostNamesInNote);
  return absl::StrJoin(names.begin(), std::next(names.begin(), count), ", ") +
         (count < names.size() ? " and others" : "");
}

}  // namespace

// One process. Names are slow to find, and matter only if it may fail.
class Judge::Subject {
 public:
  Subject(const LedgerFile& ledger, const Gate& gate, NameCache& names)
      : ledger_(ledger), gate_(gate), names_(names) {}

  const LedgerHeader& header() const { return ledger_.header(); }
  std::string program() const { return ledger_.program(); }
  uint64_t pid() const { return ledger_.pid(); }

  const absl::StatusOr<Capture>& capture() {
    if (!capture_) capture_ = Source(ledger_).Read(Depth::kSites, names_);
    return *capture_;
  }

  const std::set<uint64_t>& suppressed_sites() {
    if (suppressed_) return *suppressed_;
    suppressed_.emplace();
    if (gate_.suppressions.empty() || !capture().ok()) return *suppressed_;
    const std::vector<bool> matches =
        gate_.suppressions.Match(capture()->stacks);
    for (const Site& site : capture()->root().sites) {
      if (matches[site.stack]) suppressed_->insert(site.id);
    }
    return *suppressed_;
  }

  double PeakResident() const {
    const pid_t running = ledger_.running_pid();
    return static_cast<double>(std::max(
        header().kernel.peak_resident,
        running != 0 ? StatusNumber(running, "VmHWM").value_or(0) : 0));
  }

 private:
  const LedgerFile& ledger_;
  const Gate& gate_;
  NameCache& names_;
  std::optional<absl::StatusOr<Capture>> capture_;
  std::optional<std::set<uint64_t>> suppressed_;
};

bool Judge::Exceeds(GateKind kind, double bytes) const {
  const std::optional<uint64_t>& limit = gate_.limit(kind);
  return limit && bytes > static_cast<double>(*limit);
}

void Judge::NoteGap(FactId cause, const std::string& program,
                    const std::string& detail) {
  const std::string name(BaseName(program));
  if (!gate_.suppressions.MatchName(program) &&
      !gate_.suppressions.MatchName(name))
    gaps_[{cause, detail}].insert(name.empty() ? "a program" : PlainText(name));
}

void Judge::Apply(Subject& subject, const GateRule& rule) {
  const absl::StatusOr<Capture>& capture = subject.capture();
  if (!capture.ok()) {
    return NoteGap(FactId::kGateUnread, subject.program(),
                   std::string(capture.status().message()));
  }
  const std::set<uint64_t>& suppressed = subject.suppressed_sites();
  const auto unless_suppressed = [&](const GateRule::Measure& measure) {
    return !measure ? measure : [&suppressed, measure](const Site& site) {
      return suppressed.contains(site.id) ? Amount() : measure(site);
    };
  };
  std::optional<Violation> violation = ApplyRule(
      *capture, {rule.kind, rule.limit, unless_suppressed(rule.direct),
                 unless_suppressed(rule.indirect)});
  std::ranges::move(LossesOf(*capture), std::back_inserter(result_.notes));
  if (!violation) {
    if (rule.kind == GateKind::kPeak && !suppressed.empty())
      result_.notes.push_back({FactId::kGatePeakSuppressed});
    return;
  }
  if (rule.kind == GateKind::kPeak)
    violation->peak_resident = subject.PeakResident();
  violations_[{rule.kind, subject.pid(),
               subject.header().process.start_nanos}] = *std::move(violation);
}

void Judge::HoldPeak(Subject& subject) {
  const std::optional<uint64_t>& limit = gate_.limit(GateKind::kPeak);
  if (!limit) return;
  // A child is not blamed for its parent's peak.
  const auto peak = static_cast<double>(subject.header().OwnPeakBytes());
  const double resident = subject.PeakResident();
  if (resident > largest_resident_) {
    largest_resident_ = resident;
    largest_peak_ = Fact{FactId::kGatePeakOfRss,
                         {{"program", subject.program()},
                          {"heap", peak},
                          {"resident", resident}}}
                        .AddIf(Exceeds(GateKind::kPeak, resident) &&
                                   !Exceeds(GateKind::kPeak, peak),
                               "is_over", 1.0);
  }
  if (Exceeds(GateKind::kPeak, peak))
    Apply(subject, {GateKind::kPeak, *limit,
                    [](const Site& site) { return site.at_peak; }});
}

// Returns whether there is anything to judge.
bool Judge::NoteLosses(const Subject& subject) {
  const LedgerHeader& header = subject.header();
  const std::string program = subject.program();
  if (header.bypass() != Bypass::kNone &&
      (header.totals.samples == 0 || gate_.limit(GateKind::kLeak))) {
    NoteGap(FactId::kGateOwnAllocator, program);
    return false;
  }
  result_.programs.insert(program);
  NoteUnreported(header, program);
  coarsest_interval_ = std::max(coarsest_interval_, header.settings.interval);
  if (header.losses.thinnings != 0 || header.settings.is_widened()) {
    NoteGap(FactId::kGateThinned, program);
  } else if (header.missing_bytes != 0) {
    NoteGap(FactId::kGateLedgerFull, program);
  } else if (header.losses.missed_samples != 0 ||
             header.notices.unhooked_functions != 0 ||
             header.settings.interval == 0 ||
             header.settings.paused_nanos != 0) {
    NoteGap(FactId::kGateMissedCalls, program);
  } else if (header.settings.interval > 1 && gate_.limit(GateKind::kLeak)) {
    NoteGap(FactId::kGateSampled, program);
  }
  return true;
}

void Judge::NoteUnreported(const LedgerHeader& header,
                           const std::string& program) {
  if (header.has_unreported_starts) NoteGap(FactId::kGateUnreported, program);
}

void Judge::NoteCutShort(const Subject& subject, bool is_cut_short) {
  has_any_finished_ |= !is_cut_short;
  if (is_cut_short) cut_short_[subject.pid()] = subject.program();
}

void Judge::HoldAtExec(const LedgerFile& ledger) {
  Subject subject(ledger, gate_, names_);
  if (gate_.limit(GateKind::kPeak) && NoteLosses(subject)) HoldPeak(subject);
}

void Judge::HoldAtExit(const LedgerFile& ledger, Ending ending,
                       uint64_t registers) {
  Subject subject(ledger, gate_, names_);
  if (!NoteLosses(subject)) return;
  HoldPeak(subject);
  NoteCutShort(subject, !HadChanceToFree(ledger.header(), ending));
  const auto in_use = static_cast<double>(ledger.header().totals.live_bytes);
  if (!Exceeds(GateKind::kLeak, in_use) && !Exceeds(GateKind::kInUse, in_use))
    return;
  const ScanTarget target = ScanTargetOf(ledger, ledger.running_pid(), names_);
  const ScanBudget budget = {.most_bytes = SpareMemory()};
  const auto scan =
      [&](const std::set<uint64_t>& suppressed) -> absl::StatusOr<SitesAtExit> {
    try {
      return ScanAtExit({target, budget, registers, suppressed});
    } catch (const std::bad_alloc&) {
      return OutOfMemory();
    }
  };
  absl::StatusOr<SitesAtExit> sites = scan({});
  if (sites.ok() && Exceeds(GateKind::kLeak, LostIn(*sites)) &&
      !subject.suppressed_sites().empty())
    sites = scan(subject.suppressed_sites());
  if (!sites.ok()) {
    return NoteGap(FactId::kGateUnread, subject.program(),
                   std::string(sites.status().message()));
  }
  if (Exceeds(GateKind::kLeak, LostIn(*sites))) {
    Apply(subject, {GateKind::kLeak, *gate_.limit(GateKind::kLeak),
                    MeasureOf(*sites, &SiteAtExit::direct),
                    MeasureOf(*sites, &SiteAtExit::indirect)});
  }
  if (Exceeds(GateKind::kInUse, SumOf(*sites, &SiteAtExit::in_use))) {
    Apply(subject, {GateKind::kInUse, *gate_.limit(GateKind::kInUse),
                    MeasureOf(*sites, &SiteAtExit::in_use)});
  }
}

void Judge::HoldDead(const LedgerFile& ledger) {
  Subject subject(ledger, gate_, names_);
  if (!NoteLosses(subject)) return;
  HoldPeak(subject);
  const bool had_chance =
      HadChanceToFree(ledger.header(), ledger.header().ending);
  NoteCutShort(subject, !had_chance);
  if (!gate_.limit(GateKind::kLeak) && !gate_.limit(GateKind::kInUse)) return;
  Snapshot snapshot;
  if (const absl::Status status =
          ledger.TakeSnapshot(snapshot, {.samples = true});
      !status.ok()) {
    return NoteGap(FactId::kGateUnread, subject.program(),
                   std::string(status.message()));
  }
  CountOnlySamples(snapshot, [&](const Snapshot::Sample& sample) {
    return sample.generation >= snapshot.header.process.first_generation;
  });
  // Without its memory, what the runtime has allocated may be anyone's.
  SitesAtExit surely_its_own;
  double at_most = 0;
  for (const Site& site : snapshot.sites) {
    if (site.kind != SiteKind::kMalloc || site.live.bytes == 0 ||
        subject.suppressed_sites().contains(site.id))
      continue;
    at_most += static_cast<double>(site.live.bytes);
    if (!IsAllocatedByRuntime(snapshot, site))
      surely_its_own[site.id].in_use = site.live;
  }
  const bool is_over =
      Exceeds(GateKind::kInUse, SumOf(surely_its_own, &SiteAtExit::in_use));
  if (is_over) {
    Apply(subject, {GateKind::kInUse, *gate_.limit(GateKind::kInUse),
                    MeasureOf(surely_its_own, &SiteAtExit::in_use)});
  }
  if (Exceeds(GateKind::kLeak, at_most) ||
      (had_chance && !is_over && Exceeds(GateKind::kInUse, at_most))) {
    NoteGap(ledger.header().was_killed() ||
                    ledger.header().ending == Ending::kOwnSignal
                ? FactId::kGateKilled
                : FactId::kGateUnseenExit,
            subject.program());
  }
}

GateResult Judge::Conclude() && {
  // A process that was cut short counts only if there is no other.
  const bool skips = has_any_finished_ && gate_.limit(GateKind::kInUse);
  for (auto& [key, violation] : violations_) {
    if (!skips || violation.kind != GateKind::kInUse ||
        !cut_short_.contains(violation.pid))
      result_.violations.push_back(std::move(violation));
  }
  std::ranges::stable_sort(result_.violations, std::greater(),
                           &Violation::bytes);
  if (skips && !cut_short_.empty()) {
    std::set<std::string> programs;
    for (const auto& [pid, program] : cut_short_) programs.insert(program);
    result_.notes.push_back({FactId::kGateSkippedCutShort,
                             {{"count", static_cast<double>(cut_short_.size())},
                              {"programs", JoinSome(programs)}}});
  }
  if (coarsest_interval_ > 1) {
    result_.notes.push_back(
        {FactId::kGateEstimates,
         {{"interval", static_cast<double>(coarsest_interval_)}}});
  }
  if (largest_peak_) result_.notes.push_back(*largest_peak_);
  for (const auto& [cause, programs] : gaps_) {
    result_.gaps.push_back(
        Fact{cause.first,
             {{"programs", JoinSome({programs.begin(), programs.end()})}}}
            .AddIf(!cause.second.empty(), "error", cause.second));
  }
  return std::move(result_);
}

}  // namespace heapsift::cli

#include "cli/analysis/findings.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/string_view.h"
#include "cli/analysis/evidence.h"
#include "cli/analysis/rise.h"

namespace heapsift::cli {
namespace {

// The sites share the doubt that so many large ones would get, by their sizes.
constexpr double kMajorSites = 3;
constexpr double kLeastShareOfDoubt = 0.02;

// A profile and a peak have totals only.
bool HasSamples(const Capture& capture, const Query& query) {
  return !capture.profile && query.figure == Figure::kInUse;
}

Part PartOf(const Row& row) {
  using Flag = v2::RegionSlot;
  if (row.is_malloc()) return kMallocInUse;
  if (row.site->kind == SiteKind::kThread) return kThreadStacks;
  Part part = kMappings;
  for (const Snapshot::Region& region : row.detail().regions) {
    if (!CountsAsHeld(*row.process, region)) continue;
    part = row.detail().use.maps_shared_memory ? kShared
           : region.Is(Flag::kOfFile)          ? kFiles
           : region.Is(Flag::kShared)          ? kShared
                                               : kMappings;
  }
  return part;
}

struct Holding {
  double bytes = 0;
  double count = 0;
};

Holding HoldingOf(const Row& row) {
  if (row.is_malloc())
    return {static_cast<double>(row.held.bytes),
            static_cast<double>(row.held.objects)};
  Holding holding;
  for (const Snapshot::Region& region : row.detail().regions) {
    if (!CountsAsHeld(*row.process, region)) continue;
    holding.bytes += static_cast<double>(region.size);
    ++holding.count;
  }
  return holding;
}

// Names are shortened, so the id tells functions apart. The name orders them.
using Function = std::pair<absl::string_view, uint32_t>;
using Line = std::tuple<absl::string_view, uint32_t, Function>;

Line LineOf(const Call& call) {
  return {call.file, call.line, {call.function, call.function_id}};
}

// A leading line, and its callers.
using Path = std::pair<Line, std::vector<Function>>;

Path PathOf(const Lead& lead) {
  Path path = {LineOf(lead.call()), {}};
  // A JIT's tiers inline different callers.
  if (lead.call().is_script() && !lead.call().is_interpreted()) return path;
  for (const Call* caller : lead.path) {
    // Each tier of one method has an address of its own.
    if (caller->language == Language::kUnknownJit) break;
    path.second.emplace_back(caller->function, caller->function_id);
  }
  return path;
}

// The size that leaves only so many sites above it. The growth of the rest
// shows in the heap.
double TooSmallToFit(const Capture& capture) {
  constexpr size_t kMostFitted = 500;
  std::vector<int64_t> sizes;
  for (const Process& process : capture.processes) {
    for (const Site& site : process.sites) {
      if (site.kind == SiteKind::kMalloc) sizes.push_back(site.live.bytes);
    }
  }
  if (sizes.size() <= kMostFitted) return 0;
  std::ranges::nth_element(sizes, sizes.begin() + kMostFitted, std::greater());
  return static_cast<double>(sizes[kMostFitted]);
}

class Grouper {
 public:
  Grouper(const Capture& capture, const Query& query)
      : capture_(capture),
        query_(query),
        heap_bytes_(std::max(capture.HeapBytes(&Site::live), 1.0)),
        too_small_to_fit_(TooSmallToFit(capture)) {}

  std::vector<Finding> ByPath(std::span<const Row> rows, LeadRule rule) const;
  std::vector<Finding> ByLine(std::span<const Row> rows,
                              int64_t Amount::*unit) const;
  // One line of a script may start a whole program, and then hides its leak
  // among all else that the program holds.
  void SplitWhereThatShowsGrowth(std::vector<Finding>& findings) const;
  // One leak may be reached along many paths, each with too few samples. And a
  // wrapper that grows for most of its callers is itself the place to look.
  void UniteWhereThatShowsGrowth(std::vector<Finding>& findings,
                                 LeadRule rule) const;

  // Memory may pass from one caller of a line to the next, as from one stage of
  // a job to another. The latest then grows, but only for its turn.
  void DoubtHandOvers(std::vector<Finding>& findings) const;

 private:
  bool IsHandOver(std::span<Finding* const> callers) const;
  Finding Sum(std::vector<Row> rows, LeadRule rule) const;
  void Judge(Finding& finding) const;
  // `members` share a line. It empties those that it unites.
  void Unite(std::vector<Finding*> members, LeadRule rule) const;

  const Capture& capture_;
  const Query& query_;
  const double heap_bytes_;
  const double too_small_to_fit_;
};

Finding Grouper::Sum(std::vector<Row> rows, LeadRule rule) const {
  Finding finding;
  finding.kind = rows.front().site->kind;
  finding.part = PartOf(rows.front());
  finding.label = DividingLabelOf(capture_, query_, rows.front());
  double variance = 0;
  double largest = -1;
  for (const Row& row : rows) {
    const Holding holding = HoldingOf(row);
    finding.requested += holding.bytes;
    finding.count += holding.count;
    finding.allocated += static_cast<double>(row.site->allocated.bytes);
    if (row.is_malloc()) {
      finding.fall_since_peak += static_cast<double>(row.site->at_peak.bytes) -
                                 static_cast<double>(row.site->live.bytes);
    }
    variance += VarianceOf(capture_, query_, row);
    if (!row.is_malloc()) {
      finding.samples += static_cast<uint64_t>(holding.count);
    } else if (HasSamples(capture_, query_)) {
      finding.samples += row.detail().samples.size();
    }
    if (std::abs(holding.bytes) > largest) {
      largest = std::abs(holding.bytes);
      finding.stack = row.site->stack;
      finding.ruby_memory = RubyMemoryOf(capture_.stacks, row);
    }
    if (!capture_.accounts) continue;
    finding.resident = finding.resident.value_or(0) + row.detail().use.resident;
    finding.unjoined_threads += row.detail().use.unjoined_threads;
  }
  finding.error = 2 * std::sqrt(variance);
  finding.lead = FindLead(capture_.stacks.CallsOf(finding.stack), rule);
  finding.rows = std::move(rows);
  Judge(finding);
  return finding;
}

// Each site is taken by the settings of its own process.
void Grouper::Judge(Finding& finding) const {
  if (capture_.profile) return;
  std::vector<Row> watched;
  double unsampled = 0;
  for (const Row& row : finding.rows) {
    if (!row.is_malloc() || !row.process->is_paused()) watched.push_back(row);
    if (!row.is_malloc() || row.process->header.missing_bytes == 0) continue;
    unsampled += static_cast<double>(row.held.bytes);
    for (const Snapshot::Sample& sample : row.detail().samples)
      unsampled -= BytesOf(sample);
  }
  // The newest are the ones that a full ledger lacks, so a leak looks steady.
  if (finding.kind == SiteKind::kMalloc &&
      (!HasSamples(capture_, query_) || unsampled > finding.requested / 10)) {
    finding.hindrance = Finding::kLacksSamples;
  } else if (finding.samples != 0) {
    const Curve curve = CurveOf(capture_, watched);
    // Or among hundreds of small sites, one would always grow by chance.
    Tolerance tolerance = kOfSites;
    tolerance.doubt *= std::clamp(kMajorSites * finding.requested / heap_bytes_,
                                  kLeastShareOfDoubt, 1.0);
    tolerance.is_worth_a_fit = finding.requested > too_small_to_fit_ ||
                               finding.kind != SiteKind::kMalloc;
    finding.trend = JudgeTrend(curve, tolerance);
    if (finding.kind != SiteKind::kMalloc) {
      finding.trend.Scale(finding.bytes() / std::max(curve.level(), 1.0));
      if (finding.bytes() == 0) finding.trend = {Verdict::kSteady};
    }
  }
  // What the others show can prove growth, but not its absence.
  if (watched.size() < finding.rows.size() && !finding.is_growing()) {
    finding.trend = {};
    finding.hindrance = Finding::kPaused;
  }
}

std::vector<Finding> Grouper::ByPath(std::span<const Row> rows,
                                     LeadRule rule) const {
  std::map<std::tuple<SiteKind, Part, RubyMemory, absl::string_view, Path>,
           std::vector<Row>>
      groups;
  for (const Row& row : rows) {
    const Holding holding = HoldingOf(row);
    if (holding.count == 0 && holding.bytes == 0 &&
        row.site->allocated.bytes == 0)
      continue;
    groups[{row.site->kind, PartOf(row), RubyMemoryOf(capture_.stacks, row),
            DividingLabelOf(capture_, query_, row),
            PathOf(FindLead(capture_.stacks.CallsOf(row.site->stack), rule))}]
        .push_back(row);
  }
  std::vector<Finding> findings;
  findings.reserve(groups.size());
  for (auto& [key, members] : groups)
    findings.push_back(Sum(std::move(members), rule));
  return findings;
}

std::vector<Finding> Grouper::ByLine(std::span<const Row> rows,
                                     int64_t Amount::*unit) const {
  const auto lead_of = [&](const Row& row) {
    return FindLead(capture_.stacks.CallsOf(row.site->stack));
  };
  const auto amount_of = [&](const Row& row) {
    return static_cast<double>(row.site->allocated.*unit);
  };
  std::map<std::pair<absl::string_view, Line>, std::vector<Row>> groups;
  for (const Row& row : rows) {
    if (!row.is_malloc() || amount_of(row) <= 0) continue;
    const Lead lead = lead_of(row);
    const Call& call = lead.call();
    // A line may be compiled many times, as for each instance of a template.
    const Line line =
        call.line != 0 ? Line(call.file, call.line, {}) : LineOf(call);
    groups[{DividingLabelOf(capture_, query_, row), line}].push_back(row);
  }
  std::vector<Finding> findings;
  findings.reserve(groups.size());
  for (auto& [key, members] : groups) {
    std::ranges::stable_sort(members, std::greater(), amount_of);
    CommonLead common;
    for (const Row& row : members) common.Add(lead_of(row), amount_of(row));
    Finding& line =
        findings.emplace_back(Sum(std::move(members), LeadRule::kUsual));
    line.stack = line.rows.front().site->stack;
    line.lead = common.Get();
  }
  return findings;
}

// Whether it is a line at the top of a script or in its main, and calls an
// installed package.
bool MayStartProgram(const Lead& lead) {
  return lead.call().is_interpreted() && lead.path.size() == 1 &&
         lead.via != nullptr && lead.via->is_script() &&
         lead.via->origin >= Origin::kDependency;
}

void Grouper::SplitWhereThatShowsGrowth(std::vector<Finding>& findings) const {
  double steady = 0;
  for (const Finding& finding : findings) {
    if (finding.is_steady() && finding.kind == SiteKind::kMalloc)
      steady += finding.requested;
  }
  for (size_t i = 0, count = findings.size(); i < count; ++i) {
    const Finding& whole = findings[i];
    if (!MayStartProgram(whole.lead)) continue;
    std::vector<Finding> parts = ByPath(whole.rows, LeadRule::kBelowScript);
    std::vector<Row> others;
    for (const Finding& part : parts) {
      if (!part.is_growing())
        others.insert(others.end(), part.rows.begin(), part.rows.end());
    }
    if (others.empty() || others.size() == whole.rows.size()) continue;
    // Less may be only what a library sets up on its first use.
    const Finding rest = Sum(std::move(others), LeadRule::kBelowScript);
    if (!rest.is_steady() ||
        rest.requested < std::min(whole.requested / 4, steady / 2))
      continue;
    findings[i].rows.clear();
    std::ranges::move(parts, std::back_inserter(findings));
  }
  std::erase_if(findings,
                [](const Finding& finding) { return finding.rows.empty(); });
}

// Leaves those of a wrapper's callers whose growth may be its own doing.
// Returns whether that is so because they are most of its callers. Else they
// are those whose blocks have about one size.
bool KeepSuspects(const Call& wrapper, size_t callers_seen,
                  std::vector<Finding*>& members) {
  if (!wrapper.has_type_of_malloc &&
      2 * members.size() >
          std::max<size_t>(callers_seen, wrapper.callers_in_code))
    return true;
  const auto size_of = [](const Finding* finding) {
    return std::ilogb(1 + finding->requested / std::max(finding->count, 1.0));
  };
  const int size = size_of(std::ranges::max(members, {}, &Finding::requested));
  std::erase_if(members,
                [&](const Finding* one) { return size_of(one) != size; });
  return false;
}

void Grouper::Unite(std::vector<Finding*> members, LeadRule rule) const {
  const size_t callers_seen = members.size();
  std::erase_if(members, [](const Finding* one) { return one->is_steady(); });
  const bool is_for_most_callers =
      rule == LeadRule::kWrapper && !members.empty() &&
      KeepSuspects(*members.front()->lead.wrapper, callers_seen, members);
  if (members.size() < 2) return;
  std::vector<Row> rows;
  double rate_of_parts = 0;
  for (const Finding* member : members) {
    rows.insert(rows.end(), member->rows.begin(), member->rows.end());
    if (member->is_growing()) rate_of_parts += member->trend.bytes_per_second;
  }
  Finding united = Sum(std::move(rows), rule);
  // Fewer may well be as many leaks.
  const bool is_common =
      is_for_most_callers && members.size() >= 4 &&
      std::ranges::count_if(members, &Finding::is_growing) >= 3;
  if (!united.is_growing() ||
      (!is_common && united.trend.bytes_per_second < 1.25 * rate_of_parts))
    return;
  const Finding* largest = std::ranges::max(members, {}, &Finding::requested);
  united.has_many_callers =
      largest->requested < kShareOfOnePath * united.requested;
  if (!united.has_many_callers) {
    united.stack = largest->stack;
    united.lead = largest->lead;
  }
  for (Finding* member : members) member->rows.clear();
  *members.front() = std::move(united);
}

void Grouper::UniteWhereThatShowsGrowth(std::vector<Finding>& findings,
                                        LeadRule rule) const {
  std::map<std::tuple<SiteKind, Part, std::string, Line>, std::vector<Finding*>>
      by_line;
  for (Finding& finding : findings) {
    const Call* call = rule == LeadRule::kWrapper ? finding.lead.wrapper
                                                  : &finding.lead.call();
    if (finding.samples != 0 && call != nullptr)
      by_line[{finding.kind, finding.part, finding.label, LineOf(*call)}]
          .push_back(&finding);
  }
  for (auto& [line, members] : by_line) Unite(std::move(members), rule);
  std::erase_if(findings,
                [](const Finding& finding) { return finding.rows.empty(); });
}

// As far as its histories show. Without one, all that it allocated may have
// been held at once.
double MostHeldBy(const Finding& finding) {
  double sum = 0;
  for (const Row& row : finding.rows) {
    uint64_t most = 0;
    for (const Snapshot::HistoryPoint& point : row.detail().history)
      most = std::max(most, point.live_bytes);
    sum += most == 0 ? static_cast<double>(row.site->allocated.bytes)
                     : static_cast<double>(most);
  }
  return sum;
}

// It is one if earlier callers have had their turns, and the line has not
// gained what the present ones have.
bool Grouper::IsHandOver(std::span<Finding* const> callers) const {
  std::vector<Row> rows;
  double held_earlier = 0;
  double rise = 0;
  double seconds = 0;
  for (const Finding* caller : callers) {
    rows.insert(rows.end(), caller->rows.begin(), caller->rows.end());
    if (caller->requested == 0) held_earlier += MostHeldBy(*caller);
    if (!caller->is_growing()) continue;
    const Trend& trend = caller->trend;
    rise += std::min(trend.bytes_per_second * trend.seconds, caller->requested);
    seconds = std::max(seconds, trend.seconds);
  }
  if (rise == 0 || held_earlier < rise / 2) return false;
  const auto gains_less = [&](const Curve& curve) {
    const double onset =
        std::max(curve.now() - seconds, kStartUpShare * curve.now());
    const double gain = curve.GainSince(onset);
    const double noise = curve.NoiseSince(onset);
    return gain < rise - std::max(rise / 2, noise);
  };
  // Callers without a history hide what they have freed, but the heap shows it.
  const Curve line = CurveOf(capture_, rows);
  return gains_less(line) ||
         (2 * line.level() > heap_bytes_ && gains_less(CurveOfHeap(capture_)));
}

void Grouper::DoubtHandOvers(std::vector<Finding>& findings) const {
  std::map<Line, std::vector<Finding*>> by_line;
  for (Finding& finding : findings) {
    const Lead& lead = finding.lead;
    if (finding.kind == SiteKind::kMalloc)
      by_line[LineOf(lead.wrapper != nullptr ? *lead.wrapper : lead.call())]
          .push_back(&finding);
  }
  for (const auto& [line, callers] : by_line) {
    if (callers.size() < 2 || !IsHandOver(callers)) continue;
    for (Finding* caller : callers) {
      if (caller->is_growing()) caller->trend = {.doubt = Trend::kUneven};
    }
  }
}

}  // namespace

double Finding::CostPerSecond() const {
  if (is_being_touched) return trend.bytes_per_second;
  if (!resident) return trend.bytes_per_second * LikelyResidentShare(part);
  const double filled = std::clamp(*resident, trend.filled_share * bytes(),
                                   std::max(bytes(), 1.0));
  return trend.bytes_per_second * *resident / std::max(filled, 1.0);
}

Trend Finding::TrendOfCost() const {
  Trend of_cost = trend;
  if (resident && is_growing())
    of_cost.Scale(CostPerSecond() / trend.bytes_per_second);
  return of_cost;
}

double Finding::LikelyGain() const {
  return trend.doubt == Trend::kUnseen && trend.seconds > 0
             ? std::max(trend.bytes_per_second, requested / trend.seconds / 2)
             : trend.bytes_per_second;
}

bool Finding::HasTooFewSamples() const {
  if (trend.verdict != Verdict::kUnknown) return false;
  // The ledger gives a site no history until it has a few samples.
  return trend.doubt == Trend::kTooFewSamples ||
         (trend.doubt == Trend::kUnseen && hindrance == kNone &&
          error > requested / 2);
}

uint64_t Finding::WantedInterval() const {
  if (!HasTooFewSamples()) return 0;
  // Blocks that are replaced bring new noise each time.
  const double samples = allocated > 2 * requested ? 400 : 40;
  return std::bit_floor(
      static_cast<uint64_t>(std::clamp(requested / samples, 1.0, 0x1p40)));
}

double VarianceOf(const Capture& capture, const Query& query, const Row& row) {
  double variance = 0;
  if (HasSamples(capture, query)) {
    for (const Snapshot::Sample& sample : row.detail().samples)
      variance += VarianceOf(sample, static_cast<double>(sample.size));
    return variance;
  }
  const double bytes = std::abs(static_cast<double>(row.held.bytes));
  if (!row.is_malloc() || row.held.objects == 0) return 0;
  return bytes * VariancePerHeldByte(row);
}

std::vector<Finding> GroupByLine(const Capture& capture, const Query& query,
                                 std::span<const Row> rows,
                                 int64_t Amount::*unit) {
  return Grouper(capture, query).ByLine(rows, unit);
}

std::vector<Finding> GroupSites(const Capture& capture, const Query& query,
                                std::span<const Row> rows) {
  const Grouper grouper(capture, query);
  std::vector<Finding> findings = grouper.ByPath(rows, LeadRule::kUsual);
  grouper.SplitWhereThatShowsGrowth(findings);
  grouper.UniteWhereThatShowsGrowth(findings, LeadRule::kUsual);
  grouper.UniteWhereThatShowsGrowth(findings, LeadRule::kWrapper);
  grouper.DoubtHandOvers(findings);
  std::ranges::stable_sort(
      findings, std::greater(), [](const Finding& finding) {
        return std::pair(std::abs(finding.weight()), finding.requested);
      });
  return findings;
}

}  // namespace heapsift::cli

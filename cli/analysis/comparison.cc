#include "cli/analysis/comparison.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <numbers>
#include <span>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "cli/analysis/changes.h"

namespace heapsift::cli {
namespace {

// That a normal value lies further than so many deviations from its mean.
double ChanceBeyond(double deviations) {
  return std::erfc(deviations / std::numbers::sqrt2);
}

// Far less than the chance that we allow for.
constexpr double kNegligibleChance = 1e-3;

// That sampling alone makes a change of `bytes` in it.
double ChanceOf(double bytes, const Difference& difference) {
  const auto chance_without = [&](double block) {
    const double excess = std::abs(bytes) - block;
    if (excess <= 0) return 1.0;
    return difference.variance > 0
               ? ChanceBeyond(excess / std::sqrt(difference.variance))
               : 0;
  };
  return std::max(chance_without(difference.ChancyBlock()),
                  std::min(difference.chance_of_seldom, kNegligibleChance) *
                      chance_without(difference.seldom_missed));
}

// Thinning changes the weights of the samples that it keeps, and a process that
// leaves a service takes its samples along without a free.
bool ShareSamples(const Explanation& base, const Explanation& next) {
  const auto keeps_weights = [](const Explanation& side) {
    return !ShowsPeak(side) && SumOfHeaders(side.capture).losses.thinnings == 0;
  };
  const auto [first, last] = std::minmax(
      {&base.capture, &next.capture}, [](const Capture* a, const Capture* b) {
        return a->AgeSeconds() < b->AgeSeconds();
      });
  return IsOneRun(base.capture, next.capture) && keeps_weights(base) &&
         keeps_weights(next) &&
         std::ranges::includes(last->Descendants(), first->Descendants());
}

// Were the two the same, a side without samples would be uncertain too, and the
// more exact one would say best how much they hold.
double VarianceIfSame(const Comparison& comparison, const Change& change,
                      double size) {
  const auto per_byte = [&](Era era, const Change::Side& side) {
    return side.held.bytes > 0
               ? side.variance / static_cast<double>(side.held.bytes)
               : size *
                     UnsampledPerSample(
                         comparison.SideOf(era).capture.first_recorded(), size);
  };
  return static_cast<double>(change.before.held.bytes) *
             per_byte(kNew, change.after) +
         static_cast<double>(change.after.held.bytes) *
             per_byte(kBase, change.before);
}

Difference DifferenceOf(const Comparison& comparison, const Change& change,
                        bool share_samples) {
  Difference difference = {static_cast<double>(change.before.held.bytes),
                           static_cast<double>(change.after.held.bytes),
                           change.Variance(share_samples)};
  const double size =
      std::max({change.before.block_size, change.after.block_size, 1.0});
  if (!share_samples)
    difference.variance =
        std::max(difference.variance, VarianceIfSame(comparison, change, size));
  // It may be missed on either side, and has its variance perhaps on only one.
  const double misses = 2 * difference.variance / (size * size);
  if (misses > kNegligibleChance) {
    difference.often_missed = size;
  } else if (misses > 0) {
    difference.seldom_missed = size;
    difference.chance_of_seldom = misses;
  }
  return difference;
}

// One stack, size of block and label.
struct Entry {
  ChangedStack stack;
  uint32_t size_class = 0;
  const std::string* label = nullptr;
  std::optional<Era> only_in = {};
};

std::vector<Entry> PairSites(const Comparison& comparison) {
  const auto label_of = [&](Era era, const Row& row) -> const std::string& {
    const Explanation& side = comparison.SideOf(era);
    return DividingLabelOf(side.capture, side.query, row);
  };
  const auto identity_in = [&](Era era) {
    return [&, era](const Row& row) {
      return absl::HashOf(comparison.common.Of(era, row.site->stack),
                          row.site->size_class, label_of(era, row));
    };
  };
  const bool share_samples = ShareSamples(comparison.base, comparison.next);
  std::vector<Entry> entries;
  for (const Change& change :
       EarlierSites(comparison.base.rows, identity_in(kBase))
           .CompareWith(comparison.next.rows, identity_in(kNew))) {
    if (change.before.held.bytes == 0 && change.after.held.bytes == 0) continue;
    const Era era = change.after.row ? kNew : kBase;
    const Row& row =
        comparison.SideOf(era)
            .rows[change.after.row ? *change.after.row : *change.before.row];
    entries.push_back({{comparison.common.Of(era, row.site->stack),
                        DifferenceOf(comparison, change, share_samples)},
                       row.site->size_class,
                       &label_of(era, row)});
    if (!change.before.row || !change.after.row) entries.back().only_in = era;
  }
  return entries;
}

// A function that was renamed, or inlined without a trace, or that ends in a
// jump, is in only one build's stacks. Without such functions the two stacks
// have the same callers, and blocks of the same size. The base's line then
// takes the new one's place, if there is no doubt which that is. Returns the
// largest such line.
Renaming FollowVanishedFunctions(const CommonCalls& common,
                                 std::vector<Entry>& entries) {
  const auto is_in_both = [&](const Call* call) {
    return common.DescentOf(*call).is_in_both_builds;
  };
  const auto lead_of = [](const Entry* entry) {
    return &FindLead(entry->stack.calls).call();
  };
  std::map<std::tuple<uint32_t, std::string, std::vector<uint32_t>>,
           std::array<std::vector<const Entry*>, 2>>
      alike;
  for (const Entry& entry : entries) {
    if (!entry.only_in) continue;
    std::vector<uint32_t> callers;
    for (const Call* call :
         std::span(entry.stack.calls)
             .subspan(FindLead(entry.stack.calls).position)) {
      if (is_in_both(call) && StandingOf(*call) > 0)
        callers.push_back(call->function_id);
    }
    alike[{entry.size_class, *entry.label, std::move(callers)}][*entry.only_in]
        .push_back(&entry);
  }
  // By the base's lead: the largest of the stacks that it may have become.
  absl::flat_hash_map<const Call*, const ChangedStack*> successors;
  for (const auto& [outline, sides] : alike) {
    const auto has_one_lead = [&](const std::vector<const Entry*>& side) {
      return !side.empty() && std::ranges::count(side, lead_of(side.front()),
                                                 lead_of) == std::ssize(side);
    };
    if (!has_one_lead(sides[kBase]) || !has_one_lead(sides[kNew]) ||
        (is_in_both(lead_of(sides[kBase][0])) &&
         is_in_both(lead_of(sides[kNew][0]))))
      continue;
    const ChangedStack*& successor = successors[lead_of(sides[kBase][0])];
    for (const Entry* entry : sides[kNew]) {
      if (successor == nullptr ||
          entry->stack.difference.after > successor->difference.after)
        successor = &entry->stack;
    }
  }
  absl::flat_hash_map<const Call*, double> moved;
  Renaming largest;
  for (Entry& entry : entries) {
    const Call* former = entry.only_in == kBase ? lead_of(&entry) : nullptr;
    const auto found = successors.find(former);
    if (found == successors.end()) continue;
    entry.stack.calls = found->second->calls;
    const double bytes = moved[former] += entry.stack.difference.before;
    if (bytes > largest.bytes) largest = {former, lead_of(&entry), bytes};
  }
  return largest;
}

// Gathers stacks by their label and their leading line.
class Lines {
 public:
  explicit Lines(LeadRule rule) : rule_(rule) {}

  void Add(const std::string& label, ChangedStack stack) {
    const auto [position, is_new] = positions_.try_emplace(
        {label, &FindLead(stack.calls, rule_).call()}, lines_.size());
    if (is_new) lines_.emplace_back().label = label;
    ChangedLine& line = lines_[position->second];
    line.difference += stack.difference;
    line.stacks.push_back(std::move(stack));
  }

  std::vector<ChangedLine> Finish() && {
    for (ChangedLine& line : lines_) ChooseLead(line);
    return std::move(lines_);
  }

 private:
  void ChooseLead(ChangedLine& line) const {
    const double sign = line.difference.bytes() < 0 ? -1 : 1;
    const auto gain = [&](const ChangedStack& stack) {
      return sign * stack.difference.bytes();
    };
    std::ranges::stable_sort(line.stacks, std::greater(), gain);
    CommonLead common;
    for (const ChangedStack& stack : line.stacks)
      common.Add(FindLead(stack.calls, rule_), gain(stack));
    line.lead = common.Get();
  }

  const LeadRule rule_;
  absl::flat_hash_map<std::pair<std::string, const Call*>, size_t> positions_;
  std::vector<ChangedLine> lines_;
};

// Moves those that count from `lines` to `chosen`.
void TakeSignificant(std::vector<ChangedLine>& lines,
                     std::vector<ChangedLine>& chosen) {
  const double doubt = ChanceBeyond(Difference::kDeviations);
  // The least that each could have come to, had all its samples been on one
  // side.
  std::vector<double> least_chances;
  for (const ChangedLine& line : lines) {
    const Difference& difference = line.difference;
    if (difference.variance > 0)
      least_chances.push_back(
          ChanceOf(difference.before + difference.after, difference));
  }
  std::ranges::sort(least_chances);
  size_t sharers = 1;
  while (sharers < least_chances.size() &&
         least_chances[sharers] <= doubt / static_cast<double>(sharers))
    ++sharers;
  const auto significant = std::stable_partition(
      lines.begin(), lines.end(), [&](const ChangedLine& line) {
        return ChanceOf(line.difference.bytes(), line.difference) >=
               doubt / static_cast<double>(sharers);
      });
  std::move(significant, lines.end(), std::back_inserter(chosen));
  lines.erase(significant, lines.end());
}

}  // namespace

double Difference::ChancyBlock() const {
  return std::max(often_missed,
                  chance_of_seldom > kNegligibleChance ? seldom_missed : 0);
}

Difference& Difference::operator+=(const Difference& more) {
  before += more.before;
  after += more.after;
  variance += more.variance;
  often_missed = std::max(often_missed, more.often_missed);
  // A far larger block is missed far less often, and must not borrow a chance.
  if (more.chance_of_seldom > chance_of_seldom)
    seldom_missed = more.seldom_missed;
  chance_of_seldom += more.chance_of_seldom;
  return *this;
}

Comparison::Comparison(const Explanation& base, const Explanation& next)
    : base(base),
      next(next),
      common({{{base.capture, base.rows}, {next.capture, next.rows}}},
             IsOneRun(base.capture, next.capture)) {
  std::vector<Entry> entries = PairSites(*this);
  largest_renaming = FollowVanishedFunctions(common, entries);
  Lines by_lead(LeadRule::kUsual);
  for (Entry& entry : entries) {
    total += entry.stack.difference;
    by_lead.Add(*entry.label, std::move(entry.stack));
  }
  others = std::move(by_lead).Finish();
  TakeSignificant(others, lines);

  // The callers of one wrapper may each have too few samples.
  Lines by_wrapper(LeadRule::kWrapper);
  std::erase_if(others, [&](const ChangedLine& line) {
    if (line.lead.wrapper == nullptr) return false;
    for (const ChangedStack& stack : line.stacks)
      by_wrapper.Add(line.label, stack);
    return true;
  });
  std::vector<ChangedLine> wrappers = std::move(by_wrapper).Finish();
  TakeSignificant(wrappers, lines);
  std::ranges::move(wrappers, std::back_inserter(others));

  for (const ChangedLine& line : others) rest += line.difference;
  std::ranges::stable_sort(lines, std::greater(), [](const ChangedLine& line) {
    return std::abs(line.difference.bytes());
  });
}

const ChangedLine* Comparison::Foremost() const {
  const auto found = std::ranges::find_if(lines, [&](const ChangedLine& line) {
    return !total.exceeds_noise() ||
           line.difference.bytes() * total.bytes() > 0;
  });
  return found != lines.end() ? &*found : nullptr;
}

bool ShowsPeak(const Explanation& explanation) {
  const std::optional<ProfileFile>& profile = explanation.capture.profile;
  return explanation.shows_peak() || (profile && profile->moment.at_peak != 0);
}

bool IsOneRun(const Capture& one, const Capture& other) {
  const Process& first = one.first_recorded();
  return first.header.process.start_monotonic_nanos != 0 &&
         first.key() == other.first_recorded().key();
}

double GainBetweenSamples(const Comparison& comparison) {
  // The variance of a byte of small blocks is the interval.
  return -std::log(ChanceBeyond(Difference::kDeviations) / 2) *
         UnsampledPerSample(comparison.next.capture.first_recorded(), 1);
}

}  // namespace heapsift::cli

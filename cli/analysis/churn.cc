#include "cli/analysis/churn.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/system.h"

namespace heapsift::cli {
namespace {

// Blocks of their mean size stand in for the samples.
void AddTraffic(const Process& process, const Amount& amount, Traffic& sum) {
  const double calls = std::max(static_cast<double>(amount.objects), 0.0);
  const double bytes = std::max(static_cast<double>(amount.bytes), 0.0);
  const double size = bytes / std::max(calls, 1.0);
  const double deviation = std::sqrt(calls * UnsampledPerSample(process, size));
  sum.calls.value += calls;
  sum.calls.deviation = std::hypot(sum.calls.deviation, deviation);
  sum.bytes.value += bytes;
  sum.bytes.deviation = std::hypot(sum.bytes.deviation, deviation * size);
}

// Where so many blocks have ended, if `brief` more count in the bucket
// `brief_at`. The whole part is a bucket, and the rest is a share of it.
std::optional<double> Quantile(const Churn& churn, double blocks,
                               size_t brief_at) {
  if (blocks <= 0) return 0;
  for (size_t i = 0; i < Lifetimes::kBuckets; ++i) {
    const double count =
        churn.lifetimes[i] +
        (i == brief_at ? churn.lifetimes[Lifetimes::kBrief] : 0);
    if (blocks < count) return static_cast<double>(i) + blocks / count;
    blocks -= count;
  }
  return std::nullopt;
}

// The last bucket that a brief lifetime can lie in.
constexpr size_t kLastBrief = 4;
static_assert(Lifetimes::kFirstEndNanos * 10'000 == Lifetimes::kBriefNanos);

double HalfOf(const Churn& churn) {
  return (churn.Ended() + churn.in_use + churn.Unseen()) / 2;
}

std::optional<double> SecondsCounted(const Capture& capture) {
  if (capture.is_difference()) {
    return capture.profile->is_ours && capture.profile->duration_nanos > 0
               ? std::optional(
                     static_cast<double>(capture.profile->duration_nanos) /
                     kNanosPerSecond)
               : std::nullopt;
  }
  const LedgerHeader sum = SumOfHeaders(capture);
  const bool is_whole = sum.process.parent_pid == 0 &&
                        sum.settings.paused_nanos == 0 &&
                        sum.settings.paused_since_monotonic == 0;
  return is_whole && capture.AgeSeconds() > 0 ? capture.AgeSeconds()
                                              : std::nullopt;
}

// As its ledger has it. What a tree takes off is an estimate, which drifts.
Amount RecordedTotalOf(const Row& row) {
  Amount total = row.site->allocated;
  if (!row.process->inherited.empty())
    total += row.process->inherited[row.site - row.process->sites.data()];
  return total;
}

}  // namespace

LifetimeRange RangeOf(size_t position) {
  if (position == Lifetimes::kBrief) return {0, RangeOf(kLastBrief).to};
  const auto end_of = [](size_t bucket) {
    return Lifetimes::kFirstEndNanos * std::pow(10, bucket) / kNanosPerSecond;
  };
  return {position == 0 ? 0 : end_of(position - 1),
          position + 1 < Lifetimes::kBuckets ? std::optional(end_of(position))
                                             : std::nullopt};
}

Churn::Churn(std::span<const Row> rows) {
  for (const Row& row : rows) {
    AddTraffic(*row.process, row.site->allocated, traffic);
    in_use += std::max(static_cast<double>(row.site->live.objects), 0.0);
    for (size_t i = 0; i < lifetimes.size(); ++i)
      lifetimes[i] += row.site->lifetimes.counts[i];
  }
  // What a peak's profile has in use may have ended since.
  in_use = std::clamp(traffic.calls.value - Ended(), 0.0, in_use);
}

double Churn::Ended() const {
  return std::accumulate(lifetimes.begin(),
                         lifetimes.begin() + Lifetimes::kTemporary, 0.0);
}

double Churn::Unseen() const {
  // Counts are rounded, and are read while they change.
  constexpr double kSlack = 0.01;
  const double unseen = traffic.calls.value - in_use - Ended();
  return unseen > kSlack * traffic.calls.value ? unseen : 0;
}

double Churn::InverseOfSamples() const {
  return std::pow(traffic.calls.deviation, 2) /
         std::max(traffic.calls.value * (Ended() + in_use), 1.0);
}

// The error is the further end of Wilson's interval, which holds also where all
// the samples agree.
std::optional<Estimate> Churn::TemporaryShare() const {
  const double seen = Ended() + in_use;
  if (seen <= Unseen()) return std::nullopt;
  const double share = std::min(lifetimes[Lifetimes::kTemporary] / seen, 1.0);
  const double spread = 4 * InverseOfSamples();
  const double error =
      (spread * std::abs(share - 0.5) +
       std::sqrt(spread * share * (1 - share) + spread * spread / 4)) /
      (1 + spread);
  return Estimate{share, error / 2};
}

LifetimeRange Churn::MedianRange() const {
  if (Ended() == 0) return {};
  const double half = HalfOf(*this);
  const double error = 2 * half * std::sqrt(InverseOfSamples());
  const std::optional<double> least =
      Quantile(*this, half - error - Unseen(), 0);
  const std::optional<double> most = Quantile(*this, half + error, kLastBrief);
  return {least ? RangeOf(static_cast<size_t>(*least)).from : 0,
          most ? RangeOf(static_cast<size_t>(*most)).to : std::nullopt};
}

// Where it lies if all that was not timed is as short as it can be, and as
// long, must be one bucket.
std::optional<double> Churn::MedianSeconds() const {
  if (Ended() == 0) return std::nullopt;
  const std::optional<double> least =
      Quantile(*this, HalfOf(*this) - Unseen(), 0);
  const std::optional<double> most = Quantile(*this, HalfOf(*this), kLastBrief);
  if (!least || !most || std::floor(*least) != std::floor(*most))
    return std::nullopt;
  const std::optional<double> end = RangeOf(static_cast<size_t>(*most)).to;
  if (!end) return std::nullopt;
  return *end * std::pow(10, (*least + *most) / 2 - std::floor(*most) - 1);
}

EarlierLook::EarlierLook(const Capture& capture, std::span<const Row> rows)
    : monotonic_nanos_(capture.now_nanos) {
  for (const Process& process : capture.processes) {
    if (process.has_ledger())
      processes_[process.key()].last_site_id = process.header.last_site_id;
  }
  for (const Row& row : rows) {
    if (!row.is_malloc()) continue;
    OfProcess& then = processes_[row.process->key()];
    then.total += then.by_site[row.site->id] = RecordedTotalOf(row);
  }
}

double EarlierLook::SecondsUntil(const Capture& later) const {
  return static_cast<double>(later.now_nanos - monotonic_nanos_) /
         kNanosPerSecond;
}

// One row of a process stands for the sites that its ledger lacks. A site that
// retires passes all that it ever allocated to that row, and one that a child
// had only inherited takes all that from it. Neither is a new call, so that row
// gets only what the others leave of the process's own change.
absl::flat_hash_map<const Site*, Amount> EarlierLook::AllocatedSince(
    const Explanation& later) const {
  struct Remainder {
    const Site* stand_in = nullptr;
    Amount now;  // The process's total, less what the other rows have got.
  };
  std::map<const OfProcess*, Remainder> remainders;
  absl::flat_hash_map<const Site*, Amount> amounts;
  for (const Row& row : later.rows) {
    if (!row.is_malloc()) continue;
    const auto found = processes_.find(row.process->key());
    if (found == processes_.end()) {
      amounts[row.site] = row.site->allocated;
      continue;
    }
    const OfProcess& then = found->second;
    Remainder& remainder = remainders[&then];
    Amount amount = RecordedTotalOf(row);
    remainder.now += amount;
    const StackEnd end = later.capture.stacks.EndOf(row.site->stack);
    if (end == StackEnd::kRetired || end == StackEnd::kOverflow) {
      if (amount.bytes != 0) remainder.stand_in = row.site;
    } else if (const auto known = then.by_site.find(row.site->id);
               known != then.by_site.end()) {
      remainder.now -= amounts[row.site] = amount -= known->second;
    } else if (row.site->id > then.last_site_id) {
      remainder.now -= amounts[row.site] = amount;
    }
  }
  for (auto& [then, remainder] : remainders) {
    if (remainder.stand_in != nullptr)
      amounts[remainder.stand_in] = remainder.now -= then->total;
  }
  return amounts;
}

BusyLines::BusyLines(const Explanation& explanation, Ranking ranking,
                     const EarlierLook* earlier)
    : ranking(ranking),
      is_recent(earlier != nullptr),
      seconds(is_recent ? earlier->SecondsUntil(explanation.capture)
                        : SecondsCounted(explanation.capture)) {
  // pprof makes a difference of samples with opposite signs.
  if (explanation.capture.is_difference() && !seconds) return;
  // So many intervals pass without a sample once in twenty times. Few busy
  // lines have smaller blocks than malloc's smallest chunk holds.
  constexpr double kIntervals = 3;
  constexpr double kSmallBlock = 16;
  unseen =
      kIntervals *
      UnsampledPerSample(explanation.capture.first_recorded(), kSmallBlock) *
      (ranking == Ranking::kByCalls ? 1 : kSmallBlock);
  absl::flat_hash_map<const Site*, Amount> recent;
  if (earlier != nullptr) recent = earlier->AllocatedSince(explanation);
  for (Finding& finding : GroupByLine(
           explanation.capture, explanation.query, explanation.rows,
           ranking == Ranking::kByCalls ? &Amount::objects : &Amount::bytes)) {
    Traffic counted;
    for (const Row& row : finding.rows) {
      const Amount amount = is_recent ? recent[row.site] : row.site->allocated;
      AddTraffic(*row.process, amount, counted);
      AddTraffic(*row.process, amount, total);
    }
    const Churn churn(finding.rows);
    lines.push_back({std::move(finding), churn, counted});
  }
  std::ranges::stable_sort(lines, std::greater(), [&](const BusyLine& line) {
    return std::pair(RankedOf(line.counted).value,
                     RankedOf(line.churn.traffic).value);
  });
}

bool BusyLines::MayMissBusiest() const {
  const Estimate first =
      lines.empty() ? Estimate() : RankedOf(lines.front().counted);
  return unseen > 0 && first.value - ErrorOf(first) < unseen;
}

}  // namespace heapsift::cli

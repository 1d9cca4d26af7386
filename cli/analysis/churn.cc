#include "cli/analysis/churn.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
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

// One row of a process stands for the sites that its ledger lacks. A site that
// retires passes all that it ever allocated to that row, and one that a child
// had only inherited takes all that from it. Neither is a new call. Which part
// of the second is new cannot be told, so that stays with the row.
absl::flat_hash_map<const Site*, Amount> AllocatedEarlier(
    const Explanation& explanation, EarlierSites earlier) {
  struct Moves {
    const Site* stand_in = nullptr;
    Amount retired;
    std::vector<const Site*> arrivals;
  };
  std::map<uint64_t, Moves> by_pid;
  absl::flat_hash_map<const Site*, Amount> amounts;
  for (const Change& change :
       std::move(earlier).CompareWith(explanation.rows)) {
    Moves& moves = by_pid[change.pid];
    if (!change.after.row) {
      moves.retired += change.before.allocated;
      continue;
    }
    const Site* site = explanation.rows[*change.after.row].site;
    amounts[site] = change.before.allocated;
    const StackEnd end = explanation.capture.stacks.EndOf(site->stack);
    if ((end == StackEnd::kRetired || end == StackEnd::kOverflow) &&
        site->allocated.bytes != 0) {
      moves.stand_in = site;
    } else if (!change.before.row) {
      moves.arrivals.push_back(site);
    }
  }
  for (auto& [pid, moves] : by_pid) {
    const Amount now =
        moves.stand_in != nullptr ? moves.stand_in->allocated : Amount();
    Amount then =
        moves.stand_in != nullptr ? amounts[moves.stand_in] : Amount();
    then += moves.retired;
    std::ranges::sort(moves.arrivals, std::greater(),
                      [](const Site* site) { return site->allocated.bytes; });
    // The header's totals are read a moment before the sites.
    constexpr int64_t kRace = 1000;
    for (const Site* site : moves.arrivals) {
      if (then.bytes - then.bytes / kRace <= now.bytes) break;
      then -= amounts[site] = site->allocated;
    }
    if (moves.stand_in != nullptr) amounts[moves.stand_in] = then;
  }
  return amounts;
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

BusyLines::BusyLines(const Explanation& explanation, Ranking ranking,
                     std::optional<EarlierLook> earlier)
    : ranking(ranking),
      is_recent(earlier.has_value()),
      seconds(earlier ? earlier->seconds
                      : SecondsCounted(explanation.capture)) {
  // So many intervals pass without a sample once in twenty times. Few busy
  // lines have smaller blocks than malloc's smallest chunk holds.
  constexpr double kIntervals = 3;
  constexpr double kSmallBlock = 16;
  unseen =
      kIntervals *
      UnsampledPerSample(explanation.capture.first_recorded(), kSmallBlock) *
      (ranking == Ranking::kByCalls ? 1 : kSmallBlock);
  absl::flat_hash_map<const Site*, Amount> counted_earlier;
  if (earlier) counted_earlier = AllocatedEarlier(explanation, earlier->sites);
  for (Finding& finding : GroupByLine(
           explanation.capture, explanation.query, explanation.rows,
           ranking == Ranking::kByCalls ? &Amount::objects : &Amount::bytes)) {
    Traffic counted;
    for (const Row& row : finding.rows) {
      Amount amount = row.site->allocated;
      if (earlier) amount -= counted_earlier[row.site];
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

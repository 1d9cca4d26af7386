#include "cli/render/churn.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// For the end of a bucket, which is a power of ten.
std::string FormatLifetime(double seconds) {
  if (seconds > 0.5) return absl::StrFormat("%.0f s", seconds);
  if (seconds > 0.5e-3) return absl::StrFormat("%.0f ms", 1e3 * seconds);
  return absl::StrFormat("%.0f µs", 1e6 * seconds);
}

std::string FormatRelativeError(const Estimate& estimate) {
  const double share = ErrorOf(estimate) / std::max(estimate.value, 1.0);
  return share > 0.005 ? "±" + FormatError(share) : "";
}

std::string DescribeMedian(const LifetimeRange& range) {
  // Of blocks that are mostly in use, a lower bound of a moment says nothing.
  if (!range.to)
    return range.from > 0.5 ? "median life over " + FormatLifetime(range.from)
                            : "";
  return absl::StrCat(
      "median life ",
      range.from > 0 ? FormatLifetime(range.from) + " to " : "under ",
      FormatLifetime(*range.to));
}

}  // namespace

std::string DescribeLifetimes(const Churn& churn) {
  constexpr double kFewestSamples = 4;
  if (kFewestSamples * churn.InverseOfSamples() > 1)
    return "too few samples for lifetimes";
  std::vector<std::string> details;
  if (const std::optional<Estimate> share = churn.TemporaryShare();
      share && share->value >= 0.005) {
    details.push_back(absl::StrFormat("%.0f%% temporary", 100 * share->value));
    if (ErrorOf(*share) >= 0.005)
      absl::StrAppendFormat(&details.back(), " (±%.0f)", 100 * ErrorOf(*share));
  }
  details.push_back(DescribeMedian(churn.MedianRange()));
  const double all = churn.Ended() + churn.in_use + churn.Unseen();
  for (const auto& [blocks, fate] :
       {std::pair(churn.in_use, "still in use"),
        std::pair(churn.Unseen(), "freed at an unknown age")}) {
    if (blocks > kNotableShare * all)
      details.push_back(absl::StrFormat("%.0f%% %s", 100 * blocks / all, fate));
  }
  return JoinDetails(details);
}

std::string HeadBusyLines(const Capture& capture, const BusyLines& busy) {
  std::string when = " in all";
  if (busy.is_recent) {
    when = " in the last " + FormatSeconds(*busy.seconds);
  } else if (busy.seconds) {
    when = ", on average over " + FormatSeconds(*busy.seconds);
    if (!capture.profile && !capture.root().live &&
        !capture.root().header.ended_cleanly()) {
      absl::StrAppend(&when, " from the ", NameStart(capture),
                      " until it was last seen");
    } else if (!capture.is_difference()) {
      absl::StrAppend(&when, " since the ", NameStart(capture));
    }
  } else if (capture.root().header.process.parent_pid != 0 &&
             !capture.is_difference()) {
    when += ", with its parent's up to the fork";
  }
  const bool by_calls = busy.ranking == Ranking::kByCalls;
  std::string title = (by_calls ? "Most calls" : "Most allocated") + when;
  if (busy.RankedOf(busy.total).value == 0) return title;
  const std::string calls = FormatCalls(busy, busy.total);
  const std::string bytes = FormatAllocated(busy, busy.total);
  const std::string error = FormatErrorOf(busy, busy.total);
  return absl::StrCat(
      title, ": ", by_calls ? calls : bytes,
      error.empty() ? "" : " (" + error + ")",
      busy.total.calls.value == 0 ? "" : ", " + (by_calls ? bytes : calls));
}

std::string FormatCalls(const BusyLines& busy, const Traffic& traffic) {
  if (!busy.seconds) return FormatCount(traffic.calls.value, "call");
  const double rate = traffic.calls.value / *busy.seconds;
  return rate > 0 && rate < 10 ? absl::StrFormat("%.2g calls/s", rate)
                               : FormatCount(rate, "call") + "/s";
}

std::string FormatAllocated(const BusyLines& busy, const Traffic& traffic) {
  return FormatBytes(traffic.bytes.value / busy.seconds.value_or(1)) +
         (busy.seconds ? "/s" : "");
}

std::string FormatErrorOf(const BusyLines& busy, const Traffic& traffic) {
  return FormatRelativeError(busy.RankedOf(traffic));
}

std::string FormatTotal(Ranking ranking, const Traffic& traffic) {
  const bool by_calls = ranking == Ranking::kByCalls;
  const Estimate& total = by_calls ? traffic.calls : traffic.bytes;
  const std::string error = FormatRelativeError(total);
  return absl::StrCat(
      by_calls ? FormatCount(total.value, "call") : FormatBytes(total.value),
      error.empty() ? "" : " (" + error + ")");
}

std::string FormatShareOf(const BusyLines& busy, const Traffic& traffic) {
  return absl::StrFormat("%.1f%%",
                         100 * busy.RankedOf(traffic).value /
                             std::max(busy.RankedOf(busy.total).value, 1.0));
}

std::string SayUnseenLines(const BusyLines& busy) {
  if (!busy.MayMissBusiest()) return "";
  const Traffic unseen = {{busy.unseen}, {busy.unseen}};
  return absl::StrCat(
      "The samples are too few to say which line is busiest: one could come "
      "to ",
      FormatTotal(busy.ranking, unseen),
      " in this time and have none. A smaller --sample-bytes would tell.");
}

std::string SayEndedWorkers(const Capture& capture) {
  return capture.is_tree
             ? "The calls of workers that ended earlier are left out."
             : "";
}

const char* SayNoCalls(const Capture& capture) {
  return capture.profile && (!capture.profile->is_ours ||
                             (capture.is_difference() &&
                              capture.profile->duration_nanos == 0))
             ? "the profile does not count them"
             : "none was sampled";
}

}  // namespace heapsift::cli

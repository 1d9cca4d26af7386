#include "cli/commands/serve/metrics.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/system.h"
#include "cli/analysis/explanation.h"
#include "cli/service/service.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostProcesses = 2000;
constexpr size_t kMostKilledPrograms = 100;
constexpr int64_t kVerdictLifetime = 5 * kNanosPerSecond;
// That of a growing process takes a look at all of its pages.
constexpr int64_t kGrowthLifetime = 60 * kNanosPerSecond;
constexpr int64_t kTimeForVerdicts = 2 * kNanosPerSecond;

std::string ServiceLabel(const std::string& program) {
  return absl::StrFormat(
      R"(service_name="%s")",
      absl::StrReplaceAll(program, {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

std::string Head(const std::string& name, const char* help) {
  return absl::StrFormat("# HELP heapsift_%s %s\n# TYPE heapsift_%s %s\n", name,
                         help, name,
                         name.ends_with("_total") ? "counter" : "gauge");
}

std::string Series(const std::string& name, const std::string& labels,
                   double value) {
  return absl::StrFormat("heapsift_%s%s %.0f\n", name,
                         labels.empty() ? "" : "{" + labels + "}", value);
}

// By program, so that a loop of crashes adds no series.
std::string FormatKilled(const std::vector<ListedProcess>& processes) {
  struct Kills {
    std::string labels;
    double count = 0;
    double last_seconds = 0;
    double last_heap = 0;
  };
  std::map<std::string, Kills> by_program;
  for (const ListedProcess& process : processes) {
    if (process.live || !process.header || !process.header->was_killed())
      continue;
    const LedgerHeader& header = *process.header;
    const double seconds =
        static_cast<double>(header.LastSeenNanos()) / kNanosPerSecond;
    Kills& kills = by_program[process.program];
    ++kills.count;
    if (seconds < kills.last_seconds) continue;
    kills = {ServiceLabel(process.program), kills.count, seconds,
             static_cast<double>(header.totals.live_bytes)};
  }
  std::vector<Kills> latest;
  for (const auto& [program, kills] : by_program) {
    if (!kills.labels.empty()) latest.push_back(kills);
  }
  std::ranges::stable_sort(latest, std::greater(), &Kills::last_seconds);
  latest.resize(std::min(latest.size(), kMostKilledPrograms));
  std::string text;
  const auto add = [&](const std::string& name, const char* help,
                       double Kills::*value) {
    text += Head(name, help);
    for (const Kills& kills : latest)
      text += Series(name, kills.labels, kills.*value);
  };
  add("killed_processes",
      "Processes that were killed or crashed, and whose ledgers remain.",
      &Kills::count);
  add("killed_last_seen_timestamp_seconds",
      "The last sample of the latest of them.", &Kills::last_seconds);
  add("killed_heap_bytes", "The heap that it left.", &Kills::last_heap);
  return text;
}

HeapTotals TotalsOf(const ListedProcess& process) {
  return process.header.value_or(LedgerHeader()).totals;
}

}  // namespace

Metrics::Metrics(Processes& processes, Turns& turns)
    : processes_(processes), turns_(turns), names_({.dwarf = false}) {}

Metrics::Growth Metrics::Recall(const ListedProcess& process) {
  const absl::MutexLock lock(&mutex_);
  const auto found = growth_.find({process.pid, process.start_nanos});
  return found != growth_.end() ? found->second : Growth();
}

void Metrics::Judge(const ListedProcess& process) {
  Growth growth;
  const absl::StatusOr<SharedLedger> ledger = processes_.Find(process.pid);
  const absl::StatusOr<Reading> reading =
      ledger.ok() ? Service(*ledger).ReadGrowth(names_) : ledger.status();
  if (reading.ok() && !reading->is_paused()) {
    const Explanation explanation(*reading);
    growth.bytes_per_second = explanation.GrowthPerSecond();
    growth.seconds_to_limit = explanation.SecondsToLimit();
  }
  growth.expiry_nanos =
      ClockNanos(CLOCK_MONOTONIC) +
      (growth.bytes_per_second > 0 ? kGrowthLifetime : kVerdictLifetime);
  const absl::MutexLock lock(&mutex_);
  growth_[{process.pid, process.start_nanos}] = growth;
  if (growth_.size() <= 2 * kMostProcesses) return;
  growth_.erase(std::ranges::min_element(
      growth_, {}, [](const auto& one) { return one.second.expiry_nanos; }));
}

void Metrics::JudgeSome(const std::vector<ListedProcess>& live) {
  const int64_t start = ClockNanos(CLOCK_MONOTONIC);
  std::multimap<int64_t, const ListedProcess*> by_age;
  for (const ListedProcess& process : live)
    by_age.emplace(Recall(process).expiry_nanos, &process);
  for (const auto& [expiry, process] : by_age) {
    if (expiry > start ||
        ClockNanos(CLOCK_MONOTONIC) > start + kTimeForVerdicts)
      return;
    Judge(*process);
  }
}

std::string Metrics::FormatLive(const std::vector<ListedProcess>& live) {
  using Value = std::optional<double>;
  std::string text;
  const auto add = [&](const std::string& name, const char* help,
                       absl::FunctionRef<Value(const ListedProcess&)> of) {
    text += Head(name, help);
    for (const ListedProcess& process : live) {
      const Value value = of(process);
      if (!value) continue;
      text += Series(name,
                     absl::StrFormat(R"(pid="%d",%s)", process.pid,
                                     ServiceLabel(process.program)),
                     *value);
    }
  };
  add("heap_live_bytes", "Estimated bytes in use from malloc.",
      [](const ListedProcess& one) { return Value(TotalsOf(one).live_bytes); });
  add("heap_peak_bytes", "The highest that those have been.",
      [](const ListedProcess& one) { return Value(TotalsOf(one).peak_bytes); });
  add("heap_allocated_bytes_total", "Estimated bytes ever allocated.",
      [](const ListedProcess& one) {
        return Value(TotalsOf(one).allocated_bytes);
      });
  add("resident_bytes", "Resident memory (RSS).", [](const ListedProcess& one) {
    return one.resident_bytes != 0 ? Value(one.resident_bytes) : Value();
  });
  add("growth_bytes_per_second",
      "The pace of the sites that are judged to be growing.",
      [this](const ListedProcess& one) {
        return Recall(one).bytes_per_second;
      });
  add("time_to_limit_seconds", "Until the memory limit, at that pace.",
      [this](const ListedProcess& one) {
        return Recall(one).seconds_to_limit;
      });
  return text;
}

absl::StatusOr<std::string> Metrics::Fetch(uint64_t pid) {
  const absl::StatusOr<Turns::Turn> turn = turns_.Take();
  if (!turn.ok()) return turn.status();
  absl::StatusOr<Listing> listing;
  if (pid == 0) {
    listing = processes_.ListAll();
  } else if (const absl::StatusOr<SharedLedger> ledger = processes_.Find(pid);
             ledger.ok()) {
    listing = Listing{{ListingOf(**ledger)}, {}};
  } else {
    return ledger.status();
  }
  if (!listing.ok()) return listing.status();
  std::vector<ListedProcess> live;
  for (const ListedProcess& process : listing->processes) {
    // They come in order. Ledgers of other namespaces can repeat a pid.
    if (process.live && process.header &&
        (live.empty() || live.back().pid != process.pid))
      live.push_back(process);
  }
  const size_t found = live.size();
  std::ranges::stable_sort(live, std::greater(), [](const ListedProcess& one) {
    return TotalsOf(one).live_bytes;
  });
  live.resize(std::min(found, kMostProcesses));
  JudgeSome(live);
  std::string text = FormatLive(live) + FormatKilled(listing->processes);
  if (pid != 0) return text;
  const auto add = [&](const std::string& name, const char* help,
                       size_t value) {
    text += Head(name, help) + Series(name, "", static_cast<double>(value));
  };
  add("omitted_processes",
      "Live processes with the smallest heaps, past the limit on series.",
      found - live.size());
  add("unreadable_ledgers", "Ledgers that could not be read.",
      listing->problems.size());
  return text;
}

}  // namespace heapsift::cli

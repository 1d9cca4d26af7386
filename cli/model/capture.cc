#include "cli/model/capture.h"

#include <cmath>

#include "base/options.h"

namespace heapsift::cli {

const Process& Capture::first_recorded() const {
  const auto found = std::ranges::find_if(processes, &Process::has_ledger);
  return found != processes.end() ? *found : root();
}

double Capture::SecondsAfterStart(int64_t monotonic_nanos) const {
  const auto start = static_cast<double>(
      first_recorded().header.process.start_monotonic_nanos);
  return std::max(static_cast<double>(monotonic_nanos) - start, 0.0) / 1e9;
}

std::optional<int64_t> Capture::DateNanos() const {
  const ProcessIdentity& process = first_recorded().header.process;
  if (profile ? profile->time_nanos == 0 : !first_recorded().has_ledger())
    return std::nullopt;
  if (profile) return profile->time_nanos;
  // Unsigned, since a ledger may claim any times.
  return static_cast<int64_t>(static_cast<uint64_t>(now_nanos) -
                              process.start_monotonic_nanos +
                              process.start_nanos);
}

std::optional<double> Capture::AgeSeconds() const {
  if (profile ? profile->moment.monotonic_nanos == 0
              : !first_recorded().has_ledger())
    return std::nullopt;
  return SecondsAfterStart(profile ? profile->moment.monotonic_nanos
                                   : now_nanos);
}

std::vector<uint64_t> Capture::Descendants() const {
  std::vector<uint64_t> pids =
      profile ? profile->descendants : std::vector<uint64_t>();
  for (size_t i = 1; i < processes.size(); ++i)
    pids.push_back(processes[i].pid);
  std::ranges::sort(pids);
  return pids;
}

double Capture::HeapBytes(Amount Site::*column) const {
  double bytes = 0;
  for (const Process& process : processes) {
    for (const Site& site : process.sites) {
      if (site.kind == SiteKind::kMalloc)
        bytes += static_cast<double>((site.*column).bytes);
    }
  }
  return bytes;
}

bool Capture::HasCleanedUp() const {
  return std::ranges::any_of(processes, [](const Process& process) {
    return process.header.ending == Ending::kExit ||
           process.header.ending == Ending::kOwnSignal;
  });
}

std::optional<double> Capture::ResidentBytes() const {
  if (accounts) return accounts->total();
  return processes.size() == 1 ? root().resident_bytes : std::nullopt;
}

double UnsampledPerSample(const Process& process, double size) {
  const SamplingSettings& settings = process.header.settings;
  uint64_t interval = settings.coarser_interval();
  // What it was before a pause is not recorded.
  if (interval == 0 && (process.is_paused() || settings.paused_nanos != 0))
    interval = kDefaultSampleBytes;
  return interval <= 1 ? 0
                       : 1 / std::expm1(std::max(size, 1.0) /
                                        static_cast<double>(interval));
}

uint64_t LimitOf(const Capture& capture) {
  const Process& root = capture.root();
  const uint64_t limit = capture.cgroup ? capture.cgroup->limit.value_or(0)
                                        : root.header.kernel.limit;
  return root.oom_kill ? root.oom_kill->limit.value_or(limit) : limit;
}

LedgerHeader SumOfHeaders(const Capture& capture) {
  const Process& first = capture.first_recorded();
  LedgerHeader sum = first.header;
  for (const Process& process : capture.processes) {
    if (&process == &first || !process.has_ledger()) continue;
    const LedgerHeader& own = process.header;
    const auto most = [](auto& of_all, auto value) {
      of_all = std::max(of_all, value);
    };
    most(sum.settings.interval, own.settings.interval);
    most(sum.settings.widened_interval, own.settings.widened_interval);
    most(sum.settings.paused_nanos, own.settings.paused_nanos);
    most(sum.settings.paused_since_monotonic,
         own.settings.paused_since_monotonic);
    for (const RuntimeId runtime : kRuntimeIds) {
      most(sum.reports[runtime].state, own.reports[runtime].state);
      most(sum.reports[runtime].version, own.reports[runtime].version);
      sum.reports[runtime].unread_stacks += own.reports[runtime].unread_stacks;
    }
    most(sum.notices.unhooked_functions, own.notices.unhooked_functions);
    if (own.notices.last_failure_monotonic_nanos >
        sum.notices.last_failure_monotonic_nanos) {
      sum.notices.last_failure_monotonic_nanos =
          own.notices.last_failure_monotonic_nanos;
      sum.notices.last_failure_size = own.notices.last_failure_size;
    }
    most(sum.attachment.is_attached, own.attachment.is_attached);
    sum.attachment.unseen_frees += own.attachment.unseen_frees;
    sum.missing_bytes += own.missing_bytes;
    sum.losses.thinnings += own.losses.thinnings;
    sum.losses.missed_samples += own.losses.missed_samples;
    sum.losses.unknown_modules += own.losses.unknown_modules;
    sum.runtimes.missed_names += own.runtimes.missed_names;
    sum.runtimes.missed_labels += own.runtimes.missed_labels;
    sum.notices.failed_allocations += own.notices.failed_allocations;
    sum.host.missed_regions += own.host.missed_regions;
    sum.totals.samples += own.totals.samples;
    sum.totals.allocated_bytes +=
        own.totals.allocated_bytes -
        std::min(own.totals.allocated_bytes, own.process.inherited_bytes);
  }
  return sum;
}

}  // namespace heapsift::cli

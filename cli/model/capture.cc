#include "cli/model/capture.h"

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
    most(sum.runtimes.python_state, own.runtimes.python_state);
    most(sum.runtimes.python_version, own.runtimes.python_version);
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

#include "profiler/tables/header_fields.h"

namespace heapsift {

void HeaderFields::SetHost(AllocatorKind allocator, bool records_regions) {
  v2::Host& host = header().host;
  Store(host.allocator, static_cast<uint64_t>(allocator));
  Store(host.records_regions, records_regions ? 1 : 0);
  records_.HeaderChanged(host);
}

void HeaderFields::SetRuntimeFact(uint64_t v2::Runtimes::*fact,
                                  uint64_t value) {
  Atomic(header().runtimes.*fact).store(value);
  records_.HeaderChanged(header().runtimes);
}

void HeaderFields::Report(RuntimeId runtime, uint64_t v2::RuntimeReport::*fact,
                          uint64_t value) {
  v2::RuntimeReport& report = v2::ReportOf(header(), runtime);
  if (Load(report.*fact, std::memory_order_relaxed) == value) return;
  Atomic(report.*fact).store(value);
  records_.HeaderChanged(report);
}

void HeaderFields::CountUnreadStack(RuntimeId runtime) {
  v2::RuntimeReport& report = v2::ReportOf(header(), runtime);
  ++Atomic(report.unread_stacks);
  records_.HeaderChanged(report);
}

void HeaderFields::SetNotice(uint64_t v2::Notices::*notice, uint64_t value) {
  Atomic(header().notices.*notice).store(value);
  records_.HeaderChanged(header().notices);
}

void HeaderFields::NoteUnreportedStart() {
  Atomic(header().has_unreported_starts).store(1);
  records_.HeaderChanged(header().has_unreported_starts);
}

void HeaderFields::SetAttached(const v2::Descent& descent) {
  header().attachment.descent = descent;
  AddToAttachment(&v2::Attachment::is_attached, 1);
}

void HeaderFields::AddToAttachment(uint64_t v2::Attachment::*figure,
                                   uint64_t amount) {
  Atomic(header().attachment.*figure) += amount;
  records_.HeaderChanged(header().attachment);
}

void HeaderFields::CountRuntimeLoss(uint64_t v2::Runtimes::*loss) {
  ++Atomic(header().runtimes.*loss);
  records_.HeaderChanged(header().runtimes);
}

void HeaderFields::CountMissedSamples(uint64_t count) {
  Atomic(header().losses.missed_samples).fetch_add(count);
  records_.HeaderChanged(header().losses);
}

void HeaderFields::CountUnknownModules(uint64_t count) {
  Atomic(header().losses.unknown_modules).fetch_add(count);
  records_.HeaderChanged(header().losses);
}

void HeaderFields::SetProcess(const ProcessIdentity& process) {
  const v2::Process stored = EncodeProcess(process);
  StoreWords(&header().process, &stored, sizeof stored);
  records_.HeaderChanged(header().process);
  // What a child inherits is its peak from the moment of the fork.
  if (v2::Totals& totals = header().totals;
      Load(totals.peak_bytes) != 0 && process.parent_pid != 0) {
    RaiseTo(totals.peak_monotonic_nanos, process.start_monotonic_nanos);
    records_.HeaderChanged(totals);
  }
}

void HeaderFields::SetInterval(uint64_t interval, int64_t monotonic_nanos) {
  v2::Settings& settings = header().settings;
  const auto paused_since = Atomic(settings.paused_since_monotonic);
  Atomic(settings.interval).store(interval);
  if (interval == 0) {
    int64_t not_paused = 0;
    paused_since.compare_exchange_strong(not_paused, monotonic_nanos);
  } else if (const int64_t since = paused_since.exchange(0)) {
    Atomic(settings.paused_nanos).fetch_add(monotonic_nanos - since);
  }
  records_.HeaderChanged(settings);
}

void HeaderFields::SetSetting(uint64_t v2::Settings::*setting, uint64_t value) {
  v2::Settings& settings = header().settings;
  Atomic(settings.*setting).store(value);
  records_.HeaderChanged(settings);
}

}  // namespace heapsift

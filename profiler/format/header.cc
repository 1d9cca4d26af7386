#include "profiler/format/header.h"

#include <algorithm>
#include <cstddef>

#include "profiler/format/version1.h"

namespace heapsift {
namespace {

// A mark that no site has reached.
constexpr uint64_t kPresentIsPeak = UINT64_MAX;

// The nearest whole number; 0 for NaN.
uint64_t ToCount(double value) {
  return value > 0 ? static_cast<uint64_t>(std::min(value + 0.5, 0x1p62)) : 0;
}

// The fields that both versions have.
template <typename From, typename To>
void CopyIdentity(const From& from, To& to) {
  to.pid = from.pid;
  to.pid_namespace = from.pid_namespace;
  to.start_nanos = from.start_nanos;
  to.start_monotonic_nanos = from.start_monotonic_nanos;
  to.run_id = from.run_id;
  to.inherited_bytes = from.inherited_bytes;
  std::copy_n(from.program, sizeof to.program - 1, to.program);
}

template <typename From, typename To>
void CopyAncestry(const From& from, To& to) {
  to.parent_pid = from.parent_pid;
  to.parent_start_nanos = from.parent_start_nanos;
  to.first_generation = from.first_generation;
}

void DecodeOwnFields(const v1::Header& stored, LedgerHeader& header) {
  header.totals = {
      .samples = stored.totals.samples,
      .allocated_bytes = stored.totals.allocated_bytes,
      .live_bytes = stored.totals.live_bytes / Weight::kOne,
      .peak_bytes = stored.totals.peak_bytes / Weight::kOne,
      .peak_mark = stored.totals.peak_epoch,
      .last_sample_monotonic_nanos = stored.totals.last_sample_monotonic_nanos};
}

// For when the present heap stands in for the peak. It is 0 if looks have ended
// while samples went on.
uint64_t PresentResident(const v2::Header& stored, int64_t sampled) {
  constexpr int64_t kLongestWait = 20 * kNanosPerTick;
  return stored.kernel.look_monotonic_nanos >=
                 std::max(sampled, kLongestWait) - kLongestWait
             ? stored.kernel.resident
             : 0;
}

void DecodeOwnFields(const v2::Header& stored, LedgerHeader& header) {
  CopyAncestry(stored.process, header.process);
  header.losses.retired_sites =
      stored.losses.retired_sites + std::min<uint64_t>(stored.omits_sites, 1);
  header.losses.unknown_modules = stored.losses.unknown_modules;
  v2::Totals totals = stored.totals;
  for (const v2::LaneTotals& lane : stored.lanes) AddLane(lane.totals, totals);
  header.totals = DecodeTotals(totals, stored.peak_offset);
  header.peak_offset_bytes = WholeBytes(stored.peak_offset);
  if (stored.host.allocator <=
      static_cast<uint64_t>(AllocatorKind::kMimalloc)) {
    header.host.allocator = static_cast<AllocatorKind>(stored.host.allocator);
  }
  header.host.records_regions = stored.host.records_regions != 0;
  header.host.missed_regions = stored.host.missed_regions;
  header.runtimes = stored.runtimes;
  for (const RuntimeId runtime : kRuntimeIds) {
    v2::RuntimeReport& report = header.reports[runtime];
    report = v2::ReportOf(stored, runtime);
    if (report.state > static_cast<uint64_t>(RuntimeState::kOwnAllocator))
      report.state = 0;
  }
  header.notices = stored.notices;
  if (stored.notices.bypass > static_cast<uint64_t>(Bypass::kValgrind))
    header.notices.bypass = 0;
  header.end_monotonic_nanos = stored.end_monotonic_nanos;
  header.kernel = stored.kernel;
  header.has_unreported_starts = stored.has_unreported_starts != 0;
  header.attachment = stored.attachment;
  header.last_site_id = stored.last_site_id;
  if (header.totals.peak_mark == kPresentIsPeak) {
    header.kernel.resident_at_heap_peak =
        PresentResident(stored, header.totals.last_sample_monotonic_nanos);
  }
  header.omits_peak_sites = stored.omits_sites > 1;
}

// What lies past a header of `size` bytes reads as zeroes.
template <typename Stored, size_t kShortest = sizeof(Stored)>
ReadStatus Decode(const ByteSource& source, size_t size, LedgerHeader& header) {
  Stored stored{};
  const Preamble& preamble = stored.preamble;
  if (!source.Read(0, &stored, std::clamp(size, kShortest, sizeof stored))) {
    return ReadStatus::kTruncated;
  }
  header.begin = preamble.size;
  header.end = preamble.end;
  header.missing_bytes = preamble.missing_bytes;
  if (preamble.ending <= static_cast<uint64_t>(Ending::kOwnSignal)) {
    header.ending = static_cast<Ending>(preamble.ending);
  }
  CopyIdentity(stored.process, header.process);
  const auto& settings = stored.settings;
  header.settings = {
      settings.method,           settings.interval,
      settings.widened_interval, settings.max_memory,
      settings.paused_nanos,     settings.paused_since_monotonic};
  header.losses = {stored.losses.thinnings, stored.losses.missed_samples};
  DecodeOwnFields(stored, header);
  constexpr uint64_t kLargestEnd = uint64_t{UINT32_MAX} * kWordSize;
  return header.begin >= kShortest && header.begin <= header.end &&
                 header.end <= kLargestEnd &&
                 (header.begin | header.end) % kWordSize == 0
             ? ReadStatus::kOk
             : ReadStatus::kCorrupt;
}

// Unsigned, since a ledger may claim any values.
uint64_t Excess(uint64_t value, uint64_t base) {
  return value > base ? value - base : 0;
}

}  // namespace

RuntimeId LedgerHeader::FirstRuntimeRead() const {
  for (const RuntimeId runtime : kRuntimeIds) {
    if (AreFramesRead(StateOf(runtime))) return runtime;
  }
  return kRuntimeIds.front();
}

int64_t LedgerHeader::LastEventMonotonicNanos() const {
  return std::max({totals.last_sample_monotonic_nanos, end_monotonic_nanos,
                   kernel.look_monotonic_nanos});
}

int64_t LedgerHeader::LastSeenNanos() const {
  return static_cast<int64_t>(
      process.start_nanos +
      Excess(LastEventMonotonicNanos(), process.start_monotonic_nanos));
}

uint64_t LedgerHeader::OwnPeakBytes() const {
  return std::min(totals.peak_bytes,
                  Excess(totals.allocated_bytes, process.inherited_bytes));
}

uint64_t LedgerHeader::Worth(int64_t now_nanos) const {
  constexpr uint64_t kDay = uint64_t{86'400} * 1'000'000'000;
  return OwnPeakBytes() /
         (1 + Excess(now_nanos, std::max<int64_t>(LastSeenNanos(), 0)) / kDay);
}

ReadStatus ReadLedgerHeader(const ByteSource& source, LedgerHeader& header) {
  header = {};
  Preamble preamble{};
  if (!source.ReadObject(0, preamble.magic)) return ReadStatus::kTruncated;
  if (preamble.magic == 0) return ReadStatus::kBlank;
  if (preamble.magic != kLedgerMagic) return ReadStatus::kNotALedger;
  if (!source.Read(0, &preamble, offsetof(Preamble, end))) {
    return ReadStatus::kTruncated;
  }
  header.version = preamble.version;
  switch (header.version) {
    case 0:
      return ReadStatus::kCorrupt;
    case v1::kVersion:
      return Decode<v1::Header>(source, preamble.size, header);
    case v2::kVersion:
      return Decode<v2::Header, offsetof(v2::Header, runtimes)>(
          source, preamble.size, header);
    default:
      return ReadStatus::kNewerFormat;
  }
}

void AddLane(const v2::Totals& lane, v2::Totals& sum) {
  sum.samples += lane.samples;
  sum.allocated_objects += lane.allocated_objects;
  sum.allocated_bytes += lane.allocated_bytes;
  sum.last_sample_monotonic_nanos = std::max(sum.last_sample_monotonic_nanos,
                                             lane.last_sample_monotonic_nanos);
  sum.live_bytes += lane.live_bytes;
}

HeapTotals DecodeTotals(const v2::Totals& stored, uint64_t peak_offset) {
  HeapTotals totals = {
      .samples = stored.samples,
      .allocated_objects = ToCount(stored.allocated_objects),
      .allocated_bytes = ToCount(stored.allocated_bytes),
      .live_bytes = WholeBytes(stored.live_bytes),
      .peak_bytes = stored.peak_bytes / Weight::kOne,
      .peak_mark = stored.peak_bytes + peak_offset,
      .peak_monotonic_nanos = stored.peak_monotonic_nanos,
      .last_sample_monotonic_nanos = stored.last_sample_monotonic_nanos};
  // The writer lets noise pass, so its peak can lie below the present heap.
  if (totals.live_bytes > totals.peak_bytes) {
    totals.peak_bytes = totals.live_bytes;
    totals.peak_mark = kPresentIsPeak;
    totals.peak_monotonic_nanos = totals.last_sample_monotonic_nanos;
  }
  return totals;
}

v2::Process EncodeProcess(const ProcessIdentity& process) {
  v2::Process stored{};
  CopyIdentity(process, stored);
  CopyAncestry(process, stored);
  return stored;
}

}  // namespace heapsift

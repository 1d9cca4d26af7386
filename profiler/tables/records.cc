#include "profiler/tables/records.h"

#include <algorithm>

#include "base/atomic_words.h"
#include "base/system.h"
#include "profiler/format/header.h"

namespace heapsift {
namespace {

constexpr Ref kFirstRecord = sizeof(v2::Header) / kWordSize;
// To copy this is a few milliseconds' work, and all of it for most processes.
constexpr size_t kMostBytesAtOnce = 8 << 20;

v2::SiteRecord* AsSite(v2::Record& record) {
  return Load(record.header.type) == v2::RecordType::kSite
             ? reinterpret_cast<v2::SiteRecord*>(&record)
             : nullptr;
}

}  // namespace

bool IsIdle(const v2::SiteRecord& site, const v2::Header& header) {
  const v2::SiteCounters& counters = site.counters;
  return Load(counters.live.objects) == 0 &&
         (Load(counters.at_peak.objects) == 0 ||
          Load(counters.peak_mark) < PeakMark(header));
}

bool Records::IsMajorCaller(const v2::SiteRecord& site) const {
  constexpr double kMostSites = 32;
  if (Load(site.shape).kind != static_cast<uint8_t>(v2::SiteKind::kMalloc)) {
    return false;
  }
  const ScopedDefaultFloatingPoint floating_point;
  const v2::Totals totals = SumOfTotals();
  return kMostSites * Load(site.counters.allocated_objects) >
             totals.allocated_objects ||
         kMostSites * Load(site.counters.allocated_bytes) >
             totals.allocated_bytes;
}

// A block counts as allocated before it counts as live. So each one that the
// second reading finds either was live as the first ended, or is part of what
// was allocated between the first and the third.
v2::Totals Records::SumOfTotals() const {
  // Much is allocated meanwhile only if we are preempted.
  constexpr int kMostTries = 3;
  constexpr int64_t kNotablePart = 64;
  const ScopedDefaultFloatingPoint floating_point;
  v2::Totals before = AddUpLanes();
  if (Load(highest_lane_) == 0) return before;
  int64_t most = 0;
  for (int tries = 1;; ++tries) {
    const auto live = static_cast<int64_t>(AddUpLanes().live_bytes);
    v2::Totals after = AddUpLanes();
    const auto meanwhile = static_cast<int64_t>(std::min(
        (after.allocated_bytes - before.allocated_bytes) * Weight::kOne,
        0x1p62));
    most = std::max(most, live - meanwhile);
    if (meanwhile <= live / kNotablePart || tries == kMostTries) {
      after.live_bytes = most;
      return after;
    }
    before = after;
  }
}

v2::Totals Records::AddUpLanes() const {
  v2::Totals sum{};
  LoadWords(&sum, &header().totals, sizeof sum);
  for (Lane lane = Load(highest_lane_); lane != 0; --lane) {
    v2::Totals part{};
    LoadWords(&part, &TotalsOf(lane), sizeof part);
    AddLane(part, sum);
  }
  return sum;
}

bool Records::Source::Read(uint64_t offset, void* out, size_t size) const {
  const uint64_t end = records_.EndRef() * kWordSize;
  if (offset > end || size > end - offset || (offset | size) % kWordSize != 0) {
    return false;
  }
  for (size_t done = 0; done < size;) {
    const uint64_t at = offset + done;
    const size_t run =
        std::min<uint64_t>(size - done, RecordLog::ChunkAt(at).end - at);
    LoadWords(static_cast<char*>(out) + done, records_.log_.Locate(at), run);
    done += run;
  }
  return true;
}

void Records::Initialize(std::atomic<Ledger*>& ledger, size_t copies) {
  ledger_ = &ledger;
  copies_ = copies;
  log_.Initialize(first_chunk_);
  header().preamble.magic = kLedgerMagic;
}

bool Records::MakeRoom(uint64_t end) {
  const RecordLog::Chunk chunk = RecordLog::ChunkAt(end - 1);
  if (log_.MemoryOf(chunk) != nullptr) return true;
  auto* memory = static_cast<char*>(MapLastingMemory(chunk.size()));
  if (memory != nullptr) log_.Install(chunk, memory);
  return memory != nullptr;
}

Ref Records::Reserve(size_t size) {
  return log_.Reserve(size, [this](uint64_t end) { return MakeRoom(end); });
}

void Records::Publish(v2::Record& record, v2::RecordType type) {
  Atomic(record.header.type).store(type);
  if (Ledger* ledger = LedgerToTell()) ledger->CopyRecord(record);
}

void Records::FinishCopy(v2::Record& record) {
  Ledger* ledger = ledger_->load();
  if (ledger != nullptr && !ledger->HasWholeCopy(record)) [[unlikely]] {
    ledger->CopyRecord(record);
  }
}

void Records::Withdraw(v2::Record& record) {
  Atomic(record.header.type).store(v2::RecordType::kVacant);
  if (Ledger* ledger = LedgerToTell()) ledger->Withdraw(record);
}

void Records::Sweep(std::atomic<Ref>& cursor, size_t count,
                    absl::FunctionRef<bool(Ref, v2::Record&)> visit) const {
  const Ref end = EndRef();
  Ref next = cursor.load();
  for (bool more = end != kFirstRecord; more && count > 0; --count) {
    const Ref ref = next >= kFirstRecord && next < end ? next : kFirstRecord;
    next = After(ref);
    // Padding can be too short to be a Record.
    if (TypeAt(ref) != v2::RecordType::kVacant) {
      more = visit(ref, At<v2::Record>(ref));
    }
  }
  cursor.store(next);
}

// Either the thread that is inheriting sees this mark, or we see its ledger.
Ledger* Records::NoteChangeWithoutLedger() {
  if (Inheriting state = inheriting_.load();
      state == Inheriting::kUndisturbed) {
    inheriting_.compare_exchange_strong(state, Inheriting::kDisturbed);
  }
  return ledger_->load();
}

// That copies idle sites too, and all of it at once.
bool Records::IsWorthInheriting(Ref end) const {
  if (end * kWordSize > kMostBytesAtOnce / 2) return false;
  size_t idle = 0;
  for (Ref ref = kFirstRecord; ref < end; ref = After(ref)) {
    if (TypeAt(ref) == v2::RecordType::kSite &&
        IsIdle(At<v2::SiteRecord>(ref), header())) {
      idle += After(ref) - ref;
    }
  }
  return idle <= end / 2;
}

Ref Records::InheritAndAttach(Ledger& ledger, File& file) {
  inheriting_.store(Inheriting::kUndisturbed);
  const Ref end = EndRef();
  const bool has_inherited =
      IsWorthInheriting(end) && ledger.Inherit(log_, end * kWordSize, file);
  for (Ref ref = kFirstRecord; has_inherited && ref < end; ref = After(ref)) {
    if (TypeAt(ref) == v2::RecordType::kHistory) ledger.HideInherited(ref);
  }
  omits_idle_sites_.store(!has_inherited);
  ledger_->store(&ledger);
  const bool was_disturbed =
      inheriting_.exchange(Inheriting::kNo) == Inheriting::kDisturbed;
  if (!has_inherited) return kFirstRecord;
  if (!was_disturbed) return end;
  // Any of it may be out of date, even a record that has since been withdrawn.
  for (Ref ref = kFirstRecord; ref < end; ref = After(ref)) {
    if (TypeAt(ref) == v2::RecordType::kVacant &&
        (After(ref) - ref) * kWordSize >= sizeof(v2::Record)) {
      ledger.Withdraw(At<v2::Record>(ref));
    }
  }
  return kFirstRecord;
}

void Records::Attach(Ledger& ledger, File file, bool is_child) {
  constexpr uint64_t kCheapToCopy = 32 << 10;
  const bool is_large_child = is_child && EndRef() * kWordSize > kCheapToCopy;
  // Once they find the ledger, others copy what they change. So one pass from
  // `first` finds all the rest.
  Ref first = kFirstRecord;
  if (is_large_child && file.ok()) {
    first = InheritAndAttach(ledger, file);
    // That can take milliseconds.
    ledger.storage().CheckDescriptor(file);
  } else {
    omits_idle_sites_.store(is_large_child);
    ledger_->store(&ledger);
  }
  file.Close();
  ledger.CopyHeader(header());
  const Ref end = EndRef();
  // The profile itself cannot wait for later samples, which may never come.
  for (Ref ref = first; ref < end; ref = After(ref)) {
    if (TypeAt(ref) != v2::RecordType::kSampleBlock) CopyIfWanted(ledger, ref);
  }
  ledger.ChangeBacklog(ledger.backlog(), {first, end});
  WorkOffBacklog(ledger);
  ledger.Reveal();
}

// Returns the bytes copied.
size_t Records::CopyIfWanted(Ledger& ledger, Ref ref) const {
  // Padding can be too short to be a Record.
  if (TypeAt(ref) == v2::RecordType::kVacant) return 0;
  auto& record = At<v2::Record>(ref);
  if (ledger.HasCopy(record)) return 0;
  // Its next change brings it in.
  if (Load(record.header.type) == v2::RecordType::kHistory) return 0;
  const v2::SiteRecord* site = AsSite(record);
  if (site == nullptr) {
    ledger.CopyRecord(record);
    return Load(record.header.size);
  }
  if (omits_idle_sites_.load() && !ledger.IsMissing(record) &&
      Load(record.users) == 0 && IsIdle(*site, header())) {
    ledger.NoteOmittedSites();
    return 0;
  }
  // Or its place could be passed on while we are still writing to it.
  const RecordUsers users(record);
  if (!users.TryAdd()) return 0;
  ledger.CopyRecord(record);
  users.Remove();
  return Load(record.header.size);
}

void Records::WorkOffBacklog(Ledger& ledger) {
  const Ledger::Backlog backlog = ledger.backlog();
  if (backlog.end == 0) {
    if (ledger.storage().HasRoom()) {
      ledger.ChangeBacklog(backlog, {kFirstRecord, EndRef()});
    }
    return;
  }
  // To pass over a record costs far less than to copy it.
  constexpr size_t kCostOfPassing = 32;
  Ref next = backlog.next;
  for (size_t bytes = 0; next < backlog.end && bytes < kMostBytesAtOnce;
       next = After(next)) {
    bytes += kCostOfPassing + CopyIfWanted(ledger, next);
  }
  ledger.ChangeBacklog(backlog, next < backlog.end
                                    ? Ledger::Backlog{next, backlog.end}
                                    : Ledger::Backlog{});
}

bool Records::LookForDonor(Ledger& ledger, v2::Record& record) {
  bool saw_nearly_free = false;
  const auto take_place = [&](v2::Record& donor, bool is_choosy) {
    const v2::SiteRecord* site = AsSite(donor);
    if (site == nullptr || Load(donor.header.size) < Load(record.header.size))
      return false;
    const RecordUsers users(donor);
    // Pinned, so that its place cannot be passed on meanwhile.
    if (!ledger.HasCopy(donor) && users.TryAdd()) {
      ledger.ClaimInheritedPlace(donor);
      users.Remove();
    }
    if (!ledger.HasCopy(donor)) return false;
    saw_nearly_free |= Load(donor.users) <= 2;
    const bool is_idle = IsIdle(*site, header());
    if ((is_choosy && (!is_idle || IsMajorCaller(*site))) || !users.TryClaim())
      return false;
    ledger.NoteOmittedSites(/*of_the_peak=*/!is_idle);
    ledger.PassPlaceOn(donor, record);
    users.Reopen(0);
    return true;
  };
  // What is in use now matters more than the peak, or who called most.
  for (const bool is_choosy : {true, false}) {
    constexpr size_t kMostLooks = 64;
    Sweep(donor_cursor_, kMostLooks, [&](Ref /*ref*/, v2::Record& donor) {
      return !take_place(donor, is_choosy);
    });
    if (!ledger.IsMissing(record)) return false;
  }
  return saw_nearly_free;
}

bool Records::LedgerIsCramped() const {
  Ledger* ledger = ledger_->load();
  return ledger != nullptr && Load(header().settings.interval) != 1 &&
         !ledger->storage().HasRoomToSpare();
}

}  // namespace heapsift

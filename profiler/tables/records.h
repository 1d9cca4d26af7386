// The private memory of the tables, and its way to the ledger.

#ifndef HEAPSIFT_PROFILER_TABLES_RECORDS_H_
#define HEAPSIFT_PROFILER_TABLES_RECORDS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/byte_source.h"
#include "profiler/format/version2.h"
#include "profiler/ledger/ledger.h"
#include "profiler/ledger/record_log.h"
#include "profiler/tables/lanes.h"

namespace heapsift {

// Counts the users of a record that can retire. While the count is 0, one
// thread may claim the record; then no other can use it until it is reopened.
// Nobody waits for that: a thread that is turned away makes another record.
class RecordUsers {
 public:
  explicit RecordUsers(v2::Record& record) : word_(record.users) {}

  bool TryAdd() const {
    if ((word_.fetch_add(1) & kClaimed) == 0) return true;
    Remove();
    return false;
  }
  void Remove() const { word_.fetch_sub(1); }
  bool TryClaim() const {
    uint64_t none = 0;
    return word_.load() == 0 && word_.compare_exchange_strong(none, kClaimed);
  }
  void Reopen(uint64_t users) const { word_.fetch_sub(kClaimed - users); }

 private:
  static constexpr uint64_t kClaimed = uint64_t{1} << 63;

  std::atomic_ref<uint64_t> word_;
};

inline uint64_t PeakMark(const v2::Header& header) {
  return Load(header.totals.peak_bytes) + Load(header.peak_offset);
}

// Whether a profile of the heap, now or at its peak, has no use for the site.
bool IsIdle(const v2::SiteRecord& site, const v2::Header& header);

// All of it is lock-free.
class Records {
 public:
  // Any thread can read the records through this, as it would a ledger.
  class Source final : public ByteSource {
   public:
    constexpr explicit Source(const Records& records) : records_(records) {}
    bool Read(uint64_t offset, void* out, size_t size) const override;

   private:
    const Records& records_;
  };

  constexpr Records() = default;

  // Changes go to whichever ledger `ledger` points to at the time. Each byte of
  // a record counts `copies` times against a memory budget.
  void Initialize(std::atomic<Ledger*>& ledger, size_t copies);
  // Null before Initialize too.
  Ledger* ledger() const {
    return ledger_ != nullptr ? ledger_->load() : nullptr;
  }
  size_t CostOf(size_t size) const { return size * copies_; }

  v2::Header& header() const {
    return *reinterpret_cast<v2::Header*>(first_chunk_);
  }
  v2::Totals& TotalsOf(Lane lane) const {
    return lane == 0 ? header().totals : header().lanes[lane - 1].totals;
  }
  // Call before anything counts in that lane.
  void OpenLane(Lane lane) { RaiseTo(highest_lane_, lane); }
  // With the lanes added. While threads allocate in those, what is live may be
  // a few blocks too low, but is never more than the heap has held at one
  // moment.
  v2::Totals SumOfTotals() const;
  // Both in Weight's fixed point, and in two's complement. The first reads one
  // lane after another, and so may add up blocks that never lived together.
  uint64_t LiveInLanes() const {
    uint64_t sum = 0;
    for (Lane lane = Load(highest_lane_); lane != 0; --lane) {
      sum += Load(TotalsOf(lane).live_bytes);
    }
    return sum;
  }
  uint64_t Live() const {
    return Load(highest_lane_) == 0 ? Load(header().totals.live_bytes)
                                    : SumOfTotals().live_bytes;
  }

  template <typename T>
  [[gnu::always_inline]] T& At(Ref ref) const {
    return log_.At<T>(ref);
  }

  // The place of a vacant, zeroed record; 0 if there is no memory.
  Ref Reserve(size_t size);
  // Makes a record that has been filled in visible, or hides it again.
  void Publish(v2::Record& record, v2::RecordType type);
  void Withdraw(v2::Record& record);
  // For a record that never changes, and whose publisher may have stopped.
  void FinishCopy(v2::Record& record);

  bool IsInLedger(const v2::Record& record) const {
    const Ledger* ledger = ledger_->load();
    return ledger != nullptr && ledger->HasCopy(record);
  }

  // Call these after changing the fields.
  template <typename... T>
  [[gnu::always_inline]] void Changed(v2::Record& record, const T&... fields) {
    if (Ledger* ledger = LedgerToTell()) ledger->CopyFields(record, fields...);
  }
  template <typename T>
  [[gnu::always_inline]] void HeaderChanged(const T& field) {
    if (Ledger* ledger = ledger_->load()) {
      ledger->CopyHeaderField(header(), field);
    }
  }

  // Visits up to `count` records from `cursor` on, which wraps around, or fewer
  // if `visit` returns false. Threads may share a cursor, which starts at 0.
  void Sweep(std::atomic<Ref>& cursor, size_t count,
             absl::FunctionRef<bool(Ref, v2::Record&)> visit) const;

  // Starts copying to a new ledger, whose `file` may be closed already. A child
  // leaves out its parent's idle sites, unless they are few.
  void Attach(Ledger& ledger, File file, bool is_child);
  // Copies some more of what the ledger lacks, if it lacks anything.
  void CatchUp() {
    Ledger* ledger = ledger_->load();
    if (ledger != nullptr && (ledger->has_missing_records() ||
                              ledger->backlog().end != 0)) [[unlikely]] {
      WorkOffBacklog(*ledger);
    }
  }
  bool LedgerLacksRecords() const {
    const Ledger* ledger = ledger_->load();
    return ledger != nullptr && ledger->has_missing_records();
  }
  // If the ledger has had no room for `record`, looks for a site with nothing
  // in use that can give up its place there. Returns true if it found none, but
  // saw one that the loss of a sample or two would free.
  bool FindPlaceInLedger(v2::Record& record) {
    Ledger* ledger = ledger_->load();
    return ledger != nullptr && ledger->IsMissing(record) &&
           LookForDonor(*ledger, record);
  }

  // Whether the site has made a large share of all calls, or of their bytes. So
  // few can that they may all be kept.
  bool IsMajorCaller(const v2::SiteRecord& site) const;

  // Whether the ledger cannot grow, so that the tables should not either. Where
  // every allocation is to be recorded, exact profiles matter more than it.
  bool LedgerIsCramped() const;

 private:
  enum class Inheriting : uint8_t { kNo, kUndisturbed, kDisturbed };

  v2::Totals AddUpLanes() const;
  // For a change to a record; null if there is none.
  [[gnu::always_inline]] Ledger* LedgerToTell() {
    Ledger* ledger = ledger_->load();
    return ledger != nullptr ? ledger : NoteChangeWithoutLedger();
  }
  Ledger* NoteChangeWithoutLedger();
  bool IsWorthInheriting(Ref end) const;
  // Returns the first record that may still have to be copied.
  Ref InheritAndAttach(Ledger& ledger, File& file);
  bool MakeRoom(uint64_t end);
  Ref EndRef() const { return Load(header().preamble.end) / kWordSize; }
  v2::RecordType TypeAt(Ref ref) const {
    return Load(At<v2::RecordHeader>(ref).type);
  }
  Ref After(Ref ref) const {
    return ref + Load(At<v2::RecordHeader>(ref).size) / kWordSize;
  }
  void WorkOffBacklog(Ledger& ledger);
  bool LookForDonor(Ledger& ledger, v2::Record& record);
  size_t CopyIfWanted(Ledger& ledger, Ref ref) const;

  RecordLog log_;
  std::atomic<Ledger*>* ledger_ = nullptr;
  size_t copies_ = 0;
  std::atomic<bool> omits_idle_sites_ = false;
  std::atomic<Inheriting> inheriting_ = Inheriting::kNo;
  std::atomic<Ref> donor_cursor_ = 0;
  Lane highest_lane_ = 0;
  // Static, so that a process with no sample maps nothing.
  alignas(64) mutable char first_chunk_[RecordLog::kFirstChunkSize] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_TABLES_RECORDS_H_

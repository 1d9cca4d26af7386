#include "profiler/snapshot/take_snapshot.h"

#include <algorithm>
#include <cstring>

#include "profiler/format/version1.h"
#include "profiler/snapshot/version1_parser.h"
#include "profiler/snapshot/version2_parser.h"

namespace heapsift {
namespace {

// Reads a stretch of the source twice, since a copy that races with the writer
// can tear a record, or even a word.
class Window {
 public:
  explicit Window(const ByteSource& source) : source_(source) {}

  bool Allocate() { return buffer_.Resize(2 * kMaxRecordSize); }

  bool Load(uint64_t offset, size_t size) {
    offset_ = offset;
    size_ = size;
    return source_.Read(offset, Earlier(offset), size) &&
           source_.Read(offset, Later(offset), size);
  }
  bool Holds(uint64_t offset, size_t size) const {
    return offset + size <= offset_ + size_;
  }
  const char* At(uint64_t offset) { return Later(offset); }

  // Reads a part again until two readings agree. One that never holds still is
  // off by the samples of a moment.
  bool Settle(uint64_t offset, size_t size) {
    constexpr int kMostRereads = 8;
    for (int i = 0;
         i < kMostRereads && memcmp(Earlier(offset), Later(offset), size) != 0;
         ++i) {
      memcpy(Earlier(offset), Later(offset), size);
      if (!source_.Read(offset, Later(offset), size)) return false;
    }
    return true;
  }

 private:
  char* Earlier(uint64_t offset) { return &buffer_[offset - offset_]; }
  char* Later(uint64_t offset) { return Earlier(offset) + kMaxRecordSize; }

  const ByteSource& source_;
  ScratchVector<char> buffer_;
  uint64_t offset_ = 0;
  size_t size_ = 0;
};

template <typename Parser>
ReadStatus ParseRecords(const ByteSource& source, Snapshot& snapshot,
                        SnapshotScope scope) {
  Parser parser(snapshot, scope);
  Window window(source);
  if (!window.Allocate()) return ReadStatus::kNoMemory;
  const uint64_t end = snapshot.header.end;
  for (uint64_t offset = snapshot.header.begin; offset < end;) {
    const size_t most = std::min<uint64_t>(kMaxRecordSize, end - offset);
    const auto reach = [&](size_t size) {
      return window.Holds(offset, size) || window.Load(offset, most);
    };
    typename Parser::RecordHeader record{};
    if (!reach(sizeof record)) return ReadStatus::kTruncated;
    memcpy(&record, window.At(offset), sizeof record);
    if (record.size == 0 || record.size % kWordSize != 0 ||
        record.size > most) {
      return ReadStatus::kCorrupt;
    }
    if (!reach(record.size) || !window.Settle(offset, record.size)) {
      return ReadStatus::kTruncated;
    }
    const bool valid =
        parser.Parse(offset / kWordSize, {window.At(offset), record.size});
    if (parser.failed() || snapshot.failed()) return ReadStatus::kNoMemory;
    if (!valid) return ReadStatus::kCorrupt;
    offset += record.size;
  }
  parser.Finish();
  return parser.failed() ? ReadStatus::kNoMemory : ReadStatus::kOk;
}

// Gives the site for `end` what the other sites lack of `total`.
void AddRemainder(Snapshot& snapshot, StackEnd end,
                  Amount Snapshot::Site::*column, int64_t Amount::*unit,
                  uint64_t total) {
  uint64_t rest = std::min(total, uint64_t{1} << 61);
  for (const Snapshot::Site& site : snapshot.sites) {
    if (site.kind != SiteKind::kMalloc) continue;
    rest -= std::min<uint64_t>(rest, (site.*column).*unit);
  }
  if (rest == 0) return;
  if (Snapshot::Site* site = snapshot.CatchAllSite(end)) {
    (site->*column).*unit += static_cast<int64_t>(rest);
  }
}

// The header's totals are right even where sites are missing.
void AccountForMissingSites(Snapshot& snapshot) {
  using Site = Snapshot::Site;
  const LedgerHeader& header = snapshot.header;
  const HeapTotals& totals = header.totals;
  const bool is_full = header.missing_bytes != 0;
  const StackEnd end = snapshot.EndOfMissingSites();
  if (is_full) {
    AddRemainder(snapshot, end, &Site::live, &Amount::bytes, totals.live_bytes);
  }
  if (is_full || header.omits_peak_sites) {
    AddRemainder(snapshot, end, &Site::at_peak, &Amount::bytes,
                 totals.peak_bytes);
  }
  // Version 1's allocated total wraps.
  if (header.version != v1::kVersion &&
      (is_full || header.losses.retired_sites != 0)) {
    AddRemainder(snapshot, end, &Site::allocated, &Amount::objects,
                 totals.allocated_objects);
    AddRemainder(snapshot, end, &Site::allocated, &Amount::bytes,
                 totals.allocated_bytes);
  }
}

}  // namespace

ReadStatus TakeSnapshot(const ByteSource& source, Snapshot& snapshot,
                        SnapshotScope scope) {
  snapshot = {};
  ReadStatus status = ReadLedgerHeader(source, snapshot.header);
  if (status != ReadStatus::kOk) return status;
  status = snapshot.header.version == v1::kVersion
               ? ParseRecords<Version1Parser>(source, snapshot, scope)
               : ParseRecords<Version2Parser>(source, snapshot, scope);
  if (status != ReadStatus::kOk) return status;
  AccountForMissingSites(snapshot);
  return snapshot.failed() ? ReadStatus::kNoMemory : ReadStatus::kOk;
}

}  // namespace heapsift

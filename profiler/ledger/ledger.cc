#include "profiler/ledger/ledger.h"

#include <algorithm>
#include <bit>

#include "base/check.h"

namespace heapsift {
namespace {

// Inherited, so that a ledger's number differs from all its ancestors'.
constinit std::atomic<uint32_t> last_number = 0;

}  // namespace

Ledger::Ledger()
    : number_(++last_number),
      whole_copy_mark_(std::bit_cast<uint64_t>(Copy{0, number_, 1, 0}) >> 32) {}

void Ledger::Mirror(uintptr_t distance, const void* original, size_t size) {
  const auto* from = static_cast<const AnyWord*>(original);
  auto* to =
      reinterpret_cast<AnyWord*>(reinterpret_cast<uintptr_t>(from) + distance);
  for (int round = 0; round < kMostRounds; ++round) {
    bool stored = false;
    for (size_t i = 0; i < size / kWordSize; ++i) {
      // Neither load may pass the caller's change, or this thread and one that
      // stores an old value could each miss the other's store.
      const uint64_t word = __atomic_load_n(from + i, __ATOMIC_SEQ_CST);
      if (__atomic_load_n(to + i, __ATOMIC_SEQ_CST) == word) continue;
      __atomic_store_n(to + i, word, __ATOMIC_RELEASE);
      stored = true;
    }
    if (!stored) return;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
}

void Ledger::CopyHeader(const v2::Header& original) {
  const auto copy = [&](size_t begin, size_t end) {
    Mirror(Distance(&original, &header()),
           reinterpret_cast<const char*>(&original) + begin, end - begin);
  };
  copy(offsetof(v2::Header, process), offsetof(v2::Header, omits_sites));
  copy(offsetof(v2::Header, totals), offsetof(v2::Header, end_monotonic_nanos));
  copy(offsetof(v2::Header, kernel), sizeof(v2::Header));
}

// Records `place`, which is 0 if there was no room. False if another thread has
// given the record a place.
bool Ledger::Assign(v2::Record& record, Ref place) {
  const Copy assigned = {place, number_, 0, place == 0};
  uint64_t word = Load(record.copy);
  do {
    if (Ours(word).ref != 0) return false;
  } while (
      !Atomic(record.copy)
           .compare_exchange_weak(word, std::bit_cast<uint64_t>(assigned)));
  if (Ours(word).is_missing != assigned.is_missing) {
    const int64_t size = Load(record.header.size);
    CountMissing(place == 0 ? size : -size);
  }
  return true;
}

bool Ledger::Inherit(const RecordLog& tables, uint32_t end, File& file) {
  if (!storage_.FillFrom(tables, end, file)) return false;
  inherited_from_ = &tables;
  inherited_end_ = end;
  return true;
}

void Ledger::ClaimInheritedPlace(v2::Record& record) {
  if (inherited_from_ == nullptr || LoadCopy(record).ledger == number_) return;
  if (const Ref place = inherited_from_->RefOf(record, inherited_end_)) {
    Assign(record, place);
  }
}

void Ledger::CopyRecord(v2::Record& record) {
  ClaimInheritedPlace(record);
  const uint32_t size = Load(record.header.size);
  if (!HasCopy(record)) Assign(record, storage_.Reserve(size));
  Copy copy = LoadCopy(record);
  if (copy.ref == 0) return;
  Mirror(Distance(&record, &At(copy.ref)), &record + 1, size - sizeof record);
  CopyType(record);
  auto word = std::bit_cast<uint64_t>(copy);
  copy.is_complete = 1;
  Atomic(record.copy)
      .compare_exchange_strong(word, std::bit_cast<uint64_t>(copy));
}

void Ledger::CopyType(const v2::Record& record) {
  const Ref ref = LoadCopy(record).ref;
  if (ref == 0) return;
  v2::RecordType& copied = At(ref).header.type;
  for (int round = 0;
       round < kMostRounds && Load(copied) != Load(record.header.type);
       ++round) {
    Atomic(copied).store(Load(record.header.type));
  }
}

void Ledger::Withdraw(v2::Record& record) {
  ClaimInheritedPlace(record);
  // Whoever needs its next contents then sees that they are still to be copied.
  Copy complete{};
  complete.is_complete = 1;
  Atomic(record.copy).fetch_and(~std::bit_cast<uint64_t>(complete));
  CopyType(record);
}

void Ledger::PassPlaceOn(v2::Record& idle, v2::Record& missing) {
  HEAPSIFT_DCHECK(Load(idle.header.size) >= Load(missing.header.size));
  // Still ours, or it would claim an inherited place again.
  const auto none = std::bit_cast<uint64_t>(Copy{0, number_, 0, 0});
  const Ref place = Ours(Atomic(idle.copy).exchange(none)).ref;
  if (place == 0) return;
  Atomic(At(place).header.type).store(v2::RecordType::kVacant);
  if (Assign(missing, place)) CopyRecord(missing);
}

void Ledger::ChangeBacklog(Backlog expected, Backlog backlog) {
  if (backlog_.compare_exchange_strong(expected, backlog)) CountMissing(0);
}

void Ledger::CountMissing(int64_t bytes) {
  missing_bytes_.fetch_add(bytes);
  uint64_t& shown = header().preamble.missing_bytes;
  for (int round = 0; round < kMostRounds; ++round) {
    const Backlog waiting = backlog();
    const uint64_t missing = std::max<int64_t>(missing_bytes_.load(), 0) +
                             (waiting.end - waiting.next) * kWordSize;
    if (Atomic(shown).exchange(missing) == missing) return;
  }
}

}  // namespace heapsift

#include "profiler/ledger/ledger.h"

#include <algorithm>
#include <bit>

#include "base/check.h"

namespace heapsift {
namespace {

// Inherited, so that a ledger's number differs from all its ancestors'.
constinit std::atomic<uint32_t> last_number = 0;

}  // namespace

Ledger::Ledger() : number_(++last_number) {}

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

void Ledger::CopyRecord(v2::Record& record) {
  const uint32_t size = Load(record.header.size);
  if (!HasCopy(record)) Assign(record, storage_.Reserve(size));
  Copy copy = LoadCopy(record);
  if (copy.ref == 0) return;
  Mirror(&At(copy.ref) + 1, &record + 1, size - sizeof record);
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
  // Whoever needs its next contents then sees that they are still to be copied.
  Copy complete{};
  complete.is_complete = 1;
  Atomic(record.copy).fetch_and(~std::bit_cast<uint64_t>(complete));
  CopyType(record);
}

void Ledger::PassPlaceOn(v2::Record& idle, v2::Record& missing) {
  HEAPSIFT_DCHECK(Load(idle.header.size) >= Load(missing.header.size));
  const Ref place = Ours(Atomic(idle.copy).exchange(0)).ref;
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

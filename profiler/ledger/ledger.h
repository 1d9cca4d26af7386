// A copy of the tables' records in a shared file, from which `heapsift` can
// profile an idle, stopped or dead process.
//
// The tables stay private, so that a child gets them by copy-on-write, and so
// that nothing written to the file can mislead us. Whoever changes a record
// repeats the change here, with no lock: it copies words until it finds both
// sides equal. A thread that was held up, and stores an old value, thus mends
// it at once.
//
// Each record gets its place in the file when it is first copied, and remembers
// it in its `copy` word. A child's ledger need not have them all.

#ifndef HEAPSIFT_PROFILER_LEDGER_LEDGER_H_
#define HEAPSIFT_PROFILER_LEDGER_LEDGER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/atomic_words.h"
#include "profiler/format/version2.h"
#include "profiler/ledger/ledger_storage.h"

namespace heapsift {

class Ledger {
 public:
  Ledger();

  LedgerStorage& storage() { return storage_; }

  // Readers ignore the file until this is called.
  void Reveal() { Store(header().preamble.magic, kLedgerMagic); }
  void SetEnding(Ending ending, int64_t monotonic_nanos) {
    Store(header().end_monotonic_nanos, monotonic_nanos);
    Store(header().preamble.ending, static_cast<uint64_t>(ending));
  }
  // The only thing in the file that we act on.
  uint64_t control_word() const {
    return Load(header().preamble.control, std::memory_order_relaxed);
  }

  // `field` is a part of `original`, which is the tables' header.
  template <typename T>
  void CopyHeaderField(const v2::Header& original, const T& field) {
    Mirror(Counterpart(&header(), &original, &field), &field, sizeof field);
  }

  template <typename T>
  void CopyField(v2::Record& record, const T& field) {
    const Copy copy = LoadCopy(record);
    if (!copy.is_complete) [[unlikely]] {
      return CopyRecord(record);
    }
    Mirror(Counterpart(&At(copy.ref), &record, &field), &field, sizeof field);
  }

  // If there is no room, the record counts as missing.
  void CopyRecord(v2::Record& record);
  // For a record that has become vacant.
  void Withdraw(v2::Record& record);

  bool HasCopy(const v2::Record& record) const {
    return LoadCopy(record).ref != 0;
  }
  bool HasWholeCopy(const v2::Record& record) const {
    return LoadCopy(record).is_complete;
  }
  bool IsMissing(const v2::Record& record) const {
    return LoadCopy(record).is_missing;
  }
  // Gives the place of `idle`, which nothing may be changing, to `missing`,
  // which is no larger.
  void PassPlaceOn(v2::Record& idle, v2::Record& missing);
  void NoteOmittedSites(bool of_the_peak = false) {
    RaiseTo(header().omits_sites, of_the_peak ? 2 : 1);
  }

  // The records between these offsets of the tables are still to be looked at.
  struct alignas(kWordSize) Backlog {
    Ref next;
    Ref end;
  };
  Backlog backlog() const { return backlog_.load(); }
  // Does nothing if it is no longer `expected`.
  void ChangeBacklog(Backlog expected, Backlog backlog);
  bool has_missing_records() const { return missing_bytes_.load() != 0; }

 private:
  struct alignas(kWordSize) Copy {
    Ref ref;
    // Whose copy it is: a child finds its parent's words in its records.
    uint32_t ledger : 30;
    uint32_t is_complete : 1;
    uint32_t is_missing : 1;
  };

  static void* Counterpart(void* copy, const void* original,
                           const void* field) {
    return static_cast<char*>(copy) + (static_cast<const char*>(field) -
                                       static_cast<const char*>(original));
  }

  [[gnu::always_inline]] static void Mirror(void* copy, const void* original,
                                            size_t size) {
    auto* to = static_cast<AnyWord*>(copy);
    const auto* from = static_cast<const AnyWord*>(original);
    for (int round = 0; round < kMostRounds; ++round) {
      bool stored = false;
#pragma GCC unroll 8
      for (size_t i = 0; i < size / kWordSize; ++i) {
        // Neither load may pass the caller's change, or this thread and one
        // that stores an old value could each miss the other's store.
        const uint64_t word = __atomic_load_n(from + i, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(to + i, __ATOMIC_SEQ_CST) == word) continue;
        __atomic_store_n(to + i, word, __ATOMIC_RELEASE);
        stored = true;
      }
      if (!stored) return;
      std::atomic_thread_fence(std::memory_order_seq_cst);
    }
  }

  Copy LoadCopy(const v2::Record& record) const {
    return Ours(Load(record.copy));
  }
  Copy Ours(uint64_t word) const {
    const auto copy = std::bit_cast<Copy>(word);
    return copy.ledger == number_ ? copy : Copy{};
  }
  void CopyType(const v2::Record& record);
  bool Assign(v2::Record& record, Ref place);
  void CountMissing(int64_t bytes);

  v2::Header& header() const { return storage_.log().header(); }
  v2::Record& At(Ref ref) const { return storage_.log().At<v2::Record>(ref); }

  // Words that keep changing for this long have other threads to copy them.
  static constexpr int kMostRounds = 64;

  LedgerStorage storage_;
  uint32_t number_;
  std::atomic<Backlog> backlog_{};
  std::atomic<int64_t> missing_bytes_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_H_

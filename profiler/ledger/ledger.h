// A copy of the tables' records in a shared file, from which `heapsift` can
// profile an idle, stopped or dead process.
//
// The tables stay private, so that a child gets them by copy-on-write, and so
// that nothing written to the file can mislead us. Whoever changes a record
// repeats the change here, with no lock: it copies words until it finds that
// they have not changed meanwhile. A thread that was held up, and stores an old
// value, thus mends it at once.
//
// Each record gets its place in the file when it is first copied, and remembers
// it in its `copy` word. A child's ledger need not have them all.
//
// To write that word in each of a parent's records would cost a child a copy of
// every page. So a child may instead inherit them wholesale, each in the place
// that it has in the tables. A record then claims that place when it changes.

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

  // All of it but what describes the file itself.
  void CopyHeader(const v2::Header& original);
  // `field` is a part of `original`, which is the tables' header.
  template <typename T>
  [[gnu::always_inline]] void CopyHeaderField(const v2::Header& original,
                                              const T& field) {
    MirrorFields(Distance(&original, &header()), field);
  }

  template <typename... T>
  [[gnu::always_inline]] void CopyFields(v2::Record& record,
                                         const T&... fields) {
    const uint64_t word = Load(record.copy);
    if (word >> 32 != whole_copy_mark_) [[unlikely]] {
      return CopyRecord(record);
    }
    MirrorFields(Distance(&record, &At(static_cast<Ref>(word))), fields...);
  }

  // Before all other copies. False if there is no room.
  bool Inherit(const RecordLog& tables, uint32_t end, File& file);
  // For an inherited record that readers are not to see until it changes.
  void HideInherited(Ref ref) {
    Store(At(ref).header.type, v2::RecordType::kVacant);
  }
  // Until this, HasCopy knows nothing of an inherited copy.
  void ClaimInheritedPlace(v2::Record& record);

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

  static uintptr_t Distance(const void* from, const void* to) {
    return reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from);
  }

  // One field's words, as they were when they were copied.
  template <typename T>
  class Copied {
   public:
    [[gnu::always_inline]] Copied(const T& field, uintptr_t distance)
        : from_(reinterpret_cast<const AnyWord*>(&field)) {
      auto* to = reinterpret_cast<AnyWord*>(reinterpret_cast<uintptr_t>(from_) +
                                            distance);
#pragma GCC unroll 8
      for (size_t i = 0; i < kWords; ++i) {
        words_[i] = __atomic_load_n(from_ + i, __ATOMIC_ACQUIRE);
        __atomic_store_n(to + i, words_[i], __ATOMIC_RELEASE);
      }
    }
    [[gnu::always_inline]] bool IsCurrent() const {
#pragma GCC unroll 8
      for (size_t i = 0; i < kWords; ++i) {
        if (__atomic_load_n(from_ + i, __ATOMIC_RELAXED) != words_[i]) {
          return false;
        }
      }
      return true;
    }

   private:
    static constexpr size_t kWords = sizeof(T) / kWordSize;
    static_assert(sizeof(T) % kWordSize == 0);

    const AnyWord* from_;
    uint64_t words_[kWords];
  };

  // Mirror, in one round unless another thread has changed the same words.
  template <typename... T>
  [[gnu::always_inline]] static void MirrorFields(uintptr_t distance,
                                                  const T&... fields) {
    if constexpr ((sizeof(T) + ...) <= 8 * kWordSize) {
      if (AreCurrent(Copied<T>(fields, distance)...)) [[likely]] {
        return;
      }
    }
    (Mirror(distance, &fields, sizeof fields), ...);
  }
  template <typename... T>
  [[gnu::always_inline]] static bool AreCurrent(const Copied<T>&... copied) {
    // Or this thread and one that stores a newer value could each miss the
    // other's store.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return (copied.IsCurrent() && ...);
  }
  // The copy lies `distance` bytes after the original.
  static void Mirror(uintptr_t distance, const void* original, size_t size);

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
  // The upper half of the `copy` word of a record that we have whole.
  uint32_t whole_copy_mark_;
  const RecordLog* inherited_from_ = nullptr;
  uint32_t inherited_end_ = 0;
  std::atomic<Backlog> backlog_{};
  std::atomic<int64_t> missing_bytes_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_H_

#ifndef HEAPSIFT_PROFILER_LEDGER_LEDGER_H_
#define HEAPSIFT_PROFILER_LEDGER_LEDGER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/byte_source.h"
#include "base/file.h"
#include "profiler/records.h"

namespace heapsift {

// The write-only mirror of the records in a shared file, from which the CLI can
// profile an idle, stopped or dead process. All zeroes is no ledger.
class Ledger {
 public:
  constexpr Ledger() = default;

  // Creates and maps the file, and closes it. Returns 0 or an errno value. It
  // is slow and needs a roomy stack, but no lock.
  int Create(const char* directory, int pid, uint64_t capacity);
  // Removes the file's name.
  void Remove(const char* directory) const;
  const char* name() const { return name_; }

  // For a child that a signal handler forked in the middle of a write, which
  // will go on when the handler returns. It gets private pages in the place of
  // its parent's ledger. Describe that ledger before the fork.
  struct Extent {
    RecordsHeader* header;
    char* base;
    uint64_t end;
    uint64_t reserved;
  };
  Extent extent() const { return {header_.load(), base_, end_, reserved_}; }
  void StandInFor(const Extent& parent);

  // 0 if there is no ledger. The only thing that is ever read back. Any thread.
  uint64_t control_word() const {
    const RecordsHeader* header = header_.load(std::memory_order_acquire);
    return header != nullptr
               ? __atomic_load_n(&header->control, __ATOMIC_RELAXED)
               : 0;
  }

  // The rest is for the writer of the records.

  // Where the copy of the record at `offset` is; null if it has none.
  char* CopyAt(uint64_t offset) const {
    return offset < end_ ? base_ + offset : nullptr;
  }

  // Copies the records before `end` that have no copy yet. If the file cannot
  // grow, it stays valid with the records that it has.
  void CatchUp(const ByteSource& records, uint64_t end) {
    if (header_.load(std::memory_order_acquire) != nullptr) {
      CopyRecords(records, end);
    }
  }

 private:
  void CopyRecords(const ByteSource& records, uint64_t end);
  bool Reserve(uint64_t size);
  int MapAndCommit(const File& file);

  // A mapping of its own, which never moves.
  std::atomic<RecordsHeader*> header_ = nullptr;
  char* base_ = nullptr;
  uint64_t end_ = 0;
  // Mapped and committed.
  uint64_t reserved_ = 0;
  uint64_t capacity_ = 0;
  // After a failure to grow, no attempt is made before this size.
  uint64_t retry_at_ = 0;
  char name_[48] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_H_

#ifndef HEAPSIFT_PROFILER_LEDGER_LEDGER_STORAGE_H_
#define HEAPSIFT_PROFILER_LEDGER_LEDGER_STORAGE_H_

#include <atomic>
#include <cstdint>

#include "base/file.h"
#include "profiler/ledger/record_log.h"

namespace heapsift {

// The file behind a ledger, and its mappings. No descriptor is kept: each new
// chunk is mapped by extending the one before. Lock-free.
class LedgerStorage {
 public:
  // Creates the file and its first chunk. Returns 0 or an errno value. It needs
  // a roomy stack, and must come before all the rest.
  int Create(const char* directory, int pid, uint64_t capacity);
  const char* name() const { return name_; }

  // The place of a new record; 0 if the file cannot grow for now.
  Ref Reserve(size_t size);
  // Whether a record of any size would fit.
  bool HasRoom() { return MakeRoom(log_.end() + 2 * kMaxRecordSize); }

  const RecordLog& log() const { return log_; }

  // For a child, whose mappings would hold its parent's lock and memory. It
  // gets private pages in their place, since a signal handler that forked may
  // have interrupted a write.
  void Disown() const;

 private:
  int MapFirstChunk(const File& file);
  bool MakeRoom(uint64_t end);
  bool Grow(uint64_t from, uint64_t to);
  bool MapChunk(const RecordLog::Chunk& chunk);

  RecordLog log_;
  uint64_t capacity_ = 0;
  // Up to here the file is mapped and has its storage.
  uint64_t committed_ = 0;
  // After a failure to grow, no attempt is made before this time.
  std::atomic<int64_t> retry_nanos_ = 0;
  char name_[48] = {};
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_STORAGE_H_

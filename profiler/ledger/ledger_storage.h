#ifndef HEAPSIFT_PROFILER_LEDGER_LEDGER_STORAGE_H_
#define HEAPSIFT_PROFILER_LEDGER_LEDGER_STORAGE_H_

#include <atomic>
#include <cstdint>

#include "base/file.h"
#include "base/syscall_gate.h"
#include "profiler/ledger/file_system.h"
#include "profiler/ledger/record_log.h"

namespace heapsift {

bool HasRoomForNewLedger(FileSystemSpace space);

// Gives `pages`, which map the start of `file`, their storage now, while a full
// file system is an error. On a plain store it would be SIGBUS. A store of
// another process's that races with this may be lost.
bool CommitUnusedPages(const File& file, void* pages, size_t size);

// The file behind a ledger, and its mappings. No descriptor is kept: each new
// chunk is mapped by extending the one before. Lock-free.
//
// The file system is the host's too, and a program that finds /dev/shm full
// gets SIGBUS. So ledgers stop growing well before that, and new ones, which
// are small, can still be made for a while after. Since the host's own use may
// be past that line from the start, the first few may grow a little beyond it.
class LedgerStorage {
 public:
  // Creates the file and its first chunk. Returns 0 or an errno value. It needs
  // a roomy stack, and must come before all the rest. `file` is left open.
  int Create(const char* directory, int pid, uint64_t capacity,
             bool is_one_of_few, File& file);
  // Fills the empty log with the records of `original` up to `end`, each in the
  // place that it has there. If that fails, the log stays empty, and may be
  // unable to grow.
  bool FillFrom(const RecordLog& original, uint32_t end, File& file);
  // Abandons `file`, and returns false, if its number has become the host's.
  bool CheckDescriptor(File& file) const;
  const char* path() const { return path_; }
  uint64_t id() const { return id_; }
  uid_t owner() const { return owner_; }

  // Where the free space cannot be asked at all, the host may need nearly all
  // of it. The first few ledgers then get only their floor, and the Nth gets
  // 1/16N of the total. It needs a roomy stack.
  void TakeShareBlindly(size_t ledgers_in_use);

  // The place of a new record; 0 if the file cannot grow for now.
  Ref Reserve(size_t size);
  // Whether a record of any size would fit.
  bool HasRoom() { return MakeRoom(log_.end() + 2 * kMaxRecordSize); }
  // Whether there is room in hand for the sites of samples to come.
  bool HasRoomToSpare();

  // For a filter that is about to come: grows now, if it would forbid growth.
  void PrepareFor(const HostFilter& filter);

  const RecordLog& log() const { return log_; }

  // For a child, whose mappings would hold its parent's lock and memory. It
  // gets private pages in their place, since a signal handler that forked may
  // have interrupted a write.
  void Disown() const;

 private:
  bool IsOwn(const File& file) const;
  int MapFirstChunk(const File& file);
  bool MakeRoom(uint64_t end);
  bool IsWithinShare(uint64_t size);
  bool Grow(uint64_t from, uint64_t to);
  bool MapChunk(const RecordLog::Chunk& chunk);
  bool MapChunkByName(const RecordLog::Chunk& chunk);

  RecordLog log_;
  uint64_t capacity_ = 0;
  // Up to here the file is mapped and has its storage.
  uint64_t committed_ = 0;
  // After a failure to grow, no attempt is made before this time.
  std::atomic<int64_t> retry_nanos_ = 0;
  // The size that it may reach while the file system cannot be asked.
  std::atomic<uint64_t> blind_limit_ = 0;
  // The size that it may reach for as long as new ledgers may be made.
  uint64_t floor_ = 0;
  const char* path_ = nullptr;
  uint64_t id_ = 0;
  uid_t owner_ = 0;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_LEDGER_STORAGE_H_

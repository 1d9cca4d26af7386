#include "profiler/ledger/ledger.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/align.h"
#include "base/system.h"
#include "profiler/ledger/ledger_format.h"

namespace heapsift {
namespace {

constexpr uint64_t kFirstSize = 16 << 10;

// Gives pages their storage now, while a full file system is an error. On a
// plain store it would be SIGBUS.
bool Commit(char* start, size_t size) {
  const intptr_t result =
      Syscall(SYS_madvise, start, size, MADV_POPULATE_WRITE);
  if (result != -EINVAL) return result == 0;
  // Before Linux 5.14, any write that the kernel makes for us does the same.
  for (size_t at = 0; at < size; at += kPageSize) {
    if (Syscall(SYS_rt_sigpending, start + at, sizeof(uint64_t)) != 0) {
      return false;
    }
    memset(start + at, 0, sizeof(uint64_t));
  }
  return true;
}

// Kept from children, whose mappings would hold the lock and the memory.
char* MapShared(const File& file, size_t size) {
  void* pages =
      MappingOrNull(Syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_SHARED, file.fd(), 0));
  if (pages != nullptr) Syscall(SYS_madvise, pages, size, MADV_DONTFORK);
  return static_cast<char*>(pages);
}

// Growing a file past this raises SIGXFSZ.
uint64_t FileSizeLimit() {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  Syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  return limit.rlim_cur;
}

}  // namespace

int Ledger::Create(const char* directory, int pid, uint64_t capacity) {
  // Sparse, and at its full length from the start, since no descriptor is kept.
  capacity_ =
      RoundDown(std::min(capacity + kFirstSize, FileSizeLimit()), kPageSize);
  if (capacity_ < kFirstSize) return EFBIG;
  TextBuffer<sizeof name_> name;
  AppendNewLedgerName(pid, name);
  const Path path(directory, "/", name);
  const File file = File::CreateNew(path.c_str(), 0600);
  if (!file.ok()) return file.error();
  LockLedger(file);
  Syscall(SYS_fchmod, file.fd(), 0600);  // Whatever the umask.
  int error = static_cast<int>(-Syscall(SYS_ftruncate, file.fd(), capacity_));
  if (error == 0) error = MapAndCommit(file);
  if (error != 0) {
    RemoveFile(path.c_str());
  } else {
    Text(name_, sizeof name_).Append(name);
  }
  return error;
}

int Ledger::MapAndCommit(const File& file) {
  char* header = MapShared(file, kPageSize);
  char* base = MapShared(file, kFirstSize);
  const bool mapped = header != nullptr && base != nullptr;
  if (!mapped || !Commit(base, kFirstSize)) {
    if (header != nullptr) UnmapMemory(header, kPageSize);
    if (base != nullptr) UnmapMemory(base, kFirstSize);
    return mapped ? ENOSPC : ENOMEM;
  }
  base_ = base;
  reserved_ = kFirstSize;
  header_.store(reinterpret_cast<RecordsHeader*>(header),
                std::memory_order_release);
  return 0;
}

void Ledger::Remove(const char* directory) const {
  RecordsHeader* header = header_.load();
  if (header == nullptr) return;
  // For when the process has changed its user or root, and cannot.
  __atomic_store_n(&header->exited, 1, __ATOMIC_RELEASE);
  RemoveFile(Path(directory, "/", name_).c_str());
}

void Ledger::StandInFor(const Extent& parent) {
  const auto map_at = [](void* start, size_t size) {
    Syscall(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  };
  map_at(parent.header, kPageSize);
  map_at(parent.base, parent.reserved);
  base_ = parent.base;
  end_ = parent.end;
  reserved_ = parent.reserved;
}

bool Ledger::Reserve(uint64_t size) {
  if (size <= reserved_) return true;
  if (size < retry_at_ || size > capacity_) return false;
  const uint64_t wanted =
      std::min(RoundUp(size + size / 8, kFirstSize), capacity_);
  retry_at_ = wanted;
  // So that a signal handler that forks finds the mapping where we say it is.
  const ScopedSignalBlock block(~kSynchronousSignals);
  void* moved = MappingOrNull(
      Syscall(SYS_mremap, base_, reserved_, wanted, MREMAP_MAYMOVE));
  if (moved == nullptr) return false;
  base_ = static_cast<char*>(moved);
  if (!Commit(base_ + reserved_, wanted - reserved_)) {
    UnmapMemory(base_ + reserved_, wanted - reserved_);
    return false;
  }
  reserved_ = wanted;
  return true;
}

void Ledger::CopyRecords(const ByteSource& records, uint64_t end) {
  const uint64_t available = end;
  if (!Reserve(end)) {
    // Take the whole records that still fit.
    end = std::max<uint64_t>(end_, sizeof(RecordsHeader));
    for (RecordHeader next{}; end < available &&
                              records.ReadObject(end, next) &&
                              end + next.size <= reserved_;) {
      end += next.size;
    }
  }
  auto* header = reinterpret_cast<RecordsHeader*>(base_);
  // Readers ignore the file until it has its magic number, and each record
  // until `end` covers it.
  const uint64_t start = std::max<uint64_t>(end_, sizeof header->magic);
  records.Read(start, base_ + start, end - start);
  __atomic_store_n(&header->end, end, __ATOMIC_RELEASE);
  __atomic_store_n(&header->missing_bytes, available - end, __ATOMIC_RELEASE);
  __atomic_store_n(&header->magic, kRecordsMagic, __ATOMIC_RELEASE);
  end_ = end;
}

}  // namespace heapsift

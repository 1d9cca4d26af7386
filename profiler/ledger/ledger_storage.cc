#include "profiler/ledger/ledger_storage.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "base/align.h"
#include "base/atomic_words.h"
#include "base/launcher.h"
#include "base/permanent_memory.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/file_system.h"
#include "profiler/ledger/ledger_cleanup.h"

namespace heapsift {
namespace {

constexpr uint64_t kFirstSize = RecordLog::kFirstChunkSize;

// As CommitUnusedPages, for pages that other threads may be writing to.
bool Commit(char* start, size_t size) {
  const intptr_t result =
      MayBeUnderLaunchersFilter()
          ? -EPERM
          : Syscall(SYS_madvise, start, size, MADV_POPULATE_WRITE);
  if (result != -EINVAL && result != -EPERM) return result == 0;
  // Before Linux 5.14, or under a filter. Any write that the kernel makes for
  // us does the same.
  for (char* page = start; page < start + size; page += kPageSize) {
    if (!WriteThroughKernel(page)) return false;
  }
  return true;
}

// With an old size of 0, mremap maps the same file again from `page` on. It
// takes no hint, only a place that is ours already.
void* MapAgain(void* page, size_t size) {
  constexpr int kOntoPlace = MREMAP_MAYMOVE | MREMAP_FIXED;
  if (void* place = MayCall(SYS_mremap, page, 0, size, kOntoPlace, page)
                        ? MapLastingMemory(size)
                        : nullptr) {
    if (Syscall(SYS_mremap, page, 0, size, kOntoPlace, place) >= 0)
      return place;
    UnmapMemory(place, size);
  }
  return MappingOrNull(Syscall(SYS_mremap, page, 0, size, MREMAP_MAYMOVE));
}

// Growing a file past this raises SIGXFSZ.
uint64_t FileSizeLimit() {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  Syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  return limit.rlim_cur;
}

// The bytes that ledgers may still take from a file system.
struct Spare {
  uint64_t to_grow;
  uint64_t to_create;
  // A full crowd of ledgers this large takes a sixteenth, and so leaves half.
  uint64_t floor;
};

Spare SpareIn(FileSystemSpace space) {
  const auto [total, free] = space;
  if (total == 0) return Spare{INT64_MAX, INT64_MAX, 0};
  const auto beyond = [free = free](uint64_t share, uint64_t enough) {
    return free - std::min({free, share, enough});
  };
  return Spare{beyond(total / 16 * 9, 1 << 30), beyond(total / 4, 256 << 20),
               total / 16 / kLiveLedgersInACrowd};
}

std::optional<Spare> SpareAt(const char* path) {
  const std::optional<FileSystemSpace> space = SpaceAt(path);
  return space ? std::optional(SpareIn(*space)) : std::nullopt;
}

// Other ledgers may be growing blindly too.
uint64_t BlindShare(Spare spare) { return spare.to_grow / 64; }

}  // namespace

bool HasRoomForNewLedger(FileSystemSpace space) {
  return SpareIn(space).to_create >= kFirstSize;
}

// The kernel makes the writes, of the bytes that are there already.
bool CommitUnusedPages(const File& file, void* pages, size_t size) {
  return file.Read(0, pages, size);
}

int LedgerStorage::Create(const char* directory, int pid, uint64_t capacity,
                          bool is_one_of_few, File& file) {
  // Sparse, and at its full length from the start, since no descriptor is kept.
  capacity_ =
      RoundDown(std::min(capacity + kFirstSize, FileSizeLimit()), kPageSize);
  if (capacity_ < kFirstSize) return EFBIG;
  const std::optional<Spare> spare = SpareAt(directory);
  if (spare && spare->to_create < kFirstSize) return ENOSPC;
  if (spare && is_one_of_few) floor_ = spare->floor;
  blind_limit_ = spare ? kFirstSize + BlindShare(*spare) : 16 * kFirstSize;
  id_ = NewLedgerId(pid);
  Path path(directory, "/");
  AppendLedgerName(id_, path);
  file = File::CreateNew(path.c_str(), 0600);
  if (!file.ok()) return file.error();
  LockLedger(file);
  if (struct stat status{}; file.Stat(status)) {
    device_ = status.st_dev;
    inode_ = status.st_ino;
    owner_ = status.st_uid;
    // The umask may have taken the owner's own rights away.
    if ((status.st_mode & 0600) != 0600) Syscall(SYS_fchmod, file.fd(), 0600);
  }
  int error = static_cast<int>(-Syscall(SYS_ftruncate, file.fd(), capacity_));
  if (error == 0) error = MapFirstChunk(file);
  if (error == 0) path_ = CopyPermanent(path.view()).data();
  if (error == 0 && path_ == nullptr) error = ENOMEM;
  if (error != 0) RemoveFile(path.c_str());
  return error;
}

bool LedgerStorage::IsOwn(const File& file) const {
  struct stat status {};
  return file.Stat(status) && status.st_dev == device_ &&
         status.st_ino == inode_;
}

bool LedgerStorage::CheckDescriptor(File& file) const {
  if (file.ok() && inode_ != 0 && !IsOwn(file)) file.Abandon();
  return file.ok();
}

// By write, for which the kernel neither clears the pages nor maps them. That
// takes long enough for another thread to close all descriptors and open more.
bool LedgerStorage::FillFrom(const RecordLog& original, uint32_t end,
                             File& file) {
  const uint64_t size = RoundUp(end, RealPageSize());
  if (inode_ == 0 || RealPageSize() > kFirstSize || end <= kFirstSize ||
      size > capacity_ || !IsWithinShare(size)) {
    return false;
  }
  const auto is_open = [&] { return CheckDescriptor(file); };
  const auto resize = [&](uint64_t length) {
    return is_open() && Syscall(SYS_ftruncate, file.fd(), length) == 0;
  };
  if (!is_open()) return false;
  const size_t rest = RecordLog::ChunkAt(end - 1).end - kFirstSize;
  auto* pages = static_cast<char*>(MappingOrNull(
      Syscall(SYS_mmap, PlaceForLastingMemory(rest), rest,
              PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), kFirstSize)));
  if (pages == nullptr) return false;
  bool is_written = Syscall(SYS_lseek, file.fd(), kFirstSize, SEEK_SET) >= 0;
  for (uint64_t at = kFirstSize; is_written && at < end;) {
    const auto length = static_cast<intptr_t>(
        std::min<uint64_t>(RecordLog::ChunkAt(at).end, end) - at);
    is_written = is_open() && Syscall(SYS_write, file.fd(), original.Locate(at),
                                      length) == length;
    at += length;
  }
  if (!is_written) {
    UnmapMemory(pages, rest);
    // New records must find zeroes.
    if (!resize(kFirstSize) || !resize(capacity_)) capacity_ = kFirstSize;
    return false;
  }
  LoadWords(log_.Locate(sizeof(v2::Header)),
            original.Locate(sizeof(v2::Header)),
            kFirstSize - sizeof(v2::Header));
  for (RecordLog::Chunk chunk = RecordLog::ChunkAt(kFirstSize);
       chunk.begin < end; chunk = RecordLog::ChunkAt(chunk.end)) {
    log_.Install(chunk, pages + chunk.begin - kFirstSize);
  }
  committed_ = size;
  log_.SkipTo(end);
  return true;
}

void LedgerStorage::TakeShareBlindly(size_t ledgers_in_use) {
  const uint64_t total = SizeOfFileSystemAt(path_);
  blind_limit_ =
      total != 0 ? total / 16 / std::max(ledgers_in_use, kLiveLedgersInACrowd)
                 : capacity_;
}

int LedgerStorage::MapFirstChunk(const File& file) {
  auto* chunk = static_cast<char*>(MappingOrNull(
      Syscall(SYS_mmap, PlaceForLastingMemory(kFirstSize), kFirstSize,
              PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0)));
  if (chunk == nullptr) return ENOMEM;
  if (!(MayBeUnderLaunchersFilter() ? CommitUnusedPages(file, chunk, kFirstSize)
                                    : Commit(chunk, kFirstSize))) {
    UnmapMemory(chunk, kFirstSize);
    return ENOSPC;
  }
  committed_ = kFirstSize;
  log_.Initialize(chunk);
  return 0;
}

Ref LedgerStorage::Reserve(size_t size) {
  return log_.Reserve(size, [this](uint64_t end) { return MakeRoom(end); });
}

bool LedgerStorage::HasRoomToSpare() {
  constexpr uint64_t kMostInHand = 64 << 10;
  return MakeRoom(log_.end() + std::min(log_.end() / 2, kMostInHand));
}

bool LedgerStorage::MakeRoom(uint64_t end) {
  const uint64_t committed = Load(committed_);
  if (end <= committed) return true;
  if (end > capacity_) return false;
  const int64_t now = ClockNanos(CLOCK_MONOTONIC_COARSE);
  if (now < retry_nanos_.load()) return false;
  // Small steps while the ledger is small, and none that takes long.
  const uint64_t step = end < 16 * kFirstSize ? kFirstSize : 4 * kFirstSize;
  const uint64_t size = std::min(RoundUp(end, step), capacity_);
  if (IsWithinShare(size) && Grow(committed, size)) return true;
  retry_nanos_.store(now + kNanosPerSecond);
  return false;
}

bool LedgerStorage::IsWithinShare(uint64_t size) {
  // By the file's own name, which in another root or mount leads nowhere.
  const std::optional<Spare> spare = SpareAt(path_);
  if (!spare) return size <= blind_limit_.load();
  const uint64_t committed = Load(committed_);
  blind_limit_.store(committed + BlindShare(*spare));
  return size <= committed + spare->to_grow ||
         (size <= floor_ && size <= committed + spare->to_create);
}

void LedgerStorage::PrepareFor(const HostFilter& filter) {
  const auto allows = [&](auto... call) {
    return JudgeBy(&filter, SystemCall(call...)) == Verdict::kAllowed;
  };
  char* const page = log_.Locate(0);
  if (allows(SYS_mremap, page, 0, kFirstSize, MREMAP_MAYMOVE) &&
      (allows(SYS_madvise, page, kFirstSize, MADV_POPULATE_WRITE) ||
       allows(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE))) {
    return;
  }
  // Some hundreds of stacks, after which idle ones give up their places.
  constexpr uint64_t kLastRoom = 256 << 10;
  MakeRoom(std::min(log_.end() + kLastRoom, capacity_));
}

// Threads that race all do the same work, which is harmless.
bool LedgerStorage::Grow(uint64_t from, uint64_t to) {
  while (from < to) {
    const RecordLog::Chunk chunk = RecordLog::ChunkAt(from);
    const uint64_t stop = std::min(to, chunk.end);
    const size_t lead = from % RealPageSize();
    if (!MapChunk(chunk) ||
        !Commit(log_.Locate(from) - lead, lead + stop - from)) {
      return false;
    }
    RaiseTo(committed_, stop);
    from = stop;
  }
  return true;
}

bool LedgerStorage::MapChunk(const RecordLog::Chunk& chunk) {
  if (log_.MemoryOf(chunk) != nullptr) return true;
  const uint64_t last_byte = chunk.begin - 1;
  const size_t overlap = last_byte % RealPageSize() + 1;
  auto* pages = static_cast<char*>(
      MapAgain(log_.Locate(last_byte) + 1 - overlap, overlap + chunk.size()));
  if (pages == nullptr) return !HostHasFilter() && MapChunkByName(chunk);
  if (chunk.lead() == 0) UnmapMemory(pages, overlap);
  log_.Install(chunk, pages + overlap, chunk.lead());
  return true;
}

// qemu-user refuses that use of mremap.
[[gnu::noinline]] bool LedgerStorage::MapChunkByName(
    const RecordLog::Chunk& chunk) {
  const File file = File::Open(path_, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  if (!IsOwn(file)) return false;
  const size_t size = chunk.lead() + chunk.size();
  auto* pages = static_cast<char*>(MappingOrNull(Syscall(
      SYS_mmap, PlaceForLastingMemory(size), size, PROT_READ | PROT_WRITE,
      MAP_SHARED, file.fd(), chunk.begin - chunk.lead())));
  if (pages == nullptr) return false;
  log_.Install(chunk, pages + chunk.lead(), chunk.lead());
  return true;
}

void LedgerStorage::Disown() const {
  for (RecordLog::Chunk chunk = RecordLog::ChunkAt(0);
       chunk.index < RecordLog::kMaxChunks && log_.MemoryOf(chunk) != nullptr;
       chunk = RecordLog::ChunkAt(chunk.end)) {
    Syscall(SYS_mmap, log_.MemoryOf(chunk) - chunk.lead(),
            chunk.lead() + chunk.size(), PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  }
}

}  // namespace heapsift

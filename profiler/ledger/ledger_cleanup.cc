#include "profiler/ledger/ledger_cleanup.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/cleanup_bookmark.h"
#include "profiler/ledger/dead_ledgers.h"
#include "profiler/ledger/file_system.h"

namespace heapsift {
namespace {

// How much of a directory one process looks at.
struct Window {
  int entries;
  int live_ledgers;
};

// Each process adds one ledger and passes many, so clean-up keeps up.
constexpr Window kWindow = {256, kLiveLedgersInACrowd};
// For when no process can carry on from where this one stops.
constexpr Window kWindowWithoutBookmark = {1024, 1024};

constexpr int64_t kStart = 0;

// Returns the position to go on from, which after the last entry is kStart.
int64_t Scan(const File& directory, int64_t position, Window left,
             absl::FunctionRef<DeadLedgers::Met(std::string_view)> meet) {
  if (Syscall(SYS_lseek, directory.fd(), position, SEEK_SET) < 0) return kStart;
  alignas(dirent64) char entries[2048];
  intptr_t size = 0;
  while ((size = Syscall(SYS_getdents64, directory.fd(), entries,
                         sizeof entries)) > 0) {
    for (const char* entry = entries; entry < entries + size;) {
      if (left.entries == 0 || left.live_ledgers == 0) return position;
      --left.entries;
      if (meet(entry + offsetof(dirent64, d_name)) == DeadLedgers::Met::kLive) {
        --left.live_ledgers;
      }
      memcpy(&position, entry + offsetof(dirent64, d_off), sizeof position);
      uint16_t length = 0;
      memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
      entry += length;
    }
  }
  return kStart;
}

int64_t Scan(const File& directory, int64_t position, Window left,
             DeadLedgers& dead) {
  return Scan(directory, position, left,
              [&](std::string_view name) { return dead.Meet(name); });
}

// The usual case, which needs no look into the ledgers of vanished processes.
// To take all of those for worth keeping errs on the safe side.
bool IsPlainlyWithinLimits(const File& listing, const char* directory,
                           uid_t user, uint64_t file_system_bytes) {
  using Met = DeadLedgers::Met;
  DeadLedgers opened(directory, user);
  size_t dead = 0;
  uint64_t bytes = 0;
  const auto meet = [&](std::string_view name) {
    if (!IsLedgerName(name) || dead > kMostDeadLedgers) return Met::kNothing;
    const Met met = PidInNameExists(name) ? opened.Meet(name) : Met::kDead;
    if (struct stat status{};
        met == Met::kDead &&
        Syscall(SYS_newfstatat, listing.fd(), TextBuffer<256>(name).c_str(),
                &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_uid == user) {
      ++dead;
      bytes += status.st_blocks * uint64_t{512};
    }
    return met;
  };
  return Scan(listing, kStart, kWindow, meet) == kStart &&
         dead <= kMostDeadLedgers &&
         bytes <= BytesForTheDead(file_system_bytes);
}

}  // namespace

bool RemoveSurplusLedgers(const char* directory) {
  const File listing = File::Open(directory, O_RDONLY | O_DIRECTORY);
  if (!listing.ok()) return false;
  const auto user = static_cast<uid_t>(Syscall(SYS_geteuid));
  const uint64_t size = SizeOfFileSystemAt(directory);
  BookmarkFile file(directory, user);
  if (!file.exists() && IsPlainlyWithinLimits(listing, directory, user, size)) {
    return false;
  }
  Bookmark bookmark = file.Read();
  DeadLedgers dead(directory, user);

  if (bookmark.position != kStart) {
    bookmark.position = Scan(listing, bookmark.position, kWindow, dead);
  }
  if (bookmark.position == kStart) {
    bookmark.position = Scan(listing, kStart, kWindow, dead);
  }
  // All of the directory fits in one window.
  if (bookmark.position == kStart) {
    dead.Trim(size);
    file.Remove();
    return false;
  }

  if (!dead.AreAllAmong(bookmark.kept)) {
    for (const LedgerName& name : bookmark.kept) dead.Meet(name.data());
    bookmark.kept = dead.Trim(size);
  }
  if (!file.Write(bookmark)) {
    DeadLedgers more(directory, user);
    Scan(listing, kStart, kWindowWithoutBookmark, more);
    more.Trim(size);
  }
  return true;
}

}  // namespace heapsift

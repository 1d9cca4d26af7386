#include "profiler/ledger/roster.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "base/file.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/ledger/dead_ledgers.h"
#include "profiler/ledger/file_system.h"
#include "profiler/ledger/ledger_cleanup.h"
#include "profiler/ledger/ledger_storage.h"

namespace heapsift {
namespace {

using Met = DeadLedgers::Met;
using Slot = std::atomic<uint64_t>;

// No larger than a new ledger, so that the limit on file sizes allows it.
struct Roster {
  Slot cursor;
  Slot slots[2047];  // A ledger's id, or 0.
};
static_assert(sizeof(Roster) == RecordLog::kFirstChunkSize);

// Marks the few that every clean-up must weigh against each other.
constexpr uint64_t kSeenDead = uint64_t{1} << 63;

// Nothing if the name is someone else's, and null on any other failure.
std::optional<Roster*> MapFile(const Path& path, uid_t user) {
  const File file = File::Open(
      path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600);
  // Anyone can guess the name, and put there a hard link to a file of ours.
  struct stat status {};
  if (!file.Stat(status) || !S_ISREG(status.st_mode) || status.st_uid != user ||
      status.st_nlink != 1) {
    return std::nullopt;
  }
  if (status.st_size != sizeof(Roster) &&
      Syscall(SYS_ftruncate, file.fd(), sizeof(Roster)) != 0) {
    return nullptr;
  }
  void* pages =
      MappingOrNull(Syscall(SYS_mmap, nullptr, sizeof(Roster),
                            PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0));
  const bool is_sparse = status.st_blocks * size_t{512} < sizeof(Roster);
  if (pages != nullptr && is_sparse &&
      !CommitUnusedPages(file, pages, sizeof(Roster))) {
    UnmapMemory(pages, sizeof(Roster));
    return nullptr;
  }
  return static_cast<Roster*>(pages);
}

// Users in different namespaces may have the same number, and so the same name.
Roster* MapRoster(const char* directory, uid_t user) {
  constexpr int kMostNames = 64;
  std::optional<Roster*> roster;
  for (int number = 0; !roster && number < kMostNames; ++number) {
    roster =
        MapFile(Path(directory, "/.heapsift-roster.", user, ".", number), user);
  }
  return roster.value_or(nullptr);
}

LedgerName NameOf(uint64_t word) {
  LedgerName name{};
  Text text(name.data(), name.size());
  AppendLedgerName(word, text);
  return name;
}

Met Visit(Slot& slot, uint64_t word, DeadLedgers& dead) {
  const Met met = dead.Meet(NameOf(word).data());
  const uint64_t marked = met == Met::kDead ? word | kSeenDead : word;
  slot.compare_exchange_strong(word, met == Met::kNothing ? 0 : marked);
  return met;
}

// The dead, and then the others from where the last process stopped.
void MeetSome(Roster& roster, DeadLedgers& dead) {
  constexpr size_t kMostVisits = 256;
  size_t visits = 0;
  for (Slot& slot : roster.slots) {
    const uint64_t word = slot.load();
    if ((word & kSeenDead) != 0 && visits++ < kMostVisits / 2) {
      Visit(slot, word, dead);
    }
  }
  uint64_t cursor = roster.cursor.load();
  size_t live = 0;
  for (size_t i = 0; i < std::size(roster.slots) && visits < kMostVisits &&
                     live < kLiveLedgersInACrowd;
       ++i) {
    Slot& slot = roster.slots[cursor++ % std::size(roster.slots)];
    const uint64_t word = slot.load();
    if (word == 0 || (word & kSeenDead) != 0) continue;
    ++visits;
    live += Visit(slot, word, dead) == Met::kLive ? 1 : 0;
  }
  roster.cursor.store(cursor);
}

}  // namespace

size_t CleanUpByRoster(const char* directory, uid_t user, uint64_t new_id) {
  Roster* roster = MapRoster(directory, user);
  if (roster == nullptr) return kLiveLedgersInACrowd;
  DeadLedgers dead(directory, user);
  MeetSome(*roster, dead);
  // The slots of those that go are emptied by the next process.
  dead.Trim(SizeOfFileSystemAt(directory));
  size_t in_use = 0;
  for (Slot& slot : roster->slots) {
    uint64_t word = slot.load();
    if (word == 0 && new_id != 0 &&
        slot.compare_exchange_strong(word, new_id)) {
      word = std::exchange(new_id, 0);
    }
    in_use += word != 0 && (word & kSeenDead) == 0 ? 1 : 0;
  }
  UnmapMemory(roster, sizeof(Roster));
  return in_use;
}

}  // namespace heapsift

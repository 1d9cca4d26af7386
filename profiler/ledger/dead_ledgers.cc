#include "profiler/ledger/dead_ledgers.h"

#include <fcntl.h>

#include <algorithm>
#include <tuple>

#include "base/byte_source.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/system.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift {
namespace {

// Of the kills, the largest come first, and then the newest, which someone may
// be about to read. Any further place takes a heap worth asking about, or a
// pile of small commands that died of SIGPIPE would shut out all clean endings.
constexpr size_t kPlacesForLargestKills = 14;
constexpr size_t kPlacesForAnyKill = 20;

}  // namespace

// On a small file system, the dead must leave room for the living to grow.
uint64_t BytesForTheDead(uint64_t file_system_bytes) {
  constexpr uint64_t kMostBytes = 128 << 20;
  return file_system_bytes != 0 ? std::min(kMostBytes, file_system_bytes / 4)
                                : kMostBytes;
}

DeadLedgers::DeadLedgers(const char* directory, uid_t user)
    : directory_(directory), user_(user), now_(ClockNanos(CLOCK_REALTIME)) {}

DeadLedgers::Met DeadLedgers::Meet(std::string_view name) {
  Entry entry{};
  if (!IsLedgerName(name) || name.size() >= entry.name.size() ||
      name.find('/') != std::string_view::npos) {
    return Met::kNothing;
  }
  std::copy(name.begin(), name.end(), entry.name.begin());
  // Or it would compete with itself, and the loser be removed.
  if (std::ranges::count(entries_, entry.name, &Entry::name) != 0)
    return Met::kDead;
  const Path path(directory_, "/", name);
  const File file =
      File::Open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (!file.Stat(status) || !S_ISREG(status.st_mode) ||
      status.st_uid != user_) {
    return Met::kNothing;
  }
  LedgerHeader header{};
  const ReadStatus read = ReadLedgerHeader(FileSource(file), header);
  // A file with no header yet may be one that is about to be locked.
  const bool just_made =
      read != ReadStatus::kOk && now_ / kNanosPerSecond - status.st_ctime < 60;
  // One that is running its last exit handler counts as dead already.
  if (read == ReadStatus::kNewerFormat || just_made ||
      (header.ending != Ending::kExit && LedgerIsLive(file, header))) {
    return Met::kLive;
  }
  if (read != ReadStatus::kOk || header.is_discarded()) {
    RemoveFile(path.c_str());
    return Met::kNothing;
  }
  entry.bytes = status.st_blocks * uint64_t{512};
  entry.worth = header.Worth(now_);
  entry.last_seen_nanos = header.LastSeenNanos();
  entry.program = HashBytes(header.process.program);
  entry.killed = header.was_killed();
  entries_.push_back(entry);
  return Met::kDead;
}

bool DeadLedgers::AreAllAmong(const KeptNames& names) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    return std::ranges::count(names, entry.name) != 0;
  });
}

// So that the compilers of one build do not push out a service.
void DeadLedgers::RankWithinPrograms() {
  std::ranges::sort(entries_, std::greater(), [](const Entry& entry) {
    return std::tie(entry.killed, entry.program, entry.worth, entry.name);
  });
  for (size_t i = 0; i < entries_.size(); ++i) {
    const bool follows = i > 0 && !entries_[i - 1].killed &&
                         entries_[i - 1].program == entries_[i].program;
    entries_[i].standing = follows ? entries_[i - 1].standing - 1 : 0;
  }
}

KeptNames DeadLedgers::Trim(uint64_t file_system_bytes) {
  KeptNames names{};
  const uint64_t most_bytes = BytesForTheDead(file_system_bytes);
  size_t kept = 0;
  uint64_t bytes = 0;
  const auto fill = [&](size_t places, auto qualifies, auto rank) {
    std::ranges::sort(entries_, std::greater(), rank);
    for (Entry& entry : entries_) {
      // The best one stays however large it is, and leaves room for others.
      const uint64_t cost =
          kept == 0 ? std::min(entry.bytes, most_bytes / 2) : entry.bytes;
      if (entry.keep || !qualifies(entry) || kept == places ||
          bytes + cost > most_bytes) {
        continue;
      }
      entry.keep = true;
      names[kept++] = entry.name;
      bytes += cost;
    }
  };
  const auto is_kill = [](const Entry& entry) { return entry.killed; };
  const auto is_large_kill = [](const Entry& entry) {
    return entry.killed && entry.worth >= kHeapWorthAskingAbout;
  };
  const auto is_other = [](const Entry& entry) { return !entry.killed; };
  // The names settle ties, so that processes that trim at once agree.
  const auto largest = [](const Entry& entry) {
    return std::tie(entry.standing, entry.worth, entry.last_seen_nanos,
                    entry.name);
  };
  const auto newest = [](const Entry& entry) {
    return std::tie(entry.last_seen_nanos, entry.name);
  };
  RankWithinPrograms();
  fill(kPlacesForLargestKills, is_kill, largest);
  fill(kPlacesForAnyKill, is_kill, newest);
  fill(kMostDeadLedgers, is_large_kill, largest);
  fill(kMostDeadLedgers - (kMostDeadLedgers - kept) / 4, is_other, largest);
  fill(kMostDeadLedgers, is_other, newest);
  for (const Entry& entry : entries_) {
    if (entry.keep) continue;
    RemoveFile(Path(directory_, "/", entry.name.data()).c_str());
  }
  return names;
}

}  // namespace heapsift

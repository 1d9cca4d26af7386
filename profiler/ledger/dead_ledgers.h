// Decides which dead ledgers someone may still ask for.
//
// Kills choose their places first, by rules that look at no other ending, so no
// number of clean endings can evict one. The rest share what is left.

#ifndef HEAPSIFT_PROFILER_LEDGER_DEAD_LEDGERS_H_
#define HEAPSIFT_PROFILER_LEDGER_DEAD_LEDGERS_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "base/scratch.h"

namespace heapsift {

inline constexpr size_t kMostDeadLedgers = 24;

// Five samples at the default interval. Fewer say nothing of any site.
inline constexpr uint64_t kHeapWorthAskingAbout = 5 << 19;

// What they may take together. `file_system_bytes` is 0 if there is no limit.
uint64_t BytesForTheDead(uint64_t file_system_bytes);

// Padded with NULs.
using LedgerName = std::array<char, 64>;
using KeptNames = std::array<LedgerName, kMostDeadLedgers>;

// Those of one user's in one directory that have been met so far. A ledger goes
// only for the sake of others that were met, so it is safe to meet just a part.
class DeadLedgers {
 public:
  enum class Met : uint8_t { kNothing, kLive, kDead };

  DeadLedgers(const char* directory, uid_t user);

  // Notes the file if it is a dead ledger, or removes it at once if it holds
  // nothing. `name` may be anything.
  Met Meet(std::string_view name);

  bool AreAllAmong(const KeptNames& names) const;

  // Removes all but the best, and returns their names.
  KeptNames Trim(uint64_t file_system_bytes);

 private:
  struct Entry {
    LedgerName name;
    uint64_t bytes;
    uint64_t worth;
    int64_t last_seen_nanos;
    uint64_t program;  // A hash of its name.
    // Less one for each better ledger of the same program that is no kill.
    int64_t standing;
    bool killed;
    bool keep;
  };

  void RankWithinPrograms();

  const char* directory_;
  uid_t user_;
  int64_t now_;
  ScratchVector<Entry> entries_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_DEAD_LEDGERS_H_

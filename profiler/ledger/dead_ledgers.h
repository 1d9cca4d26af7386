// Decides which dead ledgers someone may still ask for.

#ifndef HEAPSIFT_PROFILER_LEDGER_DEAD_LEDGERS_H_
#define HEAPSIFT_PROFILER_LEDGER_DEAD_LEDGERS_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "base/scratch.h"

namespace heapsift {

// Under the promised 32, since processes that are live now may die before the
// next clean-up.
inline constexpr size_t kMostDeadLedgers = 24;

// Padded with NULs.
using LedgerName = std::array<char, 64>;
using KeptNames = std::array<LedgerName, kMostDeadLedgers>;

// Those of one user's in one directory that have been met so far. A ledger goes
// only for the sake of others that were met, so it is safe to meet just a part.
class DeadLedgers {
 public:
  DeadLedgers(const char* directory, uid_t user);

  // Notes the file if it is a dead ledger, or removes it at once if it holds
  // nothing. `name` may be anything. Returns true for a ledger that is in use.
  bool Meet(std::string_view name);

  bool AreAllAmong(const KeptNames& names) const;

  // Removes all but the best, and returns their names.
  KeptNames Trim();

 private:
  struct Entry {
    LedgerName name;
    uint64_t bytes;
    uint64_t worth;
    uint64_t last_active_nanos;
    bool killed;
    bool keep;
  };

  uint64_t MostBytes() const;

  const char* directory_;
  uid_t user_;
  int64_t now_;
  ScratchVector<Entry> entries_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_LEDGER_DEAD_LEDGERS_H_

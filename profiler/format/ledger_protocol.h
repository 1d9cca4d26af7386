// What the writer of a ledger and its readers agree on, besides the records.

#ifndef HEAPSIFT_PROFILER_FORMAT_LEDGER_PROTOCOL_H_
#define HEAPSIFT_PROFILER_FORMAT_LEDGER_PROTOCOL_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/file.h"
#include "base/text.h"
#include "profiler/format/header.h"

namespace heapsift {

// "heapsift.<pid>.<random>.ledger". The random part separates pid namespaces,
// and keeps anyone from putting a link in the way.
// All that differs fits in the low 63 bits of a word, which is never 0.
uint64_t NewLedgerId(int pid);
void AppendLedgerName(uint64_t id, Text& out);
bool IsLedgerName(std::string_view name);
// Whether some process that we can see has the pid in that name. It is only a
// hint: see below.
bool PidInNameExists(std::string_view name);

// The writer locks the file before closing it, and its mapping keeps the lock
// until it exits or executes another program. Unlike a pid, this holds
// across namespaces and after a pid is reused.
void LockLedger(const File& file);
bool LedgerIsLive(const File& file, const LedgerHeader& header);

// The inode of this process's pid namespace; 0 without /proc.
uint64_t OwnPidNamespace();

// The header's `control` word asks for a new interval. It holds the interval,
// a count that tells a repeated request from the last, and a check.
uint64_t MakeControlWord(uint64_t interval, uint64_t previous_word);
std::optional<uint64_t> IntervalInControlWord(uint64_t word);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_FORMAT_LEDGER_PROTOCOL_H_

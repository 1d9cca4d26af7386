// The life of this process's ledger.

#ifndef HEAPSIFT_PROFILER_RECORDER_OWN_LEDGER_H_
#define HEAPSIFT_PROFILER_RECORDER_OWN_LEDGER_H_

#include <cstdint>
#include <optional>

#include "profiler/format/common.h"

namespace heapsift {

// Names this process in the tables, and copies them to a ledger from now on.
// With no file to be had, it carries on. Only the first call in a
// process does anything.
void EnsureLedger();

// In a child, sets what it records from now on apart from what it inherited.
// Returns the generation that it starts at, which is 0 for any other process.
uint32_t EnsureOwnGeneration();

// Tries again after a failure that may have passed. `now` is monotonic.
void RetryLedger(int64_t now);

// A child that goes on to be a daemon, or a parent itself, may hold a large
// heap and never take a sample. These give it a ledger at its first fork, after
// setsid, and after the fork with which daemons follow that.
void PrepareLedgerForFork();
void EnsureLedgerForNewSession();
void EnsureLedgerIfForkedDaemon();

// For a child, as soon as it is known to be one. It also leaves its parent's
// peak.
void LeaveParentsLedger();

// An interval that `heapsift set` has asked for since the last call. The first
// function tells cheaply whether there can be one.
bool ControlWordHasChanged();
std::optional<uint64_t> TakeRequestedInterval();

// Whether the ledger should outlive a clean ending. People restart a swollen
// service first, and ask afterwards.
bool IsWorthAskingAbout();
// For each mapping or thread of the program's own, which count towards that.
void NoteOwnRegion(uint64_t bytes);

// For a program whose exit we will not see, or could not record, so that
// silence is no sign of a kill.
void ExpectUntoldEnding();
// The second is for an ending that did not come after all.
void TellEnding(Ending ending);
void RetractEnding();

// For the exit handler. Removes the file if `ending` is kDiscarded.
void CloseLedger(Ending ending);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_OWN_LEDGER_H_

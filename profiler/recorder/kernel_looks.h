// Keeps in the ledger what the kernel knows of this process, so that it is
// still there when the process is dead.
//
// We have no thread and no timer, so looks ride on paths that are slow already.
// One thread takes each, with signals blocked, and the others pass on. There
// are none without a ledger, or once the host has confined itself.

#ifndef HEAPSIFT_PROFILER_RECORDER_KERNEL_LOOKS_H_
#define HEAPSIFT_PROFILER_RECORDER_KERNEL_LOOKS_H_

#include <cstdint>

#include "profiler/tables/lanes.h"

namespace heapsift {

// For after each sample. `now` is monotonic, here and below.
void NoteAnyNewPeak(int64_t now);

// Each of these looks if that is due.
void LookAfterSample(int64_t now, uint64_t size, Lane lane);
// For memory that the heap's estimate leaves out, such as a mapping.
void LookAfterOtherGrowth(int64_t now, uint64_t bytes);

// For a process that is about to end and leave its ledger, or was just
// attached.
void TakeLookNow();

// For a process that is about to get its ledger.
void PrepareForLooks();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_KERNEL_LOOKS_H_

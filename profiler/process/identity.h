// How this process names itself in ledgers, profiles and file names.

#ifndef HEAPSIFT_PROFILER_PROCESS_IDENTITY_H_
#define HEAPSIFT_PROFILER_PROCESS_IDENTITY_H_

#include <cstdint>

#include "profiler/format/header.h"

namespace heapsift {

// All but what it inherited, which only the tables know.
ProcessIdentity DescribeProcess();

// Numbers the process's profiles and reports, from 1.
uint64_t NextFileSequence();

// In bytes; 0 without /proc.
uint64_t ResidentBytes();

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_PROCESS_IDENTITY_H_

// The tables of this process.

#ifndef HEAPSIFT_PROFILER_RECORDER_OWN_TABLES_H_
#define HEAPSIFT_PROFILER_RECORDER_OWN_TABLES_H_

#include <atomic>

#include "base/byte_source.h"
#include "profiler/ledger/ledger.h"
#include "profiler/tables/address_filter.h"
#include "profiler/tables/heap_tables.h"

namespace heapsift {

extern constinit AddressFilter address_filter [[gnu::visibility("hidden")]];
extern constinit HeapTables own_tables [[gnu::visibility("hidden")]];

// Call once, after SetProfilerOptions.
void InitializeOwnTables();

// The tables as a ledger would have them. Any thread or signal handler may
// read.
const ByteSource& OwnRecords();

// The ledger that the tables copy to. Null until there is one, and again in a
// child.
inline Ledger* OwnLedger() { return own_tables.records().ledger(); }

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RECORDER_OWN_TABLES_H_

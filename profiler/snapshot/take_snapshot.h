#ifndef HEAPSIFT_PROFILER_SNAPSHOT_TAKE_SNAPSHOT_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_TAKE_SNAPSHOT_H_

#include "base/byte_source.h"
#include "profiler/snapshot/record_parser.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// Fills `snapshot` from this process's tables, or from anyone's ledger of any
// version. It never blocks the writer, and trusts nothing that it reads.
ReadStatus TakeSnapshot(const ByteSource& source, Snapshot& snapshot,
                        SnapshotScope scope = {});

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_TAKE_SNAPSHOT_H_

// Finds the owner of each address of a process, and sums its resident pages by
// owner.
//
// The kernel's map is the truth. Files and shared memory say what they are.
// Anonymous memory goes to the first that can show a claim to it: what can be
// checked in the process's memory, then what the ledger recorded, then guesses
// from shape. So a call that was missed leaves no false leak, and no byte
// counts twice.

#ifndef HEAPSIFT_CLI_LAYOUT_ACCOUNTANT_H_
#define HEAPSIFT_CLI_LAYOUT_ACCOUNTANT_H_

#include <vector>

#include "cli/layout/glibc_heap.h"
#include "cli/layout/pages.h"
#include "cli/model/capture.h"
#include "cli/system/process_image.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

struct Measurement {
  AddressMap map;
  Accounts accounts;
  std::vector<SiteUse> sites;  // By position in the snapshot.
  // What is left of the snapshot's.
  std::vector<Snapshot::Region> regions;
  bool was_moving = false;  // A large block was not where its sample said.
};

// `snapshot` has its samples and resolved regions, or is empty for a process
// with no ledger. `counted` is null unless the process is one of several.
Measurement Account(const ProcessImage& image, const Snapshot& snapshot,
                    CountedPages* counted, const Survey* survey = nullptr);

struct Owners {
  AddressMap map;
  std::vector<GlibcHeap> heaps;
  std::vector<Snapshot::Region> regions;  // What is left of the snapshot's.
  bool has_profilers_tables = false;  // Else they are among the unexplained.
  // The unexplained may then be the allocator's, and full of stale pointers.
  bool has_older_memory = false;
  RangeSet older_pools = {};  // Python's, which no region has.
};

// The first half of that, which does not walk the heap.
Owners FindOwners(const ProcessImage& image, const Snapshot& snapshot);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_ACCOUNTANT_H_

// What a process has allocated since an earlier snapshot, for gperftools' API.

#ifndef HEAPSIFT_PROFILER_SNAPSHOT_DIFFERENCE_H_
#define HEAPSIFT_PROFILER_SNAPSHOT_DIFFERENCE_H_

#include <cstdint>

#include "base/scratch.h"
#include "base/word_map.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// The amounts of an earlier snapshot, without its stacks.
class Baseline {
 public:
  Baseline() = default;
  explicit Baseline(const Snapshot& earlier);

  // It ran out of memory.
  bool failed() const { return sites_.failed() || positions_.failed(); }

  // What sites had that have retired since comes off the site that stands for
  // those. False if there is no memory.
  bool SubtractAllocated(Snapshot& later) const;

 private:
  ScratchVector<Amount> sites_;
  WordMap positions_;  // From 1, by id.
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_SNAPSHOT_DIFFERENCE_H_

// Asks the allocator's own records which blocks are in use, for a process whose
// ledger lacks some of them, or that has none.

#ifndef HEAPSIFT_CLI_LAYOUT_SURVEY_H_
#define HEAPSIFT_CLI_LAYOUT_SURVEY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "cli/layout/heap_graph.h"
#include "cli/model/capture.h"

namespace heapsift::cli {

// `snapshot` is as for a graph. Unimplemented if the allocator's records are
// not known, or were not found.
absl::StatusOr<Survey> SurveyBlocks(const ProcessImage& image,
                                    const Snapshot& snapshot,
                                    GraphProgress progress);

// Takes out those that have since gone into one of glibc's bins. Nothing points
// to them there, and they would look lost.
void DropBinned(const ProcessImage& image, const RangeSet& heaps,
                std::vector<Snapshot::Sample>& blocks);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_SURVEY_H_

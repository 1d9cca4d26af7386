// Mends what a graph has missed because a process changed while it was read.
//
// The pointers that lead to whole structures lie near the roots, so those are
// read again. Two kinds of change would make a structure seem unreached in
// every scan:
//
//   - A queue changes at its ends all the time. It is followed in the running
//     process to a node that is as the graph has it, and the word then points
//     there.
//   - A table is replaced by a copy, again and again. The present copy is read,
//     and what it points to becomes the word's late targets.

#ifndef HEAPSIFT_CLI_LAYOUT_CATCH_UP_H_
#define HEAPSIFT_CLI_LAYOUT_CATCH_UP_H_

#include "cli/layout/heap_graph.h"

namespace heapsift::cli {

absl::Status CatchUp(const ProcessImage& image, HeapGraph& graph,
                     GraphProgress progress);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_CATCH_UP_H_

// Mends the lists whose ends moved while a graph was read.
//
// A queue changes at its ends all the time, so the pointer to its first node
// often leads to one that the graph has not, or has as an earlier block. All of
// the list would then seem unreached. So the words near the roots are read
// again, and from one that has changed, the list is followed in the running
// process to a node that is as the graph has it. The word then points there.

#ifndef HEAPSIFT_CLI_LAYOUT_TORN_LISTS_H_
#define HEAPSIFT_CLI_LAYOUT_TORN_LISTS_H_

#include "cli/layout/heap_graph.h"

namespace heapsift::cli {

void MendTornLists(const ProcessImage& image, HeapGraph& graph);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_TORN_LISTS_H_

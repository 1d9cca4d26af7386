// Finds the mapped pages in which Ruby keeps its objects.
//
// They are told by their shape, so that those older than the ledger count too.
// A page is aligned to its size. Its first word points to its record, which is
// a block from malloc, and that points back to the page's first slots.

#ifndef HEAPSIFT_CLI_HOLDERS_RUBY_PAGES_H_
#define HEAPSIFT_CLI_HOLDERS_RUBY_PAGES_H_

#include "cli/layout/heap_graph.h"
#include "cli/model/ranges.h"

namespace heapsift::cli {

RangeSet FindRubyPages(const HeapGraph& graph);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_RUBY_PAGES_H_

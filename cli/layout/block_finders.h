// One finder of block bounds for each allocator. None needs symbols.

#ifndef HEAPSIFT_CLI_LAYOUT_BLOCK_FINDERS_H_
#define HEAPSIFT_CLI_LAYOUT_BLOCK_FINDERS_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cli/layout/blocks.h"
#include "cli/layout/glibc_heap.h"

namespace heapsift::cli {

// `mapped` are the chunks that have a mapping to themselves.
std::unique_ptr<BlockFinder> GlibcFinder(std::vector<GlibcHeap> heaps,
                                         std::vector<Range> mapped);

// The next two find an allocator's records by their shape. Where builds differ,
// they take the layout that explains most of `samples`, which are by address.
// `anonymous` is where blocks may lie.

std::unique_ptr<BlockFinder> JemallocFinder(RangeSet anonymous,
                                            std::vector<Range> samples);

// gperftools' tcmalloc. `statics` is its library's static data.
std::unique_ptr<BlockFinder> TcmallocFinder(RangeSet anonymous,
                                            std::vector<Range> samples,
                                            std::span<const uint64_t> statics);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_BLOCK_FINDERS_H_

// Estimates how much of an allocator's memory lies in pages that hold no block,
// where its own records cannot be read.

#ifndef HEAPSIFT_CLI_LAYOUT_EMPTY_PAGES_H_
#define HEAPSIFT_CLI_LAYOUT_EMPTY_PAGES_H_

#include <optional>
#include <span>

#include "cli/layout/pages.h"
#include "cli/model/ranges.h"
#include "cli/system/process_image.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

// The resident bytes that the blocks in use keep, besides their own.
struct BesideBlocks {
  double likely = 0;
  double at_worst = 0;  // If each small block had a span to itself.
};

// Empty if the allocator's spans are not known.
std::optional<BesideBlocks> FreeBesideBlocks(
    AllocatorKind allocator, std::span<const Snapshot::Sample> samples,
    const RangeSet& held, const ResidentPages& pages);

// The bytes of `held` that are resident only as parts of a transparent huge
// page. They are told by being all zero.
double UnusedInHugePages(const ProcessImage& image, const RangeSet& held,
                         HostWords& words);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_EMPTY_PAGES_H_

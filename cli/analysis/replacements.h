// After an attach, a site also rises while its blocks replace older ones, whose
// frees no sample shows. So a rise is growth only as far as the kernel has it
// too.

#ifndef HEAPSIFT_CLI_ANALYSIS_REPLACEMENTS_H_
#define HEAPSIFT_CLI_ANALYSIS_REPLACEMENTS_H_

#include <optional>
#include <span>

#include "cli/analysis/findings.h"

namespace heapsift::cli {

// Leaves a verdict only to sites without which the kernel's rise cannot be made
// up. `kernel` is the trend of `curve`, and is growing.
void ChooseAmongRisingSites(const Capture& capture, const Trend& kernel,
                            const Curve& curve, std::span<Finding> findings);

// Sites that outrun the kernel lose their verdict. The rest keep theirs only if
// together they fit its rate, and are most of it. `held` leaves out files.
void DoubtReplacedSites(const Capture& capture, const Trend& kernel,
                        const Trend& held, const std::optional<Curve>& rss,
                        std::span<Finding> findings);

// Call it after that.
void DoubtReplacedHeap(const Trend& held, std::span<const Finding> findings,
                       Trend& heap);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_REPLACEMENTS_H_

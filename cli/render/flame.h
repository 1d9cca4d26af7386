// The page's flame graph, in each of its views.

#ifndef HEAPSIFT_CLI_RENDER_FLAME_H_
#define HEAPSIFT_CLI_RENDER_FLAME_H_

#include "cli/analysis/comparison.h"
#include "cli/analysis/explanation.h"
#include "cli/render/json.h"

namespace heapsift::cli {

Json FlameOf(const Explanation& explanation);
Json FlameOf(const Comparison& comparison);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_FLAME_H_

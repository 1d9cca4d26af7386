// What `why` says, as one web page that needs no network. page/data.d.ts gives
// the shape of the JSON that it draws.

#ifndef HEAPSIFT_CLI_RENDER_PAGE_H_
#define HEAPSIFT_CLI_RENDER_PAGE_H_

#include <string>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

// `earlier` may be null. `target` is as in Context.
std::string FormatPage(const Explanation& explanation,
                       const Explanation* earlier, const std::string& target);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_PAGE_H_

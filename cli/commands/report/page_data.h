// The JSON that the page draws. page/data.d.ts gives its shape.

#ifndef HEAPSIFT_CLI_COMMANDS_REPORT_PAGE_DATA_H_
#define HEAPSIFT_CLI_COMMANDS_REPORT_PAGE_DATA_H_

#include <string>

#include "cli/analysis/reading.h"

namespace heapsift::cli {

// `base` may be null. `target` is as for Advise.
std::string PageData(const Reading& reading, const Reading* base,
                     const std::string& target);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_REPORT_PAGE_DATA_H_

// Finds the pages of mapped files that the kernel cannot drop, although the
// process has only read them or shares them.

#ifndef HEAPSIFT_CLI_LAYOUT_KEPT_FILES_H_
#define HEAPSIFT_CLI_LAYOUT_KEPT_FILES_H_

#include "cli/model/memory.h"
#include "cli/system/process_image.h"

namespace heapsift::cli {

// Sets the figures for locked pages and for tmpfs. `accounts` has its parts.
void FindKeptFiles(const ProcessImage& image, Accounts& accounts);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAYOUT_KEPT_FILES_H_

// Whether a process's seccomp filters let the library be loaded, and then work.

#ifndef HEAPSIFT_CLI_ATTACH_FILTERS_X86_64_H_
#define HEAPSIFT_CLI_ATTACH_FILTERS_X86_64_H_

#include <linux/filter.h>

#include <vector>

namespace heapsift::cli {

using FilterProgram = std::vector<sock_filter>;

bool FiltersAllowAttaching(const std::vector<FilterProgram>& filters,
                           bool starts_thread);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ATTACH_FILTERS_X86_64_H_

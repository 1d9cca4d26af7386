// What to do about the allocator's free memory. Each remedy is named only for
// the bytes that it was measured to return.

#ifndef HEAPSIFT_CLI_ANALYSIS_FREE_MEMORY_ADVICE_H_
#define HEAPSIFT_CLI_ANALYSIS_FREE_MEMORY_ADVICE_H_

#include <optional>

#include "cli/model/capture.h"

namespace heapsift::cli {

// `measured` may be of a whole service, and `process` is the one whose
// allocator it is mostly about. The largest cause comes first. Never empty.
Facts AdviseOnFreeMemory(const std::optional<Accounts>& measured,
                         const Process& process);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_FREE_MEMORY_ADVICE_H_

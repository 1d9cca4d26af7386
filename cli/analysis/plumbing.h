#ifndef HEAPSIFT_CLI_ANALYSIS_PLUMBING_H_
#define HEAPSIFT_CLI_ANALYSIS_PLUMBING_H_

#include <string>

namespace heapsift::cli {

// These take the name of a module's file, without its directory.
bool IsLibc(const std::string& module);
bool IsLoader(const std::string& module);
bool IsCxxRuntime(const std::string& module);

// Whether a frame says nothing of why memory was wanted: it is in a standard
// library, or wraps malloc. Any of the three may be empty.
bool IsPlumbing(const std::string& function, const std::string& file,
                const std::string& module);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_PLUMBING_H_

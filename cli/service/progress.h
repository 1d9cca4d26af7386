#ifndef HEAPSIFT_CLI_SERVICE_PROGRESS_H_
#define HEAPSIFT_CLI_SERVICE_PROGRESS_H_

#include <string>

namespace heapsift::cli {

// Replaces the progress line, on a terminal only. Empty erases it.
void ShowProgress(const std::string& message);

// Prints a message in that line's place.
void Warn(const std::string& message);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SERVICE_PROGRESS_H_

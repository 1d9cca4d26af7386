// Makes a reading of a profile file, so that commands can treat it as a ledger.

#ifndef HEAPSIFT_CLI_PROFILES_PROFILE_READING_H_
#define HEAPSIFT_CLI_PROFILES_PROFILE_READING_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/analysis/reading.h"
#include "cli/names/symbolizer.h"

namespace heapsift::cli {

// With `symbolizer`, frames get lines from whichever of their files are here.
// Errors name the file.
absl::StatusOr<Reading> ReadingOfFile(const std::string& path,
                                      Symbolizer* symbolizer);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROFILE_READING_H_

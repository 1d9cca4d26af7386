// pprof may not demangle Rust, and the library leaves that to the command.

#ifndef HEAPSIFT_CLI_PROFILES_RUST_NAMES_H_
#define HEAPSIFT_CLI_PROFILES_RUST_NAMES_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/names/symbolizer.h"

namespace heapsift::cli {

// The profile at `path`, gzipped, with readable names for Rust's functions.
absl::StatusOr<std::string> ReadWithRustNames(const std::string& path,
                                              Symbolizer& symbolizer);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_RUST_NAMES_H_

// The steps that several commands share: from flags to a source and a query,
// and from a result to a file.

#ifndef HEAPSIFT_CLI_COMMANDS_SHARED_H_
#define HEAPSIFT_CLI_COMMANDS_SHARED_H_

#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "cli/commands/commands.h"
#include "cli/model/query.h"
#include "cli/sources/source.h"
#include "cli/symbols/symbolizer.h"
#include "profiler/encoders/profile_file.h"

namespace heapsift::cli {

// It shows its progress and its warnings on stderr.
SymbolizerOptions NamingFor(const ReadOptions& options, Naming naming);

// For the figure that the capture is best known by.
Query QueryFor(const ReadOptions& options, const Capture& capture);

// As they would be typed, for a command that we suggest.
std::string AsArguments(const TargetOptions& options);

// For the value of --output.
absl::Status CheckOutput(const std::string& path);

bool NamesDirectory(const std::string& path);

// Writes `profile` under the usual name, numbered after the process's other
// files there. Replaces nothing. Returns the path.
absl::StatusOr<std::string> WriteIntoDirectory(Directory place,
                                               const ProcessIdentity& process,
                                               const std::string& reason,
                                               const std::string& profile,
                                               AtomicFile::Readers readers);

// The profile at `path`, gzipped, with readable names for Rust's functions,
// which the library leaves to the command and pprof may not demangle. `names`
// must be for pprof.
absl::StatusOr<std::string> WithRustNames(const std::string& path,
                                          NameCache& names);

bool HasRustNames(const Capture& capture);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_COMMANDS_SHARED_H_

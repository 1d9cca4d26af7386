// Turns a ledger's snapshot into a profile, and puts that in a file.

#ifndef HEAPSIFT_CLI_PROFILES_PROFILE_OUTPUT_H_
#define HEAPSIFT_CLI_PROFILES_PROFILE_OUTPUT_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/ledgers/ledger_file.h"
#include "cli/names/symbolizer.h"
#include "profiler/encoders/profile_file.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {

// The times and the RSS for a profile of `snapshot`, taken just now.
ProfileView MakeProfileView(const LedgerFile& ledger, const Snapshot& snapshot);

ProfileView MakeProfileView(const LedgerHeader& header, bool live,
                            int64_t now_nanos, uint64_t resident_bytes);

// Returns a gzipped profile.proto.
absl::StatusOr<std::string> EncodeProfile(const LedgerFile& ledger,
                                          const Snapshot& snapshot,
                                          const ProfileView& view,
                                          Symbolizer& symbolizer);

// Writes `profile` under the usual name, numbered after the process's other
// files there. Replaces nothing. Returns the path.
absl::StatusOr<std::string> WriteIntoDirectory(Directory place,
                                               const ProcessIdentity& process,
                                               const std::string& reason,
                                               const std::string& profile,
                                               AtomicFile::Readers readers);

// Replaces a file whole or not at all, and writes into a pipe or a device.
absl::Status WriteToPath(
    const std::string& path, const std::string& profile,
    AtomicFile::Readers readers = AtomicFile::Readers::kByUmask);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_PROFILES_PROFILE_OUTPUT_H_

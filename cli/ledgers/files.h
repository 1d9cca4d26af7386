// Opens files whose paths come from another process, and so may be anything.

#ifndef HEAPSIFT_CLI_LEDGERS_FILES_H_
#define HEAPSIFT_CLI_LEDGERS_FILES_H_

#include <fcntl.h>

#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace heapsift::cli {

// Opens `path` for reading, having first made sure that it is no FIFO or
// device. `flags` may be O_NOFOLLOW.
absl::StatusOr<File> OpenRegularFile(const std::string& path, int flags);

// A path to the same file, whatever has become of its name. It needs /proc.
std::string DescriptorPath(const File& file);

// Opens the same file again, by that path.
File Reopen(const File& file, int flags);

// "ACTION: the text of `error`", with a code to match.
absl::Status SystemError(const std::string& action, int error);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_FILES_H_

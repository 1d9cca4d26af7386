// Reads and writes files. A path from another process may lead to anything.

#ifndef HEAPSIFT_CLI_SYSTEM_FILES_H_
#define HEAPSIFT_CLI_SYSTEM_FILES_H_

#include <fcntl.h>

#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "profiler/encoders/profile_file.h"

namespace heapsift::cli {

// Opens `path` for reading, having first made sure that it is no FIFO or
// device. `flags` may be O_NOFOLLOW.
absl::StatusOr<File> OpenRegularFile(const std::string& path, int flags);

// A path to the same file, whatever has become of its name. It needs /proc.
std::string DescriptorPath(const File& file);

// Opens the same file again, by that path.
File Reopen(const File& file, int flags);

// All of a small file, such as one in /proc.
absl::StatusOr<std::string> ReadText(const std::string& path);

// Replaces a file whole or not at all, and writes into a pipe or a device.
absl::Status WriteToPath(
    const std::string& path, const std::string& contents,
    AtomicFile::Readers readers = AtomicFile::Readers::kByUmask);

// "ACTION: the text of `error`", with a code to match.
absl::Status SystemError(const std::string& action, int error);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_FILES_H_

#include "cli/ledgers/files.h"

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace heapsift::cli {

absl::StatusOr<File> OpenRegularFile(const std::string& path, int flags) {
  const File place = File::Open(path.c_str(), O_PATH | flags);
  if (!place.ok()) return SystemError("cannot open " + path, place.error());
  struct stat status {};
  if (!place.Stat(status) || !S_ISREG(status.st_mode)) {
    return absl::DataLossError(
        path + (S_ISLNK(status.st_mode)
                    ? " is a symbolic link, which is not followed"
                    : " is not a regular file"));
  }
  File file = Reopen(place, O_RDONLY | O_NONBLOCK);
  // There is no /proc.
  if (file.error() == ENOENT) {
    file = File::Open(path.c_str(), O_RDONLY | O_NONBLOCK | flags);
  }
  if (!file.ok()) return SystemError("cannot open " + path, file.error());
  return file;
}

std::string DescriptorPath(const File& file) {
  return absl::StrCat("/proc/self/fd/", file.fd());
}

File Reopen(const File& file, int flags) {
  return File::Open(DescriptorPath(file).c_str(), flags);
}

absl::Status SystemError(const std::string& action, int error) {
  const std::string message =
      action + ": " + std::generic_category().message(error);
  switch (error) {
    case ENOENT:
    case ESRCH:
      return absl::NotFoundError(message);
    case EACCES:
    case EPERM:
      return absl::PermissionDeniedError(message);
    case EMFILE:
    case ENFILE:
    case ENOMEM:
      return absl::ResourceExhaustedError(message);
    default:
      return absl::UnknownError(message);
  }
}

}  // namespace heapsift::cli

#include "cli/system/files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "profiler/format/ledger_protocol.h"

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

absl::StatusOr<std::string> ReadText(const std::string& path) {
  const std::ifstream file(path);
  if (!file) return SystemError("cannot read " + path, errno);
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

absl::Status WriteToPath(const std::string& path, const std::string& contents,
                         AtomicFile::Readers readers) {
  namespace fs = std::filesystem;
  std::error_code unresolved;
  const fs::file_status status = fs::status(path, unresolved);
  // A link such as /dev/stdout must not itself be replaced.
  const fs::path target = fs::exists(status) ? fs::canonical(path, unresolved)
                                             : fs::absolute(path, unresolved);
  if (IsLedgerName(target.filename().native())) {
    return absl::InvalidArgumentError(
        "will not write a profile over the ledger " + path);
  }
  int error = 0;
  if (fs::exists(status) && (!fs::is_regular_file(status) || unresolved)) {
    const File file = File::Open(path.c_str(), O_WRONLY | O_TRUNC | O_NOCTTY);
    error = file.ok() ? WriteAll(file.fd(), contents) : file.error();
  } else if (unresolved) {
    error = unresolved.value();
  } else {
    error = AtomicFile({target.parent_path().native()}, contents, readers)
                .PublishOver(target.c_str());
  }
  return error == 0 ? absl::OkStatus()
                    : SystemError("cannot write " + path, error);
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

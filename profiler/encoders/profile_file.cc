#include "profiler/encoders/profile_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <unistd.h>

#include <cerrno>

#include "base/system.h"

namespace heapsift {

void AppendFileStem(const ProcessIdentity& process, Text& out) {
  // BaseName, because a ledger may claim any name.
  out.Append(Plain{BaseName(process.program)}, ".", process.pid, ".",
             process.start_nanos / kNanosPerSecond);
}

void AppendFileName(const ProcessIdentity& process, uint64_t sequence,
                    std::string_view kind, std::string_view extension,
                    Text& out) {
  AppendFileStem(process, out);
  out.Append(".", Padded{sequence, 4}, ".", kind, ".", extension);
}

AtomicFile::AtomicFile(Directory directory, std::string_view contents,
                       Readers readers)
    : temporary_(directory.path, "/.heapsift-", Hex{RandomSeed()}, ".tmp") {
  const int mode = readers == Readers::kOwner ? 0600 : 0666;
  File file = File::CreateNew(temporary_.c_str(), mode);
  if (file.error() == ENOENT) {
    error_ = MakeDirectories(directory);
    file = File::CreateNew(temporary_.c_str(), mode);
  }
  if (!file.ok()) {
    if (error_ == 0) error_ = file.error();
    temporary_.Clear();
    return;
  }
  error_ = WriteAll(file.fd(), contents);
  // Network file systems report a full disk only now.
  if (error_ == 0) error_ = file.Close();
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) RemoveFile(temporary_.c_str());
}

int AtomicFile::PublishUnderNewName(
    absl::FunctionRef<void(Text&)> append_next_path, Text& path) {
  while (true) {
    path.Clear();
    append_next_path(path);
    if (error_ != 0) return error_;
    if (const int error = PublishAsNew(path.c_str()); error != EEXIST) {
      return error;
    }
  }
}

int AtomicFile::PublishAsNew(const char* path) {
  const intptr_t result = Syscall(SYS_renameat2, AT_FDCWD, temporary_.c_str(),
                                  AT_FDCWD, path, RENAME_NOREPLACE);
  if (result == 0) temporary_.Clear();
  if (result == 0 || result == -EEXIST) return static_cast<int>(-result);
  // Not every file system has the flag.
  struct stat status {};
  return StatPath(path, status) ? EEXIST : PublishOver(path);
}

int AtomicFile::PublishOver(const char* path) {
  if (error_ != 0) return error_;
  const intptr_t result =
      Syscall(SYS_renameat, AT_FDCWD, temporary_.c_str(), AT_FDCWD, path);
  if (result == 0) temporary_.Clear();
  return static_cast<int>(-result);
}

int PrepareDirectory(Directory directory) {
  const auto check = [path = Path(directory.path, "/.")] {
    return static_cast<int>(
        -Syscall(SYS_faccessat, AT_FDCWD, path.c_str(), W_OK | X_OK));
  };
  if (const int error = check(); error != ENOENT) return error;
  const int error = MakeDirectories(directory);
  return error != 0 ? error : check();
}

}  // namespace heapsift

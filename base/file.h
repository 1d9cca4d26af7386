#ifndef HEAPSIFT_BASE_FILE_H_
#define HEAPSIFT_BASE_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/text.h"

namespace heapsift {

using Path = TextBuffer<4096>;

// An owned descriptor. Errors are errno values, returned and never stored in
// errno.
class File {
 public:
  File() = default;
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, kClosed)) {}
  File& operator=(File&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File() { Close(); }

  // Never waits, even if `path` has become a FIFO.
  static File OpenForReading(const char* path);
  // Fails if anything, a link included, is at `path`.
  static File CreateNew(const char* path, int mode);
  static File Open(const char* path, int flags, int mode = 0);
  // Takes what a call such as socket() has returned.
  static File Adopt(int fd) {
    File file;
    if (fd >= 0) file.fd_ = fd;
    return file;
  }

  bool ok() const { return fd_ >= 0; }
  int error() const { return ok() ? 0 : -fd_; }
  int fd() const { return fd_; }

  // Returns the bytes read, or a negated error.
  intptr_t ReadSome(uint64_t offset, void* out, size_t size) const;
  // Reads exactly `size` bytes.
  bool Read(uint64_t offset, void* out, size_t size) const;
  bool Stat(struct stat& status) const;
  int Close();
  // For a number that the host has closed, and may have used again.
  void Abandon() { fd_ = kClosed; }

 private:
  static constexpr int kClosed = -9;  // EBADF

  int fd_ = kClosed;
};

// Writes all of `data`, or returns the error. The host sees neither SIGPIPE nor
// SIGXFSZ.
int WriteAll(int fd, std::string_view data);

bool StatDescriptor(int fd, struct stat& status);
bool StatPath(const char* path, struct stat& status);
// From now on, those two make only system calls that the loader makes too. Call
// it at start-up.
void StatAsTheLoaderDoes();

int RemoveFile(const char* path);

// Visits each name in `directory`; none if it cannot be read.
void ForEachName(const char* directory,
                 absl::FunctionRef<void(std::string_view)> visit);

// Visits the lines of a file in /proc, until `visit` returns false. One of over
// 8 KiB comes in pieces. False if the file cannot be read.
bool ForEachLine(const char* path,
                 absl::FunctionRef<bool(std::string_view)> visit);

// A file system with no disk has the major number 0.
inline bool IsVirtualDevice(dev_t device) { return (device & 0xfff00) == 0; }
// Visits the line of such a device in /proc/self/mountinfo, if it has one.
void VisitVirtualMount(dev_t device,
                       absl::FunctionRef<void(std::string_view)> visit);

// A directory to write in, which is created if it is missing.
struct Directory {
  std::string_view path;
  // The length of the part that nobody named, such as a working directory. If
  // that part is missing, it stays so.
  size_t never_made = 0;
};

// Like `mkdir -p`.
int MakeDirectories(Directory directory);

// Appends `path`, preceded by the working directory if it is relative. Returns
// the length of that directory, or 0.
size_t AppendAbsolutePath(std::string_view path, Text& out);

// Appends the target of a symbolic link in /proc.
enum class LinkTarget : uint8_t { kUnreadable, kPresent, kDeleted };
LinkTarget AppendLinkTarget(const char* link, Text& out);
// The same for the file that is mapped at `address`. It is slower, but makes
// only system calls that the loader makes too.
LinkTarget AppendPathMappedAt(uint64_t address, Text& out);

// Of an absolute path.
std::string_view DirectoryName(std::string_view path);

// Changes when the file is replaced or rewritten. Never 0.
uint64_t FileIdentity(const struct stat& status);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_FILE_H_

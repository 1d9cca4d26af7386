#include "base/brief_read.h"

#include <fcntl.h>

#include <cerrno>
#include <cstring>

#include "base/parse.h"
#include "base/system.h"

namespace heapsift {
namespace {

// To wait for the disk means nothing to a reader.
constexpr int kMark = O_RDONLY | O_NONBLOCK | O_DSYNC;

bool IsStillOurs(intptr_t fd) {
  const intptr_t flags = Syscall(SYS_fcntl, fd, F_GETFL);
  // Any other error is a filter's, and tells nothing.
  return flags < 0 ? flags != -EBADF : (flags & (O_ACCMODE | kMark)) == kMark;
}

int VisitLines(intptr_t fd, absl::Span<char> buffer,
               absl::FunctionRef<bool(std::string_view)> visit) {
  // More than the longest list of groups. A file of the host's may be endless.
  constexpr uint64_t kMostBytes = 1 << 20;
  size_t held = 0;
  for (uint64_t offset = 0; offset < kMostBytes;) {
    const intptr_t count = Syscall(SYS_pread64, fd, buffer.data() + held,
                                   buffer.size() - held, offset);
    if (count <= 0) return static_cast<int>(-count);
    offset += count;
    std::string_view rest(buffer.data(), held + count);
    while (rest.size() == buffer.size() ||
           rest.find('\n') != std::string_view::npos) {
      if (!visit(TakeUntil(rest, '\n'))) return 0;
    }
    held = rest.size();
    memmove(buffer.data(), rest.data(), held);
  }
  return EFBIG;
}

}  // namespace

int ReadLinesBriefly(const char* path, absl::Span<char> buffer,
                     absl::FunctionRef<bool(std::string_view)> visit) {
  const intptr_t fd =
      Syscall(SYS_openat, AT_FDCWD, path, kMark | O_CLOEXEC | O_NOCTTY, 0);
  if (fd < 0) return static_cast<int>(-fd);
  const int error = VisitLines(fd, buffer, visit);
  if (!IsStillOurs(fd)) return EBADF;
  Syscall(SYS_close, fd);
  return error;
}

}  // namespace heapsift

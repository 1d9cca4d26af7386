#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/hash.h"
#include "base/parse.h"
#include "base/system.h"

namespace heapsift {
namespace {

constinit bool stats_as_the_loader = false;
constinit FstatFunction* libc_fstat = nullptr;

LinkTarget AppendPathFromProc(std::string_view path, Text& out) {
  // How /proc shows a file that has been removed or replaced.
  constexpr std::string_view kDeleted = " (deleted)";
  const bool deleted = path.ends_with(kDeleted);
  if (deleted) path.remove_suffix(kDeleted.size());
  out.Append(path);
  return deleted ? LinkTarget::kDeleted : LinkTarget::kPresent;
}

uint64_t ParseHex(std::string_view digits) {
  uint64_t value = 0;
  for (const char digit : digits) {
    value = value * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
  }
  return value;
}

}  // namespace

File File::Open(const char* path, int flags, int mode) {
  File file;
  file.fd_ = -EPERM;
  // A descriptor that we could not close would be the host's loss.
  if (!MayCall(SYS_close, STDERR_FILENO + 1)) return file;
  file.fd_ = static_cast<int>(
      Syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode));
  return file;
}

File File::OpenForReading(const char* path) {
  return Open(path, O_RDONLY | O_NONBLOCK);
}

File File::CreateNew(const char* path, int mode) {
  return Open(path, O_RDWR | O_CREAT | O_EXCL, mode);
}

intptr_t File::ReadSome(uint64_t offset, void* out, size_t size) const {
  intptr_t result = ok() ? -EINTR : fd_;
  while (result == -EINTR) {
    result = Syscall(SYS_pread64, fd_, out, size, offset);
  }
  return result;
}

bool File::Read(uint64_t offset, void* out, size_t size) const {
  for (size_t done = 0; done < size;) {
    const intptr_t count =
        ReadSome(offset + done, static_cast<char*>(out) + done, size - done);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool File::Stat(struct stat& status) const {
  return ok() && StatDescriptor(fd_, status);
}

int File::Close() {
  if (!ok()) return 0;
  return static_cast<int>(-Syscall(SYS_close, std::exchange(fd_, kClosed)));
}

int WriteAll(int fd, std::string_view data) {
  const ScopedSignalBlock block(SignalBit(SIGPIPE) | SignalBit(SIGXFSZ) |
                                SignalBit(SIGTTOU));
  uint64_t already_pending = 0;
  Syscall(SYS_rt_sigpending, &already_pending, sizeof already_pending);
  while (!data.empty()) {
    const intptr_t count = Syscall(SYS_write, fd, data.data(), data.size());
    if (count > 0) {
      data.remove_prefix(count);
    } else if (count != -EINTR) {
      if (count == -EPIPE || count == -EFBIG) {
        const uint64_t caused =
            SignalBit(count == -EPIPE ? SIGPIPE : SIGXFSZ) & ~already_pending;
        const timespec no_wait{};
        Syscall(SYS_rt_sigtimedwait, &caused, nullptr, &no_wait, sizeof caused);
      }
      return count == 0 ? EIO : static_cast<int>(-count);
    }
  }
  return 0;
}

bool StatDescriptor(int fd, struct stat& status) {
  const SystemCall by_name(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH);
  if (!stats_as_the_loader) return PassThroughGate(by_name) == 0;
  const SystemCall plain(SYS_fstat, fd, &status);
  const ScopedCallsInFlight in_flight;
  // A host's own filter that allows only one of them tells which it needs.
  if (Judge(plain) != Verdict::kAllowed) return PassThroughGate(by_name) == 0;
  if (libc_fstat == nullptr || Judge(by_name) != Verdict::kAllowed) {
    return PassThroughGate(plain) == 0;
  }
  const int hosts_errno = errno;
  const bool is_known = libc_fstat(fd, &status) == 0;
  errno = hosts_errno;
  return is_known;
}

void StatAsTheLoaderDoes() {
  libc_fstat = FindLibcFstat();
  stats_as_the_loader = true;
}

bool StatPath(const char* path, struct stat& status) {
  // To close such a descriptor releases none of the host's locks on the file.
  if (stats_as_the_loader) return File::Open(path, O_PATH).Stat(status);
  return Syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0;
}

int RemoveFile(const char* path) {
  return static_cast<int>(-Syscall(SYS_unlinkat, AT_FDCWD, path, 0));
}

void ForEachName(const char* directory,
                 absl::FunctionRef<void(std::string_view)> visit) {
  const File file = File::Open(directory, O_RDONLY | O_DIRECTORY);
  if (!file.ok()) return;
  alignas(dirent64) char entries[4096];
  intptr_t size = 0;
  while ((size = Syscall(SYS_getdents64, file.fd(), entries, sizeof entries)) >
         0) {
    for (intptr_t at = 0; at < size;) {
      uint16_t length = 0;
      memcpy(&length, entries + at + offsetof(dirent64, d_reclen),
             sizeof length);
      visit(entries + at + offsetof(dirent64, d_name));
      at += length;
    }
  }
}

bool ForEachLine(const char* path,
                 absl::FunctionRef<bool(std::string_view)> visit) {
  const File file = File::OpenForReading(path);
  char buffer[8192];
  size_t held = 0;
  uint64_t offset = 0;
  while (true) {
    const intptr_t count =
        file.ReadSome(offset, buffer + held, sizeof buffer - held);
    if (count <= 0) return count == 0;
    offset += count;
    std::string_view rest(buffer, held + count);
    while (rest.size() == sizeof buffer ||
           rest.find('\n') != std::string_view::npos) {
      if (!visit(TakeUntil(rest, '\n'))) return true;
    }
    held = rest.size();
    memmove(buffer, rest.data(), held);
  }
}

void VisitVirtualMount(dev_t device,
                       absl::FunctionRef<void(std::string_view)> visit) {
  if (!IsVirtualDevice(device)) return;
  const TextBuffer<32> name("0:",
                            (device & 0xff) | (device >> 12 & ~dev_t{0xff}));
  ForEachLine("/proc/self/mountinfo", [&](std::string_view line) {
    TakeUntil(line, ' ');
    TakeUntil(line, ' ');
    const bool found = TakeUntil(line, ' ') == name.view();
    if (found) visit(line);
    return !found;
  });
}

int MakeDirectories(Directory directory) {
  std::string_view path = directory.path;
  Path prefix;
  while (!path.empty()) {
    prefix.Append(TakeUntil(path, '/'), "/");
    if (prefix.overflowed()) return ENAMETOOLONG;
    if (prefix.view().size() - 1 <= directory.never_made) continue;
    const intptr_t result =
        Syscall(SYS_mkdirat, AT_FDCWD, prefix.c_str(), 0777);
    if (result != 0 && result != -EEXIST) return static_cast<int>(-result);
  }
  return 0;
}

size_t AppendAbsolutePath(std::string_view path, Text& out) {
  char directory[4096] = "";
  if (path.starts_with('/') ||
      Syscall(SYS_getcwd, directory, sizeof directory) <= 0 ||
      directory[0] != '/') {
    out.Append(path);
    return 0;
  }
  out.Append(directory);
  if (path != ".") {
    if (path.starts_with("./")) path.remove_prefix(2);
    out.Append(out.view().ends_with('/') ? "" : "/", path);
  }
  return strlen(directory);
}

LinkTarget AppendLinkTarget(const char* link, Text& out) {
  char target[4096];
  const intptr_t length =
      Syscall(SYS_readlinkat, AT_FDCWD, link, target, sizeof target);
  return length > 0 ? AppendPathFromProc(std::string_view(target, length), out)
                    : LinkTarget::kUnreadable;
}

LinkTarget AppendPathMappedAt(uint64_t address, Text& out) {
  LinkTarget found = LinkTarget::kUnreadable;
  ForEachLine("/proc/self/maps", [&](std::string_view line) {
    if (ParseHex(TakeUntil(line, '-')) > address) return false;
    if (ParseHex(TakeUntil(line, ' ')) <= address) return true;
    if (const size_t path = line.find('/'); path != std::string_view::npos) {
      line.remove_prefix(path);
      found = AppendPathFromProc(line, out);
    }
    return false;
  });
  return found;
}

std::string_view DirectoryName(std::string_view path) {
  path.remove_suffix(BaseName(path).size());
  if (path.size() > 1) path.remove_suffix(1);
  return path;
}

uint64_t FileIdentity(const struct stat& status) {
  const uint64_t fields[] = {status.st_ino,
                             static_cast<uint64_t>(status.st_size),
                             static_cast<uint64_t>(status.st_mtim.tv_sec),
                             static_cast<uint64_t>(status.st_mtim.tv_nsec)};
  return HashWords(fields, 0) | 1;
}

}  // namespace heapsift

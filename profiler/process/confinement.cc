#include "profiler/process/confinement.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/system.h"

namespace heapsift {
namespace {

constinit std::atomic<bool> changed_root = false;

// Stand-ins for arguments, of which a filter sees only the number.
constexpr int kFd = STDERR_FILENO + 1;
constexpr const char* kPointer = "";

}  // namespace

void NoteNewRoot() { changed_root.store(true); }

bool HasChangedRoot() { return changed_root.load(); }

bool MayTouchFilesUnasked() {
  if (HostHasFilter()) return false;
  // No permission is needed for this, so only a filter refuses it.
  const int error = File::Open("/", O_PATH).error();
  if (error == 0 || error == EMFILE || error == ENFILE || error == ENOMEM) {
    return true;
  }
  AssumeUnknownFilter();
  return false;
}

bool MayWriteFiles() {
  return MayCall(SYS_openat, AT_FDCWD, kPointer,
                 O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC | O_NOCTTY, 0600) &&
         MayCall(SYS_write, kFd, kPointer, 1) && MayCall(SYS_close, kFd) &&
         MayCall(SYS_renameat, AT_FDCWD, kPointer, AT_FDCWD, kPointer) &&
         MayCall(SYS_unlinkat, AT_FDCWD, kPointer, 0);
}

bool FiltersAllowProfiling() {
  // All the other calls that we make by default. A test holds us to the list.
  const SystemCall may_fail[] = {
      SystemCall(SYS_faccessat, AT_FDCWD, kPointer, W_OK | X_OK),
      SystemCall(SYS_fchmod, kFd, 0600),
      SystemCall(SYS_fcntl, kFd, F_GETFL),
      SystemCall(SYS_fcntl, kFd, F_OFD_GETLK, kPointer),
      SystemCall(SYS_fcntl, kFd, F_OFD_SETLK, kPointer),
      SystemCall(SYS_flock, kFd, LOCK_EX | LOCK_NB),
      SystemCall(SYS_fstatfs, kFd, kPointer),
      SystemCall(SYS_futex, kPointer, FUTEX_WAIT_PRIVATE),
      SystemCall(SYS_futex, kPointer, FUTEX_WAKE_OP_PRIVATE),
      SystemCall(SYS_getcwd, kPointer, kPageSize),
      SystemCall(SYS_getdents64, kFd, kPointer, kPageSize),
      SystemCall(SYS_geteuid),
      SystemCall(SYS_gettid),
      SystemCall(SYS_kill, 1, 0),
      SystemCall(SYS_lseek, kFd, 0, SEEK_SET),
      SystemCall(SYS_madvise, kPointer, kPageSize, MADV_POPULATE_WRITE),
      SystemCall(SYS_madvise, kPointer, kPageSize, MADV_WIPEONFORK),
      SystemCall(SYS_mkdirat, AT_FDCWD, kPointer, 0777),
      SystemCall(SYS_mprotect, kPointer, kPageSize, PROT_READ | PROT_WRITE),
      SystemCall(SYS_mremap, kPointer, 0, kPageSize, MREMAP_MAYMOVE),
      SystemCall(SYS_nanosleep, kPointer, nullptr),
      SystemCall(SYS_newfstatat, AT_FDCWD, kPointer, kPointer, 0),
      SystemCall(SYS_ppoll, kPointer, 1, kPointer),
      SystemCall(SYS_pread64, kFd, kPointer, 1),
      SystemCall(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, kPointer),
      SystemCall(SYS_readlinkat, AT_FDCWD, kPointer, kPointer, kPageSize),
      SystemCall(SYS_renameat2, AT_FDCWD, kPointer, AT_FDCWD, kPointer,
                 RENAME_NOREPLACE),
      SystemCall(SYS_rt_sigpending, kPointer, sizeof(uint64_t)),
      SystemCall(SYS_rt_sigprocmask, -1, kPointer, nullptr, sizeof(uint64_t)),
      SystemCall(SYS_rt_sigtimedwait, kPointer, nullptr, kPointer,
                 sizeof(uint64_t)),
      SystemCall(SYS_statfs, kPointer, kPointer),
      SystemCall(SYS_sysinfo, kPointer)};
  return MayWriteFiles() && MayCall(SYS_getpid) &&
         MayCall(SYS_rt_sigprocmask, SIG_BLOCK, kPointer, kPointer,
                 sizeof(uint64_t)) &&
         MayCall(SYS_ftruncate, kFd, kPageSize) &&
         MayCall(SYS_mmap, nullptr, kPageSize, PROT_READ | PROT_WRITE,
                 MAP_SHARED, kFd, 0) &&
         std::ranges::none_of(may_fail, [](const SystemCall& call) {
           return Judge(call) == Verdict::kFatal;
         });
}

Directory DirectoryToWriteIn(std::string_view path, size_t never_made) {
  return {path, HasChangedRoot() ? path.size() : never_made};
}

}  // namespace heapsift

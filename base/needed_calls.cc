#include "base/needed_calls.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/arch.h"

namespace heapsift {
namespace {

// Stands in for an argument, of which a filter sees only the number.
constexpr const char* kPointer = "";

template <typename... Args>
bool Allows(CallJudge judge, intptr_t number, Args... args) {
  return judge(SystemCall(number, args...)) == Verdict::kAllowed;
}

}  // namespace

bool AllowsWritingFiles(CallJudge judge, int fd) {
  return Allows(judge, SYS_openat, AT_FDCWD, kPointer,
                O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC | O_NOCTTY, 0600) &&
         Allows(judge, SYS_write, fd, kPointer, 1) &&
         Allows(judge, SYS_close, fd) &&
         Allows(judge, SYS_renameat, AT_FDCWD, kPointer, AT_FDCWD, kPointer) &&
         Allows(judge, SYS_unlinkat, AT_FDCWD, kPointer, 0);
}

bool AllowsProfiling(CallJudge judge, int fd) {
  // All the other calls that we make by default. A test holds us to the list.
  const SystemCall may_fail[] = {
      SystemCall(SYS_faccessat, AT_FDCWD, kPointer, W_OK | X_OK),
      SystemCall(SYS_fchmod, fd, 0600),
      SystemCall(SYS_fcntl, fd, F_GETFL),
      SystemCall(SYS_fcntl, fd, F_OFD_GETLK, kPointer),
      SystemCall(SYS_fcntl, fd, F_OFD_SETLK, kPointer),
      SystemCall(SYS_flock, fd, LOCK_EX | LOCK_NB),
      SystemCall(SYS_fstatfs, fd, kPointer),
      SystemCall(SYS_futex, kPointer, FUTEX_WAIT_PRIVATE),
      SystemCall(SYS_futex, kPointer, FUTEX_WAKE_OP_PRIVATE),
      SystemCall(SYS_getcwd, kPointer, kPageSize),
      SystemCall(SYS_getdents64, fd, kPointer, kPageSize),
      SystemCall(SYS_geteuid),
      SystemCall(SYS_gettid),
      SystemCall(SYS_kill, 1, 0),
      SystemCall(SYS_lseek, fd, 0, SEEK_SET),
      SystemCall(SYS_madvise, kPointer, kPageSize, MADV_POPULATE_WRITE),
      SystemCall(SYS_madvise, kPointer, kPageSize, MADV_WIPEONFORK),
      SystemCall(SYS_mkdirat, AT_FDCWD, kPointer, 0777),
      SystemCall(SYS_mprotect, kPointer, kPageSize, PROT_READ | PROT_WRITE),
      SystemCall(SYS_mremap, kPointer, 0, kPageSize, MREMAP_MAYMOVE),
      SystemCall(SYS_nanosleep, kPointer, nullptr),
      SystemCall(SYS_newfstatat, AT_FDCWD, kPointer, kPointer, 0),
      SystemCall(SYS_ppoll, kPointer, 1, kPointer),
      SystemCall(SYS_pread64, fd, kPointer, 1),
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
  return AllowsWritingFiles(judge, fd) && Allows(judge, SYS_getpid) &&
         Allows(judge, SYS_rt_sigprocmask, SIG_BLOCK, kPointer, kPointer,
                sizeof(uint64_t)) &&
         Allows(judge, SYS_ftruncate, fd, kPageSize) &&
         Allows(judge, SYS_mmap, nullptr, kPageSize, PROT_READ | PROT_WRITE,
                MAP_SHARED, fd, 0) &&
         std::ranges::none_of(may_fail, [&](const SystemCall& call) {
           return judge(call) == Verdict::kFatal;
         });
}

}  // namespace heapsift

#include "profiler/format/ledger_protocol.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/statfs.h>

#include <cerrno>

#include "base/hash.h"
#include "base/launcher.h"
#include "base/options.h"
#include "base/parse.h"
#include "base/system.h"

namespace heapsift {
namespace {

// Linux gives out no pid above 2^22.
constexpr int kPidMask = (1 << 23) - 1;
constexpr int kRandomBits = 40;

constexpr int kIntervalBits = 41;
constexpr int kPayloadBits = 48;
constexpr uint64_t kPayloadMask = (uint64_t{1} << kPayloadBits) - 1;

uint64_t WithCheck(uint64_t payload) {
  // The top bit keeps 0, which a new ledger holds, from being a request.
  return payload | (Mix(payload) | uint64_t{1} << 63) >> kPayloadBits
                                                             << kPayloadBits;
}

struct flock WholeFileLock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  return lock;
}

bool IsLocked(const File& file) {
  struct flock lock = WholeFileLock();
  const intptr_t result = Syscall(SYS_fcntl, file.fd(), F_OFD_GETLK, &lock);
  if (result != -EINVAL) return result == 0 && lock.l_type != F_UNLCK;
  return Syscall(SYS_flock, file.fd(), LOCK_SH | LOCK_NB) == -EWOULDBLOCK;
}

bool PidExists(uint64_t pid) {
  if (pid - 1 >= INT32_MAX) return false;
  if (!MayBeUnderLaunchersFilter()) return Syscall(SYS_kill, pid, 0) != -ESRCH;
  const TextBuffer<32> path("/proc/", pid);
  return File::Open(path.c_str(), O_PATH).error() != ENOENT;
}

// On overlayfs a mapping holds the file underneath, and so not the lock.
bool MayHaveLostItsLock(const File& file) {
  if (struct stat status{}; MayBeUnderLaunchersFilter() && file.Stat(status)) {
    // A file there may show a device that no mount has.
    bool may_be_overlay = IsVirtualDevice(status.st_dev);
    VisitVirtualMount(status.st_dev, [&](std::string_view line) {
      may_be_overlay = line.find(" - overlay ") != std::string_view::npos;
    });
    return may_be_overlay;
  }
  struct statfs system {};
  return Syscall(SYS_fstatfs, file.fd(), &system) == 0 &&
         system.f_type == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace

uint64_t NewLedgerId(int pid) {
  return static_cast<uint64_t>(pid & kPidMask) << kRandomBits |
         RandomSeed() >> (64 - kRandomBits) | 1;
}

void AppendLedgerName(uint64_t id, Text& out) {
  out.Append("heapsift.", id >> kRandomBits & kPidMask, ".",
             Hex{id << (64 - kRandomBits) >> (64 - kRandomBits), 16},
             ".ledger");
}

bool IsLedgerName(std::string_view name) {
  return name.starts_with("heapsift.") && name.ends_with(".ledger");
}

bool PidInNameExists(std::string_view name) {
  TakeUntil(name, '.');
  return PidExists(ParseCount(TakeUntil(name, '.')).value_or(0));
}

void LockLedger(const File& file) {
  const struct flock lock = WholeFileLock();
  // Before Linux 3.15, flock is the only lock that a mapping keeps.
  if (Syscall(SYS_fcntl, file.fd(), F_OFD_SETLK, &lock) == -EINVAL) {
    Syscall(SYS_flock, file.fd(), LOCK_EX | LOCK_NB);
  }
}

bool LedgerIsLive(const File& file, const LedgerHeader& header) {
  const ProcessIdentity& process = header.process;
  const bool pid_exists = PidExists(process.pid);
  const auto in_our_namespace = [&] {
    return process.pid_namespace != 0 &&
           process.pid_namespace == OwnPidNamespace();
  };
  if (IsLocked(file)) {
    // A child forked while the file was still open holds its parent's lock.
    return pid_exists || !in_our_namespace();
  }
  return pid_exists && in_our_namespace() && MayHaveLostItsLock(file);
}

uint64_t OwnPidNamespace() {
  struct stat status {};
  return StatPath("/proc/self/ns/pid", status) ? status.st_ino : 0;
}

uint64_t MakeControlWord(uint64_t interval, uint64_t previous_word) {
  const uint64_t count = (previous_word >> kIntervalBits) + 1;
  return WithCheck((count << kIntervalBits | interval) & kPayloadMask);
}

std::optional<uint64_t> IntervalInControlWord(uint64_t word) {
  const uint64_t interval = word & ((uint64_t{1} << kIntervalBits) - 1);
  if (word != WithCheck(word & kPayloadMask) || interval > kMaxSampleBytes) {
    return std::nullopt;
  }
  return interval;
}

}  // namespace heapsift

#include "unwind/process/probed_memory.h"

#include <cerrno>

#include "base/align.h"
#include "base/system.h"

namespace heapsift {

bool IsReadable(AddressRange range) {
  // From the top: a stack is known from its end, and a gap is never far below.
  for (uint64_t end = range.end; end > range.begin;
       end = RoundDown(end - 1, kPageSize)) {
    const uint64_t page = RoundDown(end - 1, kPageSize);
    // The kernel copies the signal set before it looks at the operation, so an
    // invalid one changes nothing and gives EINVAL only for readable memory.
    // Any other answer, a seccomp filter's included, counts as unreadable.
    constexpr int kInvalidOperation = -1;
    if (page == 0 || Syscall(SYS_rt_sigprocmask, kInvalidOperation, page,
                             nullptr, sizeof(uint64_t)) != -EINVAL) {
      return false;
    }
  }
  return true;
}

bool ProbedMemory::MoveWindow(uint64_t address, size_t size) {
  if (trusted_.Contains(address, size)) {
    window_ = trusted_;
    return true;
  }
  const AddressRange pages = {RoundDown(address, kPageSize),
                              RoundUp(address + size, kPageSize)};
  if (pages.end <= pages.begin) return false;
  if (pages.begin >= window_.begin && pages.begin <= window_.end &&
      window_.end != 0) {
    if (!IsReadable({window_.end, pages.end})) return false;
    window_.end = pages.end;
    return true;
  }
  if (!IsReadable(pages)) return false;
  window_ = pages;
  return true;
}

}  // namespace heapsift

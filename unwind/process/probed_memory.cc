#include "unwind/process/probed_memory.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>

#include "base/align.h"
#include "base/hash.h"
#include "base/launcher.h"
#include "base/system.h"

namespace heapsift {
namespace {

constinit std::atomic<uint64_t> unmappings = 0;

// The kernel copies the signal set before it looks at the operation, so an
// invalid one changes nothing and gives EINVAL only for readable memory.
Readable ProbeBySignalMask(uint64_t page) {
  constexpr int kInvalidOperation = -1;
  const intptr_t result = Syscall(SYS_rt_sigprocmask, kInvalidOperation, page,
                                  nullptr, sizeof(uint64_t));
  if (result == -EFAULT) return Readable::kNo;
  return result == -EINVAL ? Readable::kYes : Readable::kUnknown;
}

// Slower, but an allocator waits on futexes too, so few filters forbid it.
Readable ProbeByFutex(uint64_t page) {
  constexpr uint32_t kUnlikelyValue = 0x9e3779b9;
  static constexpr timespec kNoWait = {};
  const intptr_t result =
      Syscall(SYS_futex, page, FUTEX_WAIT_PRIVATE, kUnlikelyValue, &kNoWait);
  if (result == -EFAULT) return Readable::kNo;
  return result == -EAGAIN || result == -ETIMEDOUT ? Readable::kYes
                                                   : Readable::kUnknown;
}

// valgrind prints a line for each invalid operation on the signal mask, and
// does not look at this call's memory.
[[gnu::noinline]] Readable ProbeUnderValgrind(uint64_t page) {
  const intptr_t result = Syscall(SYS_madvise, RoundDown(page, RealPageSize()),
                                  kPageSize, MADV_POPULATE_READ);
  // That is also the answer of a kernel before 5.14.
  if (result == -EINVAL || result == -EPERM) return ProbeByFutex(page);
  return result == 0 ? Readable::kYes : Readable::kNo;
}

Readable ProbePage(uint64_t page) {
  if (page == 0) return Readable::kNo;
  if (RunsUnderValgrind()) [[unlikely]] {
    return ProbeUnderValgrind(page);
  }
  const bool filtered = HostHasFilter();
  const Readable answer =
      filtered ? ProbeByFutex(page) : ProbeBySignalMask(page);
  if (answer != Readable::kUnknown) return answer;
  return filtered ? ProbeBySignalMask(page) : ProbeByFutex(page);
}

}  // namespace

Readable Probe(AddressRange range) {
  // From the top: a stack is known from its end, and a gap is never far below.
  for (uint64_t end = range.end; end > range.begin;
       end = RoundDown(end - 1, kPageSize)) {
    const Readable answer = ProbePage(RoundDown(end - 1, kPageSize));
    if (answer != Readable::kYes) return answer;
  }
  return Readable::kYes;
}

void NoteUnmapping() { ++unmappings; }

ScatteredMemory::ScatteredMemory(AddressRange trusted, ProbedPages& probed)
    : trusted_(trusted), probed_(probed) {
  const uint64_t count = unmappings.load();
  const int64_t now = ClockNanos(CLOCK_MONOTONIC_COARSE);
  if (count == probed.unmappings && now == probed.nanos) return;
  probed.sets = {};
  probed.unmappings = count;
  probed.nanos = now;
}

bool ScatteredMemory::MoveWindow(uint64_t address, size_t size) {
  const AddressRange pages = {RoundDown(address, kPageSize),
                              RoundUp(address + size, kPageSize)};
  if (trusted_.Contains(address, size)) {
    window_ = trusted_;
    return true;
  }
  if (pages.end <= pages.begin || pages.begin == 0) return false;
  for (uint64_t page = pages.begin; page < pages.end; page += kPageSize) {
    auto& set = probed_.sets[page / kPageSize * kGoldenRatio >> 57];
    size_t way = 0;
    while (way + 1 < set.size() && set[way] != page && set[way] != 0) ++way;
    if (set[way] != page && ProbePage(page) != Readable::kYes) return false;
    set[way] = page;
  }
  window_ = pages;
  return true;
}

bool ProbedMemory::Admits(AddressRange range) const {
  const Readable answer = Probe(range);
  return (answer == Readable::kUnknown ? in_doubt_ : answer) == Readable::kYes;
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
    if (!Admits({window_.end, pages.end})) return false;
    window_.end = pages.end;
    return true;
  }
  if (!Admits(pages)) return false;
  window_ = pages;
  return true;
}

}  // namespace heapsift

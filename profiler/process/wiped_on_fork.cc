#include "profiler/process/wiped_on_fork.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/align.h"
#include "base/launcher.h"
#include "base/sparse.h"
#include "base/system.h"

namespace heapsift {
namespace {

// A cache line each. Far more than the features need, since threads that race
// to a first use each take a share. Only pages that are used cost memory.
constexpr size_t kShare = 64;
// All zeroes, so it lies in the anonymous part of the library's mapping.
HEAPSIFT_SPARSE alignas(kLargestPageSize) constinit char region[64 << 10] = {};
static_assert(sizeof region % kLargestPageSize == 0);
constinit std::atomic<size_t> region_used = 0;

}  // namespace

constinit bool kernel_wipes_on_fork = false;

void AskKernelToWipeOnFork() {
  if (MayBeUnderLaunchersFilter()) return;
  const auto advise = [](uintptr_t start, size_t size) {
    return Syscall(SYS_madvise, start, size, MADV_WIPEONFORK);
  };
  // Emulators accept any advice and ignore it. A kernel that acts on this one
  // refuses it for a page of a file.
  const uintptr_t code = RoundDown(
      reinterpret_cast<uintptr_t>(&AskKernelToWipeOnFork), RealPageSize());
  kernel_wipes_on_fork =
      advise(reinterpret_cast<uintptr_t>(region), sizeof region) == 0 &&
      advise(code, kPageSize) == -EINVAL;
}

void WipeAsOnFork() {
  memset(region, 0, std::min(region_used.load(), sizeof region));
}

void* AllocateWipedOnFork(size_t size) {
  size = RoundUp(size, kShare);
  const size_t offset = region_used.fetch_add(size);
  // Past the end, the caller has lost a race, and will not use it.
  return region + std::min(offset, sizeof region - size);
}

}  // namespace heapsift

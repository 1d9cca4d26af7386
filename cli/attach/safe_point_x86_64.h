// Whether a thread can be made to call dlopen or pthread_create where it is.
//
// Both need locks of libc, the loader and the allocator. So the thread must
// have no frame in any of those, nor a signal handler's, which may have
// interrupted one. libc is allowed in two places: at the base, where it starts
// every thread, and at the top, in a wait for the outside world.
//
// The stack is walked by its unwind tables. Where those end, as in Go or in a
// JIT's code, the rest is searched word by word. Delicate code can only have
// called that frame through a pointer, so it is enough to find no return
// address of such a call. A stale one costs only this chance.

#ifndef HEAPSIFT_CLI_ATTACH_SAFE_POINT_X86_64_H_
#define HEAPSIFT_CLI_ATTACH_SAFE_POINT_X86_64_H_

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <span>

#include "cli/attach/host_code.h"

namespace heapsift::cli {

// What a stop does to a thread in a system call, from mildest to worst.
enum class Disturbance : uint8_t {
  kNone,  // The kernel goes on with the call.
  // It fails with EINTR unless we mend that, and its timeout starts again.
  kRestart,
  // It may return with half of its work done, or is not known to be a wait.
  kUnknown,
};
Disturbance DisturbanceOf(int64_t call, std::span<const uint64_t> arguments);

bool IsSafePoint(const HostCode& code, pid_t thread,
                 const user_regs_struct& registers, uint64_t sigreturn);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ATTACH_SAFE_POINT_X86_64_H_

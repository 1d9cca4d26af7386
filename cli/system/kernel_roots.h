// The addresses that the kernel keeps for a running process, and that are
// therefore in none of its memory.

#ifndef HEAPSIFT_CLI_SYSTEM_KERNEL_ROOTS_H_
#define HEAPSIFT_CLI_SYSTEM_KERNEL_ROOTS_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace heapsift::cli {

struct ThreadState {
  pid_t id = 0;
  bool is_main = false;
  std::string name = {};  // Untrusted.
  // These are known only while it waits in the kernel.
  uint64_t stack_pointer = 0;
  int64_t call = -1;  // The number of its system call, if it is in one.
  std::vector<uint64_t> arguments = {};
};

// /proc/PID/syscall. It stops no thread.
ThreadState ParseSyscall(absl::string_view text);
std::vector<ThreadState> ReadThreads(pid_t pid);

// The user's data of each entry in the fdinfo of an epoll descriptor.
std::vector<uint64_t> ParseEpollData(absl::string_view text);
// Of all the process's sets. Empty if it has a set and so many descriptors that
// to list them would hold up its epoll_wait.
std::optional<std::vector<uint64_t>> ReadEpollData(pid_t pid);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_KERNEL_ROOTS_H_

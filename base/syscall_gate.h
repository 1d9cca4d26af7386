// Every system call of ours passes through here. Once the host has a seccomp
// filter, a call is first run through our copy of it, and fails with EPERM,
// without reaching the kernel, unless the filter plainly allows it.
//
// A filter may bind only one thread. We hold all threads to it.

#ifndef HEAPSIFT_BASE_SYSCALL_GATE_H_
#define HEAPSIFT_BASE_SYSCALL_GATE_H_

#include <atomic>
#include <cstdint>
#include <type_traits>

#include "absl/types/span.h"
#include "base/seccomp_filter.h"

namespace heapsift {

struct SystemCall {
  template <typename... Args>
  explicit SystemCall(intptr_t call, Args... args)
      : number(call), arguments{ToWord(args)...} {}

  template <typename T>
  static intptr_t ToWord(T value) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
      return reinterpret_cast<intptr_t>(value);
    } else {
      return static_cast<intptr_t>(value);
    }
  }

  intptr_t number;
  intptr_t arguments[6];
};

// Returns the kernel's answer: a negated errno value on failure.
intptr_t PassThroughGate(const SystemCall& call);

// It must live for ever. An empty program stands for strict mode.
struct HostFilter {
  absl::Span<const sock_filter> program;
  const HostFilter* earlier = nullptr;
  // Those that began while it was the newest.
  mutable std::atomic<int> calls_in_flight = 0;
};

extern constinit std::atomic<const HostFilter*> newest_filter
    [[gnu::visibility("hidden")]];
inline bool HostHasFilter() {
  return newest_filter.load(std::memory_order_relaxed) != nullptr;
}

// The worst of what the host's filters say; or `filter` and those before it.
Verdict Judge(const SystemCall& call);
Verdict JudgeBy(const HostFilter* filter, const SystemCall& call);

// Call before the kernel gets the filter. It gives calls that other threads
// have begun a moment to finish.
void AddHostFilter(HostFilter& filter, bool binds_all_threads);
// For one that the kernel did not take.
void WithdrawHostFilter(const HostFilter& filter);
// For a filter that we have not seen. It leaves us only what the loader has
// needed too: mmap, mprotect and munmap.
void AssumeUnknownFilter();

// For the child of a fork, which has left the other threads behind.
void ForgetCallsInFlight();

// Marks work that a new filter should not cut in two.
class ScopedCallsInFlight {
 public:
  ScopedCallsInFlight();
  ScopedCallsInFlight(const ScopedCallsInFlight&) = delete;
  ScopedCallsInFlight& operator=(const ScopedCallsInFlight&) = delete;
  ~ScopedCallsInFlight() { --*count_; }

 private:
  std::atomic<int>* count_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_SYSCALL_GATE_H_

#include "base/syscall_gate.h"

#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <ctime>

#include "base/arch.h"

namespace heapsift {
namespace {

constinit std::atomic<const HostFilter*> newest_filter = nullptr;
constinit std::atomic<int> calls_in_flight = 0;

intptr_t CallIfAllowedBy(const HostFilter* filter, const SystemCall& call) {
  if (filter != nullptr && JudgeBy(filter, call) != Verdict::kAllowed) {
    return -EPERM;
  }
  const auto& [a, b, c, d, e, f] = call.arguments;
  return RawSyscall(call.number, a, b, c, d, e, f);
}

// Not for long, since the other thread may be suspended, or left behind by
// fork.
void AwaitCallsInFlight(const HostFilter* installed) {
  constexpr int kMostPauses = 100;
  static constexpr timespec kPause = {0, 1'000'000};
  for (int i = 0; i < kMostPauses && calls_in_flight.load() != 0; ++i) {
    CallIfAllowedBy(installed, SystemCall(SYS_nanosleep, &kPause, nullptr));
  }
}

void Publish(HostFilter& filter) {
  while (!newest_filter.compare_exchange_weak(filter.earlier, &filter)) {
  }
}

}  // namespace

intptr_t PassThroughGate(const SystemCall& call) {
  const ScopedCallsInFlight in_flight;
  return CallIfAllowedBy(newest_filter.load(), call);
}

Verdict Judge(const SystemCall& call) {
  return JudgeBy(newest_filter.load(), call);
}

// Not inlined, so that a host with no filter does not pay for its stack.
[[gnu::noinline]] Verdict JudgeBy(const HostFilter* filter,
                                  const SystemCall& call) {
  seccomp_data data{};
  data.nr = static_cast<int>(call.number);
  data.arch = kAuditArchitecture;
  data.instruction_pointer = reinterpret_cast<uintptr_t>(&PassThroughGate);
  std::ranges::copy(call.arguments, data.args);
  Verdict worst = Verdict::kAllowed;
  for (; filter != nullptr; filter = filter->earlier) {
    worst = std::max(worst, RunFilter(filter->program, data));
  }
  return worst;
}

bool HostHasFilter() {
  return newest_filter.load(std::memory_order_relaxed) != nullptr;
}

void AddHostFilter(HostFilter& filter) {
  // So that a dump can close its file.
  AwaitCallsInFlight(newest_filter.load());
  Publish(filter);
  // For calls that were judged without the new filter.
  AwaitCallsInFlight(filter.earlier);
}

void WithdrawHostFilter(const HostFilter& filter) {
  // Under a later one it stays, which only makes us more careful.
  const HostFilter* expected = &filter;
  newest_filter.compare_exchange_strong(expected, filter.earlier);
}

void AssumeUnknownFilter() {
  static constexpr sock_filter kOnlyMemory[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_munmap, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  static constinit HostFilter unknown = {kOnlyMemory};
  static constinit std::atomic<bool> assumed = false;
  if (!assumed.exchange(true)) Publish(unknown);
}

ScopedCallsInFlight::ScopedCallsInFlight() { ++calls_in_flight; }
ScopedCallsInFlight::~ScopedCallsInFlight() { --calls_in_flight; }

}  // namespace heapsift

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

constinit std::atomic<int> unfiltered_calls = 0;

std::atomic<int>& CallsBegunUnder(const HostFilter* filter) {
  return filter != nullptr ? filter->calls_in_flight : unfiltered_calls;
}

intptr_t CallIfAllowedBy(const HostFilter* filter, const SystemCall& call) {
  if (filter != nullptr && JudgeBy(filter, call) != Verdict::kAllowed) {
    return -EPERM;
  }
  const auto& [a, b, c, d, e, f] = call.arguments;
  return RawSyscall(call.number, a, b, c, d, e, f);
}

// Not for ever, since the other thread may be suspended.
void AwaitCallsInFlight(const HostFilter* installed, int milliseconds) {
  static constexpr timespec kPause = {0, 1'000'000};
  while (milliseconds-- > 0 && CallsBegunUnder(installed).load() > 0) {
    CallIfAllowedBy(installed, SystemCall(SYS_nanosleep, &kPause, nullptr));
  }
}

void Publish(HostFilter& filter) {
  while (!newest_filter.compare_exchange_weak(filter.earlier, &filter)) {
  }
}

}  // namespace

constinit std::atomic<const HostFilter*> newest_filter = nullptr;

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

void AddHostFilter(HostFilter& filter, bool binds_all_threads) {
  // So that a dump can close its file.
  AwaitCallsInFlight(newest_filter.load(), 100);
  Publish(filter);
  // For calls that were judged without the new filter.
  if (binds_all_threads) AwaitCallsInFlight(filter.earlier, 2000);
}

void WithdrawHostFilter(const HostFilter& filter) {
  // Under a later one it stays, which only makes us more careful.
  const HostFilter* expected = &filter;
  newest_filter.compare_exchange_strong(expected, filter.earlier);
}

void AssumeUnknownFilter() {
  static constexpr sock_filter kOnlyMemory[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_munmap, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  static constinit HostFilter unknown = {kOnlyMemory};
  static constinit std::atomic<bool> assumed = false;
  if (!assumed.exchange(true)) Publish(unknown);
}

void ForgetCallsInFlight() { CallsBegunUnder(newest_filter.load()).store(0); }

ScopedCallsInFlight::ScopedCallsInFlight() {
  while (true) {
    const HostFilter* filter = newest_filter.load();
    count_ = &CallsBegunUnder(filter);
    ++*count_;
    if (newest_filter.load() == filter) return;
    --*count_;
  }
}

}  // namespace heapsift

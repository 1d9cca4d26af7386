#include "cli/attach/stopped_thread_x86_64.h"

#include <cpuid.h>
#include <elf.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/align.h"
#include "base/system.h"
#include "cli/system/files.h"
#include "cli/system/kernel_roots.h"

namespace heapsift::cli {
namespace {

using namespace std::chrono_literals;

// The kernel's own results, by which it restarts a call on the way out.
constexpr int64_t kRestartAlways = -513;
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kRestartWithRest = -516;
constexpr int64_t kFirstRestart = -512;

// glibc sends it to every thread in setuid, and waits for them all.
constexpr int kSetIdSignal = 33;
constexpr uint64_t kMaskWhileBorrowed =
    ~(kSynchronousSignals | SignalBit(kSetIdSignal) | SignalBit(SIGKILL) |
      SignalBit(SIGSTOP));

constexpr auto kPatienceForStop = 2s;
constexpr auto kPatienceForLock = 1s;
constexpr auto kPatienceForWork = 10s;

template <typename Address, typename Data>
intptr_t Ptrace(int request, pid_t id, Address address, Data data) {
  return Syscall(SYS_ptrace, request, id, address, data);
}

absl::Status StatusOfPtrace(intptr_t result) {
  if (result >= 0) return absl::OkStatus();
  return result == -ESRCH
             ? absl::NotFoundError("it has ended")
             : SystemError("cannot trace it", static_cast<int>(-result));
}

absl::Status DoesNotRun() {
  return absl::DeadlineExceededError(
      "its thread does not run, as when it is frozen or waits for a disk; try "
      "again when it does");
}

// The state that XSAVE wrote, as sigreturn takes it. ptrace gives room for all
// that the CPU has, and the kernel refuses more than the thread may use.
std::string ForSignalFrame(std::string state) {
  constexpr size_t kLegacySize = 512;
  constexpr size_t kHeaderSize = 64;
  constexpr int kLeaf = 0xd;
  uint64_t in_use = 0;
  std::memcpy(&in_use, &state[kLegacySize], sizeof in_use);
  uint32_t size = kLegacySize + kHeaderSize;
  for (uint32_t feature = 2; in_use >> feature != 0 && feature < 63;
       ++feature) {
    uint32_t length = 0;
    uint32_t offset = 0;
    uint32_t unused = 0;
    if ((in_use >> feature & 1) != 0 &&
        __get_cpuid_count(kLeaf, feature, &length, &offset, &unused, &unused) !=
            0)
      size = std::max(size, offset + length);
  }
  constexpr uint32_t kEnd = FP_XSTATE_MAGIC2;
  constexpr uint64_t kAlwaysPresent = 3;
  const _fpx_sw_bytes description = {FP_XSTATE_MAGIC1,
                                     size + uint32_t{sizeof kEnd},
                                     in_use | kAlwaysPresent,
                                     size,
                                     {}};
  state.resize(size + sizeof kEnd);
  std::memcpy(&state[kLegacySize - sizeof description], &description,
              sizeof description);
  std::memcpy(&state[size], &kEnd, sizeof kEnd);
  return state;
}

}  // namespace

bool IsInterruptedCall(const user_regs_struct& registers) {
  const auto result = static_cast<int64_t>(registers.rax);
  return static_cast<int64_t>(registers.orig_rax) >= 0 &&
         result >= kRestartWithRest && result <= kFirstRestart;
}

// It leaves the report where it is. A signal that we have collected would be
// lost if we died.
absl::StatusOr<StoppedThread::Event> StoppedThread::Await(
    Clock::duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  siginfo_t report = {};
  while (waitid(P_PID, id_, &report,
                WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
         report.si_pid == 0) {
    const int64_t left = (deadline - Clock::now()) / 1ns;
    if (left <= 0) return Event::kNone;
    const timespec timeout = {left / kNanosPerSecond, left % kNanosPerSecond};
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigtimedwait(&child, nullptr, &timeout);
  }
  if (report.si_code != CLD_TRAPPED) {
    // A thread that we keep as a zombie would hold up an exec.
    waitid(P_PID, id_, &report, WEXITED | WNOHANG | __WALL);
    return absl::NotFoundError("it has ended");
  }
  is_stopped_ = true;
  const int signal = report.si_status & 0xff;
  if (report.si_status >> 8 == PTRACE_EVENT_STOP)
    return signal == SIGTRAP ? Event::kTrap : Event::kGroupStop;
  if (signal == (SIGTRAP | 0x80)) return Event::kCall;
  signal_ = signal;
  return Event::kSignal;
}

// Resumes the thread by `request` until that event. If the process is stopped
// meanwhile, the thread joins it once we have let go.
absl::Status StoppedThread::AwaitOnly(Event wanted, int request) {
  while (true) {
    if (wanted == Event::kTrap) Ptrace(PTRACE_INTERRUPT, id_, 0, 0);
    if (std::exchange(is_stopped_, false))
      Ptrace(request, id_, 0, std::exchange(signal_, 0));
    const absl::StatusOr<Event> event = Await(kPatienceForStop);
    if (!event.ok()) return event.status();
    if (*event == Event::kNone) return DoesNotRun();
    if (*event == wanted ||
        (wanted == Event::kTrap && *event == Event::kGroupStop))
      return absl::OkStatus();
    if (*event == Event::kSignal) RestartIfInterrupted();
  }
}

// A stop makes epoll_wait and some others fail, where the rest are restarted.
// So does a signal that is ignored, while we trace.
void StoppedThread::RestartIfInterrupted() {
  user_regs_struct now = {};
  if (Ptrace(PTRACE_GETREGS, id_, 0, &now) == 0 &&
      static_cast<int64_t>(now.orig_rax) >= 0 && now.orig_rax != SYS_close &&
      static_cast<int64_t>(now.rax) == -EINTR) {
    Ptrace(PTRACE_POKEUSER, id_, offsetof(user_regs_struct, rax),
           kRestartUnlessHandled);
  }
}

absl::Status StoppedThread::Stop() {
  intptr_t result = Ptrace(PTRACE_SEIZE, id_, 0, PTRACE_O_TRACESYSGOOD);
  if (result == 0) result = Ptrace(PTRACE_INTERRUPT, id_, 0, 0);
  if (result != 0) return StatusOfPtrace(result);
  const absl::StatusOr<Event> event = Await(kPatienceForStop);
  if (!event.ok()) return event.status();
  if (*event == Event::kNone) return DoesNotRun();
  RestartIfInterrupted();
  if (*event != Event::kTrap) return absl::AbortedError("");
  return StatusOfPtrace(Ptrace(PTRACE_GETREGS, id_, 0, &registers_));
}

void StoppedThread::AvoidRestartCall() const {
  if (IsInterruptedCall(registers_) &&
      registers_.orig_rax != SYS_restart_syscall &&
      static_cast<int64_t>(registers_.rax) == kRestartWithRest) {
    Ptrace(PTRACE_POKEUSER, id_, offsetof(user_regs_struct, rax),
           kRestartUnlessHandled);
  }
}

uint64_t StoppedThread::SignalsIn(std::string_view field) const {
  const std::string status =
      ReadText(absl::StrCat("/proc/", id_, "/status")).value_or("");
  const size_t at = status.find(field);
  return at != std::string::npos
             ? std::strtoull(&status[at + field.size()], nullptr, 16)
             : 0;
}

bool StoppedThread::WaitsForLock() const {
  return ParseSyscall(
             ReadText(absl::StrCat("/proc/", id_, "/syscall")).value_or(""))
                 .call == SYS_futex &&
         // Or it has gone back, and waits in the program's own code.
         SignalsIn("SigBlk:") == kMaskWhileBorrowed;
}

// The registers come last, since until then the signal frame still does it all.
void StoppedThread::Restore() {
  // Only from this kind of stop does the kernel go on to restart a call.
  if (!AwaitOnly(Event::kTrap, PTRACE_CONT).ok()) return;
  // It gets its own mask back. A signal that only its call's mask has held must
  // not end that call.
  if (mask_of_call_ != signal_mask_ && IsInterruptedCall(registers_)) {
    const uint64_t due =
        (SignalsIn("SigPnd:") | SignalsIn("ShdPnd:")) & ~signal_mask_;
    if (due != 0 && (due & ~mask_of_call_) == 0)
      registers_.rax = kRestartAlways;
  }
  iovec state = {vector_state_.data(), vector_state_.size()};
  if (Ptrace(PTRACE_SETREGSET, id_, NT_X86_XSTATE, &state) == 0 &&
      Ptrace(PTRACE_SETSIGMASK, id_, sizeof signal_mask_, &signal_mask_) == 0)
    Ptrace(PTRACE_SETREGS, id_, 0, &registers_);
}

void StoppedThread::Release() {
  if (std::exchange(is_borrowed_, false)) Restore();
  if (std::exchange(is_stopped_, false))
    Ptrace(PTRACE_DETACH, id_, 0, std::exchange(signal_, 0));
}

bool StoppedThread::IsInRestartableSequence(const ByteSource& memory) const {
  __ptrace_rseq_configuration area = {};
  uint64_t current = 0;
  rseq_cs sequence = {};
  return Ptrace(PTRACE_GET_RSEQ_CONFIGURATION, id_, sizeof area, &area) > 0 &&
         memory.Read(area.rseq_abi_pointer + offsetof(rseq, rseq_cs), &current,
                     sizeof current) &&
         current != 0 && memory.Read(current, &sequence, sizeof sequence) &&
         registers_.rip - sequence.start_ip < sequence.post_commit_offset;
}

std::optional<std::vector<FilterProgram>> StoppedThread::ReadFilters() const {
  std::vector<FilterProgram> filters;
  while (true) {
    FilterProgram program(BPF_MAXINSNS);
    const intptr_t length =
        Ptrace(PTRACE_SECCOMP_GET_FILTER, id_, filters.size(), program.data());
    if (length == -ENOENT) return filters;
    if (length < 0) return std::nullopt;
    program.resize(length);
    filters.push_back(std::move(program));
  }
}

// A return address, and then what sigreturn reads.
std::string StoppedThread::SignalFrame(uint64_t vector_address) const {
  user_regs_struct old = registers_;
  if (IsInterruptedCall(old) && old.orig_rax == SYS_restart_syscall) {
    // Which timed wait that was is not known, so it ends early.
    old.rax = 0;
  } else if (IsInterruptedCall(old)) {
    constexpr uint64_t kLengthOfSyscall = 2;
    old.rip -= kLengthOfSyscall;
    old.rax = old.orig_rax;
  }
  struct {
    uint64_t return_address;
    ucontext_t context;
  } frame = {gadgets_.sigreturn, {}};
  constexpr uint64_t kHasVectorStateAndSegments = 7;
  frame.context.uc_flags = kHasVectorStateAndSegments;
  // Not valid, so the thread keeps the alternate stack that it has.
  frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  const uint64_t in_order[] = {old.r8,
                               old.r9,
                               old.r10,
                               old.r11,
                               old.r12,
                               old.r13,
                               old.r14,
                               old.r15,
                               old.rdi,
                               old.rsi,
                               old.rbp,
                               old.rbx,
                               old.rdx,
                               old.rax,
                               old.rcx,
                               old.rsp,
                               old.rip,
                               old.eflags,
                               old.cs | old.ss << 48};
  std::ranges::copy(in_order, frame.context.uc_mcontext.gregs);
  frame.context.uc_mcontext.fpregs =
      reinterpret_cast<fpregset_t>(vector_address);
  std::memcpy(&frame.context.uc_sigmask, &signal_mask_, sizeof signal_mask_);
  return {reinterpret_cast<const char*>(&frame), sizeof frame};
}

absl::StatusOr<uint64_t> StoppedThread::Borrow(const HostCode& code,
                                               Gadgets gadgets,
                                               std::string_view text) {
  constexpr size_t kLargestVectorState = 32 << 10;
  gadgets_ = gadgets;
  vector_state_.resize(kLargestVectorState);
  iovec state = {vector_state_.data(), vector_state_.size()};
  intptr_t result = Ptrace(PTRACE_GETREGSET, id_, NT_X86_XSTATE, &state);
  if (result == 0)
    result = Ptrace(PTRACE_GETSIGMASK, id_, sizeof signal_mask_, &signal_mask_);
  if (result != 0) return StatusOfPtrace(result);
  vector_state_.resize(state.iov_len);
  mask_of_call_ = SignalsIn("SigBlk:");

  constexpr uint64_t kRedZone = 128;
  constexpr uint64_t kVectorAlignment = 64;
  const std::string vectors = ForSignalFrame(vector_state_);
  const uint64_t text_address = registers_.rsp - kRedZone - text.size();
  const uint64_t vector_address =
      RoundDown(text_address - vectors.size(), kVectorAlignment);
  const std::string frame = SignalFrame(vector_address);
  // As a call would leave it.
  frame_ = RoundDown(vector_address - frame.size(), 16) - sizeof(uint64_t);
  if (!code.Write(text_address, text) || !code.Write(vector_address, vectors) ||
      !code.Write(frame_, frame))
    return absl::AbortedError("");
  return text_address;
}

absl::Status StoppedThread::GoTo(uint64_t place, const SystemCall& call) {
  constexpr uint64_t kDirectionAndTrapFlags = 0x500;

  user_regs_struct next = registers_;
  next.rip = place;
  next.rsp = frame_;
  next.eflags &= ~kDirectionAndTrapFlags;
  next.orig_rax = -1;
  next.rax = call.number;
  const intptr_t* argument = call.arguments;
  for (auto* word :
       {&next.rdi, &next.rsi, &next.rdx, &next.r10, &next.r8, &next.r9})
    *word = *argument++;
  intptr_t result = Ptrace(PTRACE_SETREGS, id_, 0, &next);
  if (result == 0 && !std::exchange(is_borrowed_, true)) {
    result = Ptrace(PTRACE_SETSIGMASK, id_, sizeof kMaskWhileBorrowed,
                    &kMaskWhileBorrowed);
  }
  return StatusOfPtrace(result);
}

absl::StatusOr<int64_t> StoppedThread::Call(const SystemCall& call) {
  absl::Status status = GoTo(gadgets_.system_call, call);
  // It stops on its way in, and on its way out. So do the calls of a handler.
  user_regs_struct now = {};
  for (int stops = 0; status.ok() && stops < 2;) {
    status = AwaitOnly(Event::kCall, PTRACE_SYSCALL);
    if (status.ok())
      status = StatusOfPtrace(Ptrace(PTRACE_GETREGS, id_, 0, &now));
    if (now.rsp == frame_ && std::cmp_equal(now.orig_rax, call.number)) ++stops;
  }
  if (!status.ok()) return status;
  return static_cast<int64_t>(now.rax);
}

absl::StatusOr<StoppedThread::End> StoppedThread::Run(
    uint64_t function, std::array<uint64_t, 3> arguments, Range code,
    absl::FunctionRef<bool()> is_done) {
  const auto [first, second, third] = arguments;
  absl::Status status = GoTo(function, SystemCall(0, first, second, third));
  if (!status.ok()) return status;
  // It may hold a lock of libc's from here on, so only it can end the work.
  is_borrowed_ = false;
  const Clock::time_point start = Clock::now();
  Clock::time_point last_progress = start;
  bool is_stuck = false;
  do {
    if (is_stopped_ && signal_ != 0) RestartIfInterrupted();
    if (std::exchange(is_stopped_, false))
      Ptrace(PTRACE_CONT, id_, 0, std::exchange(signal_, 0));
    status = Await(30us).status();
    const Clock::time_point now = Clock::now();
    if (now - last_progress > kPatienceForLock / 16 && !WaitsForLock())
      last_progress = now;
    is_stuck = now - last_progress > kPatienceForLock;
    if (now - start > kPatienceForWork) {
      status = absl::DeadlineExceededError(
          "its thread is still loading the library, and will go back by "
          "itself; "
          "`heapsift ps` shows when it is profiled");
    }
  } while (status.ok() && !is_stuck && !is_done());
  if (status.ok()) status = AwaitOnly(Event::kTrap, PTRACE_CONT);
  user_regs_struct now = {};
  if (status.ok())
    status = StatusOfPtrace(Ptrace(PTRACE_GETREGS, id_, 0, &now));
  if (!status.ok()) return status;
  // Such as one that a collector has suspended, or that a raw fork left behind.
  is_stuck = is_stuck && !is_done() && now.orig_rax == SYS_futex &&
             IsInterruptedCall(now);
  is_borrowed_ = is_stuck || (is_done() && code.Holds(now.rip));
  if (!is_borrowed_) RestartIfInterrupted();
  return is_stuck ? End::kStuck : is_borrowed_ ? End::kDone : End::kGoneBack;
}

}  // namespace heapsift::cli

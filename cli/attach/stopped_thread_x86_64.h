// One thread of another process, held by ptrace, that can be lent some work.
//
// A tracer may be killed between any two of its calls, and the kernel then lets
// the thread run on from whatever its registers say. So before they change, a
// signal frame with the old ones is written below the thread's stack, and all
// work returns into libc's sigreturn. That path restarts a sleep from its
// beginning, so normally we put the registers back ourselves.

#ifndef HEAPSIFT_CLI_ATTACH_STOPPED_THREAD_X86_64_H_
#define HEAPSIFT_CLI_ATTACH_STOPPED_THREAD_X86_64_H_

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/syscall_gate.h"
#include "cli/attach/filters_x86_64.h"
#include "cli/attach/host_code.h"

namespace heapsift::cli {

// Places in libc's code.
struct Gadgets {
  uint64_t system_call = 0;  // It returns afterwards.
  uint64_t sigreturn = 0;
};

// Whether the stop came in a call that the kernel will go on with.
bool IsInterruptedCall(const user_regs_struct& registers);

// NotFound means that the thread has ended.
class StoppedThread {
 public:
  using Clock = std::chrono::steady_clock;

  explicit StoppedThread(pid_t id) : id_(id) {}
  StoppedThread(const StoppedThread&) = delete;
  StoppedThread& operator=(const StoppedThread&) = delete;
  ~StoppedThread() { Release(); }

  // Aborted if a signal came first, which the thread is left to handle.
  absl::Status Stop();
  void Release();

  // As they were at the stop.
  const user_regs_struct& registers() const { return registers_; }
  // The kernel would not restart a sequence that we had taken it out of.
  bool IsInRestartableSequence(const ByteSource& memory) const;
  // Empty if we may not read them.
  std::optional<std::vector<FilterProgram>> ReadFilters() const;

  // A sleep goes on by restart_syscall, for which a filter may kill. This makes
  // it start again instead.
  void AvoidRestartCall() const;

  // Call it before the rest. Returns the address of a copy of `text`.
  absl::StatusOr<uint64_t> Borrow(const HostCode& code, Gadgets gadgets,
                                  std::string_view text);
  // Returns the kernel's answer.
  absl::StatusOr<int64_t> Call(const SystemCall& call);
  enum class End : uint8_t {
    kDone,
    // It waited for a lock whose holder does not run, and is taken out of that.
    kStuck,
    kGoneBack,  // By itself, and with nothing more to be undone.
  };
  // Runs `function` until `is_done`, after which it must wait in `code`.
  absl::StatusOr<End> Run(uint64_t function, std::array<uint64_t, 3> arguments,
                          Range code, absl::FunctionRef<bool()> is_done);

 private:
  enum class Event : uint8_t { kNone, kTrap, kGroupStop, kCall, kSignal };

  absl::StatusOr<Event> Await(Clock::duration patience);
  absl::Status AwaitOnly(Event wanted, int request);
  absl::Status GoTo(uint64_t place, const SystemCall& call);
  void RestartIfInterrupted();
  std::string SignalFrame(uint64_t vector_address) const;
  uint64_t SignalsIn(std::string_view field) const;
  bool WaitsForLock() const;
  void Restore();

  const pid_t id_;
  bool is_stopped_ = false;
  bool is_borrowed_ = false;  // And it is for us to restore.
  int signal_ = 0;            // That it was about to take.
  user_regs_struct registers_ = {};
  std::string vector_state_;
  uint64_t signal_mask_ = 0;
  uint64_t mask_of_call_ = 0;  // ppoll and the like have their own.
  Gadgets gadgets_;
  uint64_t frame_ = 0;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ATTACH_STOPPED_THREAD_X86_64_H_

#include "cli/attach/safe_point_x86_64.h"

#include <dwarf.h>
#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "cli/attach/stopped_thread_x86_64.h"
#include "cli/layout/pages.h"
#include "cli/layout/thread_stacks.h"

namespace heapsift::cli {
namespace {

// For the signal frame, dlopen, and an allocator's slow path under that.
constexpr uint64_t kNeededStack = 48 << 10;
// The thread waits while we read these.
constexpr size_t kMostFrames = 2048;
constexpr uint64_t kMostSearchedBytes = 256 << 10;
// clone and start_thread, or the two halves of __libc_start_main.
constexpr ptrdiff_t kFramesOfBase = 2;

// By their numbers in DWARF.
using RegisterValues = std::array<uint64_t, 17>;
constexpr int kStackRegister = 7;
constexpr int kReturnRegister = 16;

// Only the forms that ordinary frames use. A PLT's has others.
std::optional<uint64_t> Evaluate(std::span<const Dwarf_Op> expression,
                                 const RegisterValues& registers, uint64_t cfa,
                                 HostWords& words) {
  std::optional<uint64_t> value = cfa;
  for (const Dwarf_Op& op : expression) {
    if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg15) {
      value = registers[op.atom - DW_OP_breg0] + op.number;
    } else if (op.atom == DW_OP_bregx && op.number < registers.size()) {
      value = registers[op.number] + op.number2;
    } else if (op.atom == DW_OP_plus_uconst) {
      *value += op.number;
    } else if (op.atom == DW_OP_deref) {
      value = words.At(*value);
    } else if (op.atom != DW_OP_call_frame_cfa &&
               op.atom != DW_OP_stack_value) {
      value.reset();
    }
    if (!value) break;
  }
  return value;
}

enum class Step : uint8_t { kCaller, kOutermost, kNoTable, kUnsafe };

Step StepOut(const HostModule* module, uint64_t address, HostWords& words,
             RegisterValues& registers) {
  Dwarf_CFI* tables = module != nullptr && module->file != nullptr
                          ? module->file->unwind_tables()
                          : nullptr;
  Dwarf_Frame* found = nullptr;
  if (tables == nullptr ||
      dwarf_cfi_addrframe(tables, address - module->loaded.record.bias,
                          &found) != 0)
    return Step::kNoTable;
  const std::unique_ptr<Dwarf_Frame, decltype(&free)> frame(found, &free);
  bool is_signal = false;
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_info(found, nullptr, nullptr, &is_signal) < 0 || is_signal ||
      dwarf_frame_cfa(found, &ops, &count) != 0)
    return Step::kUnsafe;
  const std::optional<uint64_t> cfa =
      Evaluate({ops, count}, registers, 0, words);
  RegisterValues caller = registers;
  for (int number = kReturnRegister; number >= 0; --number) {
    Dwarf_Op room[3];
    if (dwarf_frame_register(found, number, room, &ops, &count) != 0)
      return Step::kUnsafe;
    if (count == 0 && number == kReturnRegister) return Step::kOutermost;
    if (count == 0 || number == kStackRegister) continue;
    std::optional<uint64_t> value =
        cfa ? Evaluate({ops, count}, registers, *cfa, words) : std::nullopt;
    if (value && ops[count - 1].atom != DW_OP_stack_value)
      value = words.At(*value);
    if (!value) return Step::kNoTable;
    caller[number] = *value;
  }
  if (*cfa <= registers[kStackRegister]) return Step::kNoTable;
  caller[kStackRegister] = *cfa;
  registers = caller;
  return Step::kCaller;
}

// The thread's own stack, if `sp` is on that with room to spare. Else empty, as
// on a fiber, a goroutine or an alternate signal stack.
Range StackWithRoom(const ProcessImage& image, pid_t thread,
                    const user_regs_struct& registers, HostWords& words) {
  const uint64_t lowest = registers.rsp - kNeededStack;
  const Range stack = StackOfThread(image, words, registers.fs_base);
  if (stack.Holds(lowest) && stack.Holds(registers.rsp)) {
    // Unlike a read of /proc, this fails on a guard page.
    char byte = 0;
    const iovec here = {&byte, 1};
    const iovec there = {reinterpret_cast<void*>(lowest), 1};
    return process_vm_readv(thread, &here, 1, &there, 1, 0) == 1
               ? stack.Within({0, registers.fs_base})
               : Range{};
  }
  // The kernel keeps other mappings this far from the main stack.
  constexpr uint64_t kStackGap = 1 << 20;
  const auto main =
      std::ranges::find(image.areas, Area::kMainStack, &Area::kind);
  if (main == image.areas.end()) return {};
  const Range reach = {main->range.start - kStackGap, main->range.end};
  rlimit limit = {};
  // Without the right to ask, only what is mapped is certain.
  if (prlimit(thread, RLIMIT_STACK, nullptr, &limit) != 0)
    limit.rlim_cur = main->range.size();
  return reach.Holds(lowest) && reach.Holds(registers.rsp) &&
                 reach.end - lowest < limit.rlim_cur
             ? reach
             : Range{};
}

// It may also be true of other instructions.
bool FollowsIndirectCall(const ByteSource& memory, uint64_t address) {
  std::array<uint8_t, 7> before = {};
  if (!memory.Read(address - before.size(), before.data(), before.size()))
    return true;
  return std::ranges::any_of(std::array{2, 3, 4, 6, 7}, [&](int length) {
    const uint8_t* start = before.end() - length;
    return start[0] == 0xff && (start[1] & 0x38) == 0x10;
  });
}

bool MayHoldDelicateFrame(const HostCode& code, Range rest, bool is_main_stack,
                          uint64_t sigreturn, HostWords& words) {
  if (rest.size() > kMostSearchedBytes) return true;
  // The main thread's base makes one call through a pointer.
  ptrdiff_t allowed = is_main_stack ? 1 : kFramesOfBase;
  for (uint64_t at = rest.start & -sizeof at; at < rest.end; at += sizeof at) {
    const uint64_t word = words.At(at).value_or(0);
    if (word == sigreturn) return true;
    const HostModule* module = code.ModuleAt(word);
    if (module == nullptr || module->role == HostModule::kOrdinary) continue;
    const Area* area = AreaAt(code.image(), word);
    if (area != nullptr && area->executable &&
        FollowsIndirectCall(*code.image().memory, word) &&
        (module->role != HostModule::kLibc || --allowed < 0))
      return true;
  }
  return false;
}

// libc waits for its own locks by a futex too. It gives those no bit set, and
// before glibc 2.25 none at all, so then the function that was called tells.
bool WaitsForOutsideWorld(const HostCode& code, const user_regs_struct& now,
                          uint64_t in_called_function) {
  const auto call = static_cast<int64_t>(now.orig_rax);
  const uint64_t arguments[] = {now.rdi, now.rsi, now.rdx, now.r10};
  if (!IsInterruptedCall(now) ||
      DisturbanceOf(call, arguments) == Disturbance::kUnknown)
    return false;
  if (call != SYS_futex ||
      (static_cast<int>(now.rsi) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
    return true;
  return std::ranges::any_of(
      code.ModuleAt(in_called_function)->symbols, [&](const auto& symbol) {
        const auto& [name, range] = symbol;
        return range.Holds(in_called_function) &&
               (name.starts_with("pthread_cond_") || name.starts_with("sem_") ||
                name == "pthread_join" || name == "syscall");
      });
}

}  // namespace

Disturbance DisturbanceOf(int64_t call, std::span<const uint64_t> arguments) {
  const auto takes_all = [&](size_t flags) {
    return arguments.size() <= flags || (arguments[flags] & MSG_WAITALL) != 0;
  };
  switch (call) {
    case SYS_clock_nanosleep:
    case SYS_flock:
    case SYS_futex:
    case SYS_msgrcv:
    case SYS_nanosleep:
    case SYS_pause:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_select:
    case SYS_wait4:
    case SYS_waitid:
      return Disturbance::kNone;
    case SYS_accept:
    case SYS_accept4:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_epoll_wait:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_read:
    case SYS_readv:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
      return Disturbance::kRestart;
    case SYS_recvfrom:
    case SYS_recvmsg:
      return takes_all(call == SYS_recvfrom ? 3 : 2) ? Disturbance::kUnknown
                                                     : Disturbance::kRestart;
    default:
      return Disturbance::kUnknown;
  }
}

bool IsSafePoint(const HostCode& code, pid_t thread,
                 const user_regs_struct& registers, uint64_t sigreturn) {
  HostWords words(code.image());
  const Range stack = StackWithRoom(code.image(), thread, registers, words);
  if (stack.empty()) return false;

  struct Frame {
    uint64_t address;
    HostModule::Role role;
  };
  const user_regs_struct& r = registers;
  RegisterValues values = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi,
                           r.rbp, r.rsp, r.r8,  r.r9,  r.r10, r.r11,
                           r.r12, r.r13, r.r14, r.r15, r.rip};
  std::vector<Frame> frames;
  Step step = Step::kCaller;
  while (step == Step::kCaller && frames.size() < kMostFrames) {
    // A return address may already belong to the next function.
    const uint64_t address = values[kReturnRegister] - (frames.empty() ? 0 : 1);
    const HostModule* module = code.ModuleAt(address);
    frames.push_back(
        {address, module != nullptr ? module->role : HostModule::kOrdinary});
    if (frames.back().role == HostModule::kDelicate) return false;
    step = StepOut(module, address, words, values);
  }
  if (step == Step::kCaller || step == Step::kUnsafe) return false;

  const auto own =
      std::ranges::find(frames, HostModule::kOrdinary, &Frame::role);
  if (own == frames.end() ||
      (own != frames.begin() &&
       !WaitsForOutsideWorld(code, registers, (own - 1)->address)))
    return false;
  const auto base =
      std::ranges::find(own, frames.end(), HostModule::kLibc, &Frame::role);
  const bool is_main_stack = stack.end != registers.fs_base;
  if (step == Step::kNoTable) {
    return base == frames.end() &&
           !MayHoldDelicateFrame(code, {values[kStackRegister], stack.end},
                                 is_main_stack, sigreturn, words);
  }
  // The main thread has _start beneath its base.
  const auto end = frames.end() - (is_main_stack ? 1 : 0);
  return base < end && end - base <= kFramesOfBase &&
         std::ranges::count(base, end, HostModule::kOrdinary, &Frame::role) ==
             0;
}

}  // namespace heapsift::cli

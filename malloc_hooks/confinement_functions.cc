// The exported ways in which a host confines itself: a seccomp filter, by prctl
// or syscall, and a new root. Each lets the profiler prepare, passes the call
// on unchanged, and notes what came of it. syscall can also end the process.

#include "malloc_hooks/confinement_functions.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/dynamic_symbols.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/launcher.h"
#include "base/options.h"
#include "base/permanent_memory.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/program_inspection.h"
#include "malloc_hooks/started.h"
#include "profiler/process/birth.h"
#include "profiler/process/confinement.h"
#include "profiler/process/options.h"
#include "profiler/recorder/before_confinement.h"
#include "profiler/recorder/labels.h"
#include "profiler/recorder/lifecycle.h"
#include "profiler/recorder/own_ledger.h"
#include "unwind/process/probed_memory.h"

namespace heapsift {
namespace {

using Word = intptr_t;
// The host's call. It returns -1 on failure.
using Call = absl::FunctionRef<Word()>;

constexpr NextFunction<int(int, ...)> next_prctl("prctl");
constexpr NextFunction<Word(Word, ...)> next_syscall("syscall");
constexpr NextFunction<int(const char*)> next_chroot("chroot");
constexpr NextFunction<int(const char*, const char*)> next_pivot_root(
    "pivot_root");

constinit std::atomic<bool> new_programs_are_confined = false;
constinit bool loaded_by_variable = false;
constinit pthread_t first_thread = {};

// A child of vfork would confine its parent's profiler.
bool BeginConfining() { return TryToStart() && !StateIsParents(); }

// Programs pass bad pointers on purpose, to learn what the kernel supports.
bool MayRead(const void* start, size_t size) {
  const auto begin = reinterpret_cast<uintptr_t>(start);
  return begin + size > begin && Probe({begin, begin + size}) != Readable::kNo;
}

bool IsPlausible(const sock_fprog* program) {
  return program != nullptr && MayRead(program, sizeof *program) &&
         program->len <= BPF_MAXINSNS &&
         MayRead(program->filter, program->len * sizeof(sock_filter));
}

// Null if there is no memory.
HostFilter* CopyFilter(absl::Span<const sock_filter> program) {
  void* storage = AllocatePermanent(sizeof(HostFilter) +
                                    program.size() * sizeof(sock_filter));
  if (storage == nullptr) return nullptr;
  auto* copy =
      reinterpret_cast<sock_filter*>(static_cast<HostFilter*>(storage) + 1);
  std::ranges::copy(program, copy);
  return new (storage) HostFilter{{copy, program.size()}};
}

void TellNewPrograms() {
  if (new_programs_are_confined.load() || FiltersAllowProfiling()) return;
  new_programs_are_confined.store(true);
  // For system and popen, whose exec does not come through us.
  if (environ != nullptr) AddVariable(kConfinedEntry);
}

// `program` is empty for strict mode.
Word InstallFilter(absl::Span<const sock_filter> program, Word flags,
                   Call install) {
  if (!BeginConfining()) return install();
  HostFilter* filter = CopyFilter(program);
  PrepareForFilter(HostFilter{program});
  if (filter != nullptr) {
    AddHostFilter(*filter, (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0);
  } else {
    AssumeUnknownFilter();
  }
  const Word result = install();
  // Any other positive result names a thread that could not take the filter.
  if (result == 0 ||
      (result > 0 && (flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0)) {
    RunOnPrivateStack(TellNewPrograms);
    // Without it, we cannot tell this process's ending from a vfork child's.
    if (!MayCall(SYS_getpid)) ExpectUntoldEnding();
  } else if (filter != nullptr) {
    WithdrawHostFilter(*filter);
  }
  return result;
}

Word InstallFilterAt(Word address, Word flags, Call install) {
  const auto* program = reinterpret_cast<const sock_fprog*>(address);
  return IsPlausible(program)
             ? InstallFilter({program->filter, program->len}, flags, install)
             : install();
}

Word ChangeRoot(Call change) {
  if (!BeginConfining()) return change();
  PrepareForNewRoot();
  const Word result = change();
  if (result == 0) NoteNewRoot();
  return result;
}

Word NameOwnThread(Word address, Call call) {
  const Word result = call();
  if (result != 0 || !TryToStart() || !ProcessIsProfiled()) return result;
  // The kernel has read that much of it, and it need not end.
  constexpr size_t kLongest = 15;
  const auto* name = reinterpret_cast<const char*>(address);
  NameThread(pthread_self(), {name, std::find(name, name + kLongest, '\0')});
  return result;
}

Word ControlProcess(int option, Word mode, Word program, Call call) {
  if (option == PR_SET_TSC && mode != PR_TSC_ENABLE) UseOnlyCoarseClocks();
  if (option == PR_SET_NAME) return NameOwnThread(mode, call);
  if (option != PR_SET_SECCOMP) return call();
  if (mode == SECCOMP_MODE_STRICT) return InstallFilter({}, 0, call);
  return mode == SECCOMP_MODE_FILTER ? InstallFilterAt(program, 0, call)
                                     : call();
}

Word Seccomp(uint32_t operation, uint32_t flags, Word program, Call call) {
  if (operation == SECCOMP_SET_MODE_STRICT && flags == 0 && program == 0) {
    return InstallFilter({}, 0, call);
  }
  return operation == SECCOMP_SET_MODE_FILTER
             ? InstallFilterAt(program, flags, call)
             : call();
}

bool MayConfine(Word number) {
  return number == SYS_seccomp || number == SYS_prctl || number == SYS_chroot ||
         number == SYS_pivot_root;
}

Word MakeConfiningCall(Word number, Word a, Word b, Word c, Word d, Word e) {
  const auto call = [&] { return (*next_syscall)(number, a, b, c, d, e, 0); };
  if (number == SYS_seccomp) return Seccomp(a, b, c, call);
  if (number == SYS_prctl)
    return ControlProcess(static_cast<int>(a), b, c, call);
  return ChangeRoot(call);
}

bool MayEnd(Word number) {
  return number == SYS_exit_group || number == SYS_exit ||
         number == SYS_execve || number == SYS_execveat;
}

bool IsMainThread() {
  return MayBeUnderLaunchersFilter() ? pthread_self() == first_thread
                                     : ThreadId() == ProcessId();
}

// So that it is not taken for a kill.
Word MakeEndingCall(Word number, Word a, Word b, Word c, Word d, Word e) {
  const auto call = [&] { return (*next_syscall)(number, a, b, c, d, e, 0); };
  if (!started.load() || (number == SYS_exit && !IsMainThread())) {
    return call();
  }
  // The main thread may or may not be the last.
  const Ending exit =
      number == SYS_exit ? Ending::kUntold : Ending::kImmediateExit;
  const ScopedEnding ending(
      number == SYS_execve || number == SYS_execveat ? Ending::kExec : exit);
  return call();
}

}  // namespace

void InheritConfinement() {
  if (WasAttached()) {
    if (ThreadId() == ProcessId()) first_thread = pthread_self();
    // Or we would take ourselves to be linked into the next program too.
    loaded_by_variable = true;
    return;
  }
  first_thread = pthread_self();
  const char* preloads = VariableValue("LD_PRELOAD");
  loaded_by_variable =
      preloads != nullptr &&
      std::string_view(preloads).find(BaseName(OwnObject()->l_name)) !=
          std::string_view::npos;
  char** entry = FindVariable(kConfinedVariable);
  if (entry == nullptr || std::string_view(*entry) != kConfinedEntry) return;
  AssumeUnknownFilter();
  new_programs_are_confined.store(true);
}

bool NewProgramsAreConfined() { return new_programs_are_confined.load(); }

bool WasLoadedByVariable() { return loaded_by_variable; }

// No frame of ours may stay behind: a clone comes back on another stack.
extern "C" [[gnu::used, gnu::visibility("hidden")]] void* HeapsiftChooseSyscall(
    Word number) {
  if (MayEnd(number)) return reinterpret_cast<void*>(&MakeEndingCall);
  return MayConfine(number) ? reinterpret_cast<void*>(&MakeConfiningCall)
                            : reinterpret_cast<void*>(*next_syscall);
}
HEAPSIFT_DEFINE_DISPATCHER(syscall, HeapsiftChooseSyscall);

// Under another name, since libc declares it as variadic.
HEAPSIFT_EXPORT int WrapPrctl(int, Word, Word, Word, Word) asm("prctl");
int WrapPrctl(int option, Word a, Word b, Word c, Word d) {
  return static_cast<int>(ControlProcess(
      option, a, b, [&] { return (*next_prctl)(option, a, b, c, d); }));
}

extern "C" {

HEAPSIFT_EXPORT int chroot(const char* path) noexcept {
  return static_cast<int>(ChangeRoot([&] { return (*next_chroot)(path); }));
}

HEAPSIFT_EXPORT int pivot_root(const char* new_root, const char* old_root) {
  return static_cast<int>(
      ChangeRoot([&] { return (*next_pivot_root)(new_root, old_root); }));
}

}  // extern "C"
}  // namespace heapsift

// The exported ways to execute a program. They tell the ledger that this is no
// kill, and make sure that a program which inherits a strict seccomp filter
// hears of it. They run in children of vfork, so they keep to the stack.

#include <alloca.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <span>
#include <string_view>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "base/libc.h"
#include "base/options.h"
#include "malloc_hooks/confinement_functions.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "profiler/recorder/gate_link.h"
#include "profiler/recorder/lifecycle.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

using Strings = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                  const posix_spawnattr_t*, Strings, Strings);
using ExecuteListed = int(const char*, const char*, ...);
using TakeStrings = absl::FunctionRef<int(Strings)>;

constexpr NextFunction<int(const char*, Strings)> next_execv("execv");
constexpr NextFunction<int(const char*, Strings)> next_execvp("execvp");
constexpr NextFunction<int(const char*, Strings, Strings)> next_execve(
    "execve");
constexpr NextFunction<int(const char*, Strings, Strings)> next_execvpe(
    "execvpe");
constexpr NextFunction<int(int, Strings, Strings)> next_fexecve("fexecve");
constexpr NextFunction<int(int, const char*, Strings, Strings, int)>
    next_execveat("execveat");
constexpr NextFunction<ExecuteListed> next_execl("execl");
constexpr NextFunction<ExecuteListed> next_execlp("execlp");
constexpr NextFunction<ExecuteListed> next_execle("execle");
constexpr NextFunction<Spawn> next_spawn("posix_spawn");
constexpr NextFunction<Spawn> next_spawnp("posix_spawnp");

// Whether `environment` could bring us into a filter that we know nothing of.
bool LacksMarker(Strings environment) {
  if (!NewProgramsAreConfined()) return false;
  bool preloads = !WasLoadedByVariable();
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry == kConfinedEntry) return false;
    preloads |= entry.starts_with("LD_PRELOAD=");
  }
  return preloads;
}

int WithMarker(Strings environment, TakeStrings start) {
  if (!LacksMarker(environment)) return start(environment);
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  auto** marked = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
  std::copy_n(environment, count, marked);
  marked[count] = const_cast<char*>(kConfinedEntry);
  marked[count + 1] = nullptr;
  return start(marked);
}

// Lasts only if the exec fails. `path` may be null.
class ScopedExec {
 public:
  explicit ScopedExec(const char* path) {
    TellGate(GateMessage::kExecuting, path);
  }
  ~ScopedExec() { TellGate(GateMessage::kExecFailed); }

 private:
  ScopedEnding ending_{Ending::kExec};
};

int Execute(const char* path, Strings environment, TakeStrings execute) {
  const ScopedExec exec(path);
  return WithMarker(environment, execute);
}

int SpawnBy(NextFunction<Spawn> next, pid_t* pid, const char* path,
            const posix_spawn_file_actions_t* actions,
            const posix_spawnattr_t* attributes, Strings arguments,
            Strings environment) {
  pid_t unasked = 0;
  const bool is_gated = IsUnderGate();
  if (pid == nullptr && is_gated) pid = &unasked;
  const int error = WithMarker(environment, [&](Strings marked) {
    return (*next)(pid, path, actions, attributes, arguments, marked);
  });
  if (error == 0 && is_gated) TellGate(GateMessage::kSpawned, path, *pid);
  return error;
}

const char* FirstOf(Strings arguments) {
  return arguments != nullptr && IsUnderGate() ? arguments[0] : nullptr;
}

int Execve(const char* path, Strings arguments, Strings environment) {
  return Execute(path, environment, [&](Strings marked) {
    return (*next_execve)(path, arguments, marked);
  });
}

int Execv(const char* path, Strings arguments) {
  return Execute(path, environ, [&](Strings marked) {
    return marked == environ ? (*next_execv)(path, arguments)
                             : (*next_execve)(path, arguments, marked);
  });
}

int Execvp(const char* file, Strings arguments) {
  return Execute(file, environ, [&](Strings marked) {
    return marked == environ ? (*next_execvp)(file, arguments)
                             : (*next_execvpe)(file, arguments, marked);
  });
}

// A variadic call cannot be passed on as it is. This many words stand in for
// it, of which the callee reads only those that were given.
using Listed = std::array<char*, 64>;

// Whether a later preload wraps `next`, and so must get the call.
bool IsWrapped(NextFunction<ExecuteListed> next) {
  return ObjectAt(reinterpret_cast<void*>(*next)) != LibcObject();
}

[[gnu::noinline]] int CallListed(ExecuteListed* function, const char* path,
                                 std::span<char*> arguments,
                                 Strings environment) {
  Listed words{};
  *std::ranges::copy(arguments, words.begin()).out =
      reinterpret_cast<char*>(const_cast<char**>(environment));
  const ScopedExec exec(path);
  return std::apply([&](auto... word) { return function(path, word...); },
                    words);
}

// Takes `rest` up to and including its null, as the execl functions do, and
// then an environment if the function `takes_environment`.
int WithArguments(NextFunction<ExecuteListed> next, const char* path,
                  const char* first, va_list& rest, bool takes_environment,
                  absl::FunctionRef<int(Strings, Strings)> execute) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 2;
  while (va_arg(counted, char*) != nullptr) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  const Strings environment =
      takes_environment ? va_arg(rest, Strings) : environ;
  if (count >= Listed().size() || !IsWrapped(next) ||
      LacksMarker(environment)) {
    return execute(arguments, environment);
  }
  return CallListed(*next, path, {arguments, count}, environment);
}

}  // namespace

extern "C" {

HEAPSIFT_EXPORT int execve(const char* path, Strings arguments,
                           Strings environment) noexcept {
  return Execve(path, arguments, environment);
}

HEAPSIFT_EXPORT int execv(const char* path, Strings arguments) noexcept {
  return Execv(path, arguments);
}

HEAPSIFT_EXPORT int execvp(const char* file, Strings arguments) noexcept {
  return Execvp(file, arguments);
}

HEAPSIFT_EXPORT int execvpe(const char* file, Strings arguments,
                            Strings environment) noexcept {
  return Execute(file, environment, [&](Strings marked) {
    return (*next_execvpe)(file, arguments, marked);
  });
}

HEAPSIFT_EXPORT int fexecve(int fd, Strings arguments,
                            Strings environment) noexcept {
  return Execute(FirstOf(arguments), environment, [&](Strings marked) {
    return (*next_fexecve)(fd, arguments, marked);
  });
}

HEAPSIFT_EXPORT int execveat(int directory, const char* path, Strings arguments,
                             Strings environment, int flags) noexcept {
  return Execute(FirstOf(arguments), environment, [&](Strings marked) {
    if (*next_execveat == nullptr) {
      return static_cast<int>(
          syscall(SYS_execveat, directory, path, arguments, marked, flags));
    }
    return (*next_execveat)(directory, path, arguments, marked, flags);
  });
}

HEAPSIFT_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArguments(
      next_execl, path, first, rest, /*takes_environment=*/false,
      [&](Strings arguments, Strings) { return Execv(path, arguments); });
  va_end(rest);
  return result;
}

HEAPSIFT_EXPORT int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArguments(
      next_execlp, file, first, rest, /*takes_environment=*/false,
      [&](Strings arguments, Strings) { return Execvp(file, arguments); });
  va_end(rest);
  return result;
}

HEAPSIFT_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result =
      WithArguments(next_execle, path, first, rest, /*takes_environment=*/true,
                    [&](Strings arguments, Strings environment) {
                      return Execve(path, arguments, environment);
                    });
  va_end(rest);
  return result;
}

HEAPSIFT_EXPORT int posix_spawn(pid_t* pid, const char* path,
                                const posix_spawn_file_actions_t* actions,
                                const posix_spawnattr_t* attributes,
                                Strings arguments, Strings environment) {
  return SpawnBy(next_spawn, pid, path, actions, attributes, arguments,
                 environment);
}

HEAPSIFT_EXPORT int posix_spawnp(pid_t* pid, const char* file,
                                 const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes,
                                 Strings arguments, Strings environment) {
  return SpawnBy(next_spawnp, pid, file, actions, attributes, arguments,
                 environment);
}

}  // extern "C"
}  // namespace heapsift

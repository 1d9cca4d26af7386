#include "unwind/library_unwinders.h"

#include <unwind.h>

#include <cerrno>
#include <iterator>
#include <optional>

#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "unwind/faults/fault_guard.h"
#include "unwind/process/loaded_code.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

using UnwBacktrace = int(void**, int);
constinit UnwBacktrace* unw_backtrace = nullptr;
constinit decltype(&_Unwind_Backtrace) unwind_backtrace = nullptr;
constinit decltype(&_Unwind_GetIPInfo) unwind_get_ip_info = nullptr;

template <typename Function>
bool Bind(const link_map* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(DynamicSymbols(library).Find(name));
  return function != nullptr;
}

// Both fill `out` with return addresses and return their number.
size_t BacktraceWithLibunwind(absl::Span<uint64_t> out) {
  const int count = unw_backtrace(reinterpret_cast<void**>(out.data()),
                                  static_cast<int>(out.size()));
  return count > 0 ? count : 0;
}

size_t BacktraceWithLibgcc(absl::Span<uint64_t> out) {
  absl::Span<uint64_t> room = out;
  unwind_backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& rest = *static_cast<absl::Span<uint64_t>*>(argument);
        int interrupted = 0;
        const uint64_t pc = unwind_get_ip_info(context, &interrupted);
        if (pc == 0 || rest.empty()) return _URC_END_OF_STACK;
        rest[0] = pc + (interrupted != 0 ? 1 : 0);
        rest.remove_prefix(1);
        return _URC_NO_REASON;
      },
      &room);
  return out.size() - room.size();
}

// Nothing if the library faulted.
std::optional<size_t> Backtrace(Method method, absl::Span<uint64_t> out) {
  const int saved_errno = errno;
  std::optional<size_t> count;
  RunUnderFaultGuard([&] {
    count = method == Method::kLibunwind ? BacktraceWithLibunwind(out)
                                         : BacktraceWithLibgcc(out);
  });
  errno = saved_errno;
  return count;
}

// Neither library says why it stopped, so ask the last frame's tables.
StackEnd EndAt(Frame last, Workspace& workspace) {
  LoadedCode code(LoadedCode::kTables, workspace);
  const Rule rule = code.RuleAt(FrameAddress(last));
  // The loader's entry point, under library constructors, has no table.
  const bool in_loader_entry = rule.is_guess() && rule.module() != kNoModule &&
                               ModuleById(rule.module()).is_c_runtime;
  if (rule.kind() == Rule::kOutermost || in_loader_entry) {
    return StackEnd::kComplete;
  }
  return rule.is_guess() ? StackEnd::kNoTable : StackEnd::kBadFrame;
}

// Turns the first `count` return addresses in `workspace` into frames.
StackTrace ToStackTrace(size_t count, Workspace& workspace) {
  LoadedCode code(LoadedCode::kFramePointers, workspace);
  const absl::Span<Frame> frames = workspace.frames_with_spare();
  size_t depth = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t address = frames[i] - 1;
    if (!CanBeCode(address)) break;
    const Rule rule = code.RuleAt(address);
    if (rule.hidden()) continue;
    if (depth == workspace.frames().size()) {
      return {workspace.frames(), StackEnd::kTruncated};
    }
    frames[depth++] = rule.FrameAt(address);
  }
  return {
      {frames.data(), depth},
      depth == 0 ? StackEnd::kBadFrame : EndAt(frames[depth - 1], workspace)};
}

}  // namespace

const char* LoadUnwindLibrary(Method method) {
  // In the global scope, libunwind would take over the host's exceptions.
  const char* error = nullptr;
  const link_map* library = LoadLibrary(
      method == Method::kLibunwind ? "libunwind.so.8" : "libgcc_s.so.1", error);
  if (library == nullptr) return error;
  const bool bound =
      method == Method::kLibunwind
          ? Bind(library, "unw_backtrace", unw_backtrace)
          : Bind(library, "_Unwind_Backtrace", unwind_backtrace) &&
                Bind(library, "_Unwind_GetIPInfo", unwind_get_ip_info);
  if (!bound) return "its library lacks the functions that we call";
  EnableFaultGuard();
  // The first call initialises the library, which may allocate.
  uint64_t warm_up[4];
  return Backtrace(method, absl::MakeSpan(warm_up)) == std::size(warm_up)
             ? nullptr
             : "it could not walk a test stack";
}

StackTrace CaptureWithLibrary(Method method, Workspace& workspace) {
  const std::optional<size_t> count =
      Backtrace(method, workspace.frames_with_spare());
  return count ? ToStackTrace(*count, workspace)
               : StackTrace{{}, StackEnd::kFault};
}

}  // namespace heapsift

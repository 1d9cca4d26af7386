// A preload library that captures the stack of each allocation with both `cfi`
// and libgcc, and tallies how the two compare.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <span>
#include <utility>

#include "base/dynamic_symbols.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/differential/tally.h"
#include "unwind/process/modules.h"
#include "unwind/process/workspace.h"
#include "unwind/unwinder.h"

namespace heapsift::differential {
namespace {

constexpr size_t kMaxDepth = 1024;

// Null until the constructor has run.
constinit Tally* tally = nullptr;
constinit thread_local sigjmp_buf* leave_libgcc = nullptr;

uint64_t Add(uint64_t& counter, uint64_t amount) {
  return std::atomic_ref(counter).fetch_add(amount);
}

// libgcc's walk, by code that shares nothing with the product's `libgcc`
// method. Addresses follow the convention of Frame.
struct Reference {
  uint64_t addresses[kMaxDepth];
  size_t depth = 0;
  bool crossed_signal = false;
  bool faulted = false;
};

_Unwind_Reason_Code AddFrame(_Unwind_Context* context, void* argument) {
  Reference& reference = *static_cast<Reference*>(argument);
  int interrupted = 0;
  const uint64_t pc = _Unwind_GetIPInfo(context, &interrupted);
  if (pc == 0 || reference.depth == kMaxDepth) return _URC_END_OF_STACK;
  reference.crossed_signal |= interrupted != 0;
  reference.addresses[reference.depth++] = interrupted != 0 ? pc : pc - 1;
  return _URC_NO_REASON;
}

void OnFault(int number) {
  if (leave_libgcc != nullptr) siglongjmp(*leave_libgcc, 1);
  std::signal(number, SIG_DFL);
}

[[gnu::noinline]] void WalkWithLibgcc(Reference& reference) {
  sigjmp_buf here;
  sigjmp_buf* const outer = leave_libgcc;
  if (sigsetjmp(here, 0) == 0) {
    leave_libgcc = &here;
    _Unwind_Backtrace(AddFrame, &reference);
  } else {
    reference.faulted = true;
  }
  leave_libgcc = outer;
}

// The two walks start in different functions, and meet at `first_shared`.
std::span<const Frame> From(uint64_t first_shared,
                            std::span<const Frame> frames) {
  return frames.subspan(std::ranges::find(frames, first_shared, FrameAddress) -
                        frames.begin());
}

void DescribeFrames(std::span<const Frame> frames, Text& text) {
  constexpr size_t kMostShown = 8;
  for (const Frame frame : frames.first(std::min(frames.size(), kMostShown))) {
    const Module* module = ModuleAt(FrameAddress(frame));
    if (module == nullptr) {
      text.Append(" ", Hex{FrameAddress(frame)});
    } else {
      text.Append(" ", BaseName(module->path), "+",
                  Hex{FrameAddress(frame) - module->bias});
    }
  }
}

// Whether each frame carries the module that the loader has at its address.
bool ModulesAreCurrent(std::span<const Frame> frames) {
  return std::ranges::all_of(frames, [](Frame frame) {
    const link_map* object =
        ObjectAt(reinterpret_cast<void*>(FrameAddress(frame)));
    if (FrameModule(frame) == kNoModule) return object == nullptr;
    return object != nullptr &&
           ModuleById(FrameModule(frame)).loader_name == object->l_name;
  });
}

bool IsInPlugin(Frame frame) {
  return FrameModule(frame) != kNoModule &&
         ModuleById(FrameModule(frame)).unloadable;
}

// To land an exception, libgcc on aarch64 overwrites its own frame record.
bool IsInLibgcc(Frame frame) {
  return FrameModule(frame) != kNoModule &&
         BaseName(ModuleById(FrameModule(frame)).path).starts_with("libgcc_s");
}

bool HasTable(uint64_t address) {
  return _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address + 1)) !=
         nullptr;
}

[[gnu::noinline]] void Compare() {
  const Workspace::Lease workspace(kMaxDepth);
  if (workspace.get() == nullptr) std::abort();
  // A fault in `cfi` must stay fatal, even in a handler that interrupts libgcc.
  sigjmp_buf* const interrupted_walk = std::exchange(leave_libgcc, nullptr);
  const StackTrace trace = CaptureStack(*workspace.get());
  Reference reference;
  WalkWithLibgcc(reference);
  leave_libgcc = interrupted_walk;

  const auto caller = reinterpret_cast<uint64_t>(__builtin_return_address(0));
  const auto ours = From(caller - 1, trace.frames);
  const auto theirs = From(caller - 1, {reference.addresses, reference.depth});
  const size_t shared =
      std::ranges::mismatch(ours, theirs, {}, FrameAddress).in1 - ours.begin();

  Verdict verdict = kAgree;
  if (shared == 0 || shared < std::min(ours.size(), theirs.size()) ||
      !ModulesAreCurrent(ours)) {
    verdict = kFramesDiffer;
  } else if (kHasLinkRegister &&
             (reference.faulted || trace.end != StackEnd::kComplete) &&
             std::ranges::any_of(ours.first(shared), IsInLibgcc)) {
    verdict = kInsideThrow;
  } else if (kHasLinkRegister && trace.end == StackEnd::kComplete &&
             shared < ours.size() && reference.crossed_signal &&
             !HasTable(theirs.back())) {
    verdict = kLibgccStopsInStub;
  } else if (reference.faulted) {
    verdict = kLibgccFaults;
  } else if (ours.size() != theirs.size()) {
    verdict = shared < ours.size() ? kCfiGoesFurther : kLibgccGoesFurther;
  } else if (trace.end != StackEnd::kComplete) {
    verdict = kBothStopEarly;
  }
  Add(tally->frames, shared);
  Add(tally->stacks_through_signals, reference.crossed_signal ? 1 : 0);
  Add(tally->stacks_through_plugins,
      std::ranges::any_of(ours, IsInPlugin) ? 1 : 0);
  const uint64_t index = Add(tally->stacks[verdict], 1);
  if (verdict == kAgree || index >= Tally::kMostExamples) return;

  Text text(tally->examples[verdict][index], sizeof(Tally::Example));
  text.Append("both:");
  DescribeFrames(ours.first(shared).last(std::min<size_t>(shared, 8)), text);
  text.Append("; cfi, with StackEnd ", static_cast<uint64_t>(trace.end), ":");
  DescribeFrames(ours.subspan(shared), text);
  text.Append("; libgcc:");
  DescribeFrames(theirs.subspan(shared), text);
}

[[gnu::constructor]] void Start() {
  const char* path = std::getenv(kTallyVariable);
  const int fd = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
  void* mapped =
      mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(fd);
  // No module is hidden, so that frames interrupted in this one are compared.
  InitializeModules(nullptr);
  SelectMethod(Method::kCfi);
  struct sigaction action {};
  action.sa_handler = OnFault;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  // libgcc's first walk initialises it, which is not safe in a signal handler.
  Reference warm_up;
  WalkWithLibgcc(warm_up);
  tally = static_cast<Tally*>(mapped);
}

// The allocator that the program would have used: jemalloc, in Redis.
template <auto& function>
auto* Next(const char* name) {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr) next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(&function)>(next.load());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void CompareUnwinders() {
  if (tally == nullptr) return;
  const int saved_errno = errno;
  Compare();
  errno = saved_errno;
}

void* malloc(size_t size) noexcept {
  CompareUnwinders();
  return Next<::malloc>("malloc")(size);
}

void* calloc(size_t count, size_t size) noexcept {
  CompareUnwinders();
  return Next<::calloc>("calloc")(count, size);
}

void* realloc(void* block, size_t size) noexcept {
  CompareUnwinders();
  return Next<::realloc>("realloc")(block, size);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace heapsift::differential

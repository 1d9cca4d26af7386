#include "profiler/recorder/python.h"

#include <pthread.h>

#include <algorithm>

#include "profiler/process/options.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/runtimes/python_interpreter.h"
#include "profiler/runtimes/python_splice.h"
#include "unwind/process/modules.h"
#include "unwind/process/probed_memory.h"
#include "unwind/process/thread_stack.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit std::atomic<const link_map*> python_object = nullptr;
constinit PythonInterpreter python;
constinit NamedFrames named_frames;

// Apart, so that its frame and the walker's are never stacked.
[[gnu::noinline]] StackTrace AddPythonFrames(const StackTrace& native,
                                             absl::Span<const uint64_t> ends,
                                             Workspace& workspace) {
  // Only a frame in it proves that the interpreter is still loaded. At its end,
  // it frees the states of threads that may still be running.
  if (std::ranges::find(native.frames, python.build.module, FrameModule) ==
          native.frames.end() ||
      python.is_finalizing() != 0)
    return native;
  const auto thread_state =
      reinterpret_cast<uint64_t>(python.this_thread_state());
  if (thread_state == 0) return native;
  ScatteredMemory memory(ThreadStack::Current().trusted(),
                         workspace.interpreter_pages);
  named_frames.SetEpoch(own_tables.sites().frames().epoch());
  const PythonStack stack = ReadPythonStack(
      python.build, memory, thread_state, pthread_self(),
      [](std::string_view function, std::string_view file, uint32_t line) {
        return own_tables.sites().frames().Intern(function, file, line);
      },
      named_frames, workspace.interpreter_text, workspace.interpreter_frames());
  if (stack.end == StackEnd::kBadFrame)
    own_tables.CountRuntimeLoss(&v2::Runtimes::unread_python_stacks);
  return SplicePythonStack(python.build, native, ends, stack,
                           workspace.merged_frames());
}

}  // namespace

constinit std::atomic<bool> reads_python_frames = false;

void AttachToPython(const link_map* object) {
  if (object == nullptr || PythonObject() != nullptr) return;
  PythonInterpreter found = DescribePython(object);
  const link_map* none = nullptr;
  if (found.state == PythonState::kAbsent ||
      !python_object.compare_exchange_strong(none, object))
    return;
  const Options& options = ProfilerOptions();
  // gperftools' format has no names.
  if (options.python == PythonScope::kOff || !options.heap_profile.empty())
    found.state = PythonState::kOff;
  const Module* module = found.state == PythonState::kFramesOnly
                             ? ModuleAt(found.build.evaluator.begin)
                             : nullptr;
  if (module != nullptr) {
    found.build.module = module->id;
    HoldModules({MakeFrame(module->id, 0)});
    python = found;
    reads_python_frames.store(true);
  } else if (found.state == PythonState::kFramesOnly) {
    found.state = PythonState::kUnknownBuild;
  }
  own_tables.SetRuntimeFact(&v2::Runtimes::python_version, found.version);
  // Until it maps an arena, which shows that it has an allocator of its own.
  SetPythonState(module != nullptr ? PythonState::kOverMalloc : found.state);
}

const link_map* PythonObject() { return python_object.load(); }

PythonState CurrentPythonState() {
  return static_cast<PythonState>(
      Load(own_tables.records().header().runtimes.python_state));
}

void SetPythonState(PythonState state) {
  own_tables.SetRuntimeFact(&v2::Runtimes::python_state,
                            static_cast<uint64_t>(state));
}

StackTrace CaptureWithPython(Workspace& workspace) {
  const Method method = CurrentMethod();
  if (method != Method::kCfi && method != Method::kFp)
    return AddPythonFrames(CaptureStack(workspace), {}, workspace);
  const StackTrace native = CaptureStackWithEnds(workspace);
  return AddPythonFrames(
      native, {workspace.frame_ends().data(), native.frames.size()}, workspace);
}

}  // namespace heapsift

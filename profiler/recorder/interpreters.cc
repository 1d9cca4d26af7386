#include "profiler/recorder/interpreters.h"

#include <algorithm>

#include "base/sparse.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/stacks/splice.h"
#include "unwind/process/modules.h"
#include "unwind/process/probed_memory.h"
#include "unwind/process/thread_stack.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

struct Interpreter {
  std::atomic<ScriptReader*> reader = nullptr;  // Set last.
  ModuleId module = kNoModule;
};

constinit ByRuntime<Interpreter> interpreters;
HEAPSIFT_SPARSE constinit NamedFrames named_frames;

// Apart, so that its frame and the walker's are never stacked.
[[gnu::noinline]] StackTrace AddScriptFrames(RuntimeId runtime,
                                             const StackTrace& native,
                                             absl::Span<const uint64_t> ends,
                                             Workspace& workspace) {
  const Interpreter& interpreter = interpreters[runtime];
  FrameTable& frames = own_tables.sites().frames();
  ScatteredMemory memory(ThreadStack::Current().trusted(),
                         workspace.interpreter_pages);
  named_frames.SetEpoch(frames.epoch());
  const ScriptStack script = interpreter.reader.load()(
      {native, interpreter.module, memory,
       [&](std::string_view function, std::string_view file, uint32_t line) {
         return frames.Intern(runtime, function, file, line);
       },
       named_frames, workspace.interpreter_text,
       workspace.interpreter_frames()});
  if (script.end == StackEnd::kBadFrame)
    own_tables.fields().CountUnreadStack(runtime);
  // Where one interpreter runs inside another, the two buffers take turns.
  const absl::Span<Frame> merged = workspace.merged_frames();
  return SpliceScriptStack(
      interpreter.module, native, ends, script,
      native.frames.data() == merged.data() ? workspace.frames() : merged);
}

}  // namespace

constinit std::atomic<bool> reads_scripts = false;

void StartReadingScripts(RuntimeId runtime, ModuleId interpreter,
                         ScriptReader* reader) {
  HoldModules({MakeFrame(interpreter, 0)});
  interpreters[runtime].module = interpreter;
  interpreters[runtime].reader.store(reader);
  reads_scripts.store(true);
}

RuntimeState CurrentState(RuntimeId runtime) {
  return static_cast<RuntimeState>(
      Load(v2::ReportOf(own_tables.records().header(), runtime).state));
}

void ReportState(RuntimeId runtime, RuntimeState state) {
  own_tables.fields().Report(runtime, &v2::RuntimeReport::state,
                             static_cast<uint64_t>(state));
}

StackTrace CaptureWithScripts(Workspace& workspace) {
  const Method method = CurrentMethod();
  const bool has_ends = method == Method::kCfi || method == Method::kFp;
  StackTrace stack =
      has_ends ? CaptureStackWithEnds(workspace) : CaptureStack(workspace);
  absl::Span<const uint64_t> ends = {workspace.frame_ends().data(),
                                     has_ends ? stack.frames.size() : 0};
  for (const RuntimeId runtime : kRuntimeIds) {
    const Interpreter& interpreter = interpreters[runtime];
    if (interpreter.reader.load() == nullptr ||
        std::ranges::find(stack.frames, interpreter.module, FrameModule) ==
            stack.frames.end())
      continue;
    stack = AddScriptFrames(runtime, stack, ends, workspace);
    ends = {};
  }
  return stack;
}

}  // namespace heapsift

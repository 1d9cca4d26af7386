// Recognises CPython by what it exports, and finds a thread's state in it.

#include "runtimes/python/driver.h"

#include <pthread.h>

#include <cstring>
#include <string_view>

#include "base/dynamic_symbols.h"
#include "profiler/stacks/thread_locals.h"
#include "runtimes/python/allocator.h"
#include "runtimes/python/frames.h"

namespace heapsift {
namespace {

constexpr std::string_view kEvaluator = "_PyEval_EvalFrameDefault";

constinit PythonBuild build;
constinit AddressRange evaluator;
// Neither takes a lock.
void* (*this_thread_state)() = nullptr;
int (*is_finalizing)() = nullptr;
// From 3.15 the first reads this variable, and so is not called.
constinit ThreadLocalPointer thread_state_variable;

uint64_t VersionOf(const DynamicSymbols& symbols) {
  if (const void* version = symbols.Find("Py_Version"))
    return *static_cast<const uint64_t*>(version);
  // Before 3.11, by a function that each added.
  if (symbols.Find("PyIter_Send") != nullptr) return RuntimeVersion(3, 10);
  return symbols.Find("PyCMethod_New") != nullptr ? RuntimeVersion(3, 9) : 0;
}

// From 3.13, the runtime starts with a table of offsets for debuggers.
RuntimeState CheckAgainstTable(const DynamicSymbols& symbols,
                               const PythonLayout& layout) {
  struct Words {
    uint8_t top;
    uint8_t previous;
    uint8_t file;
  };
  constexpr Words kWordsSince13[] = {{23, 29, 35}, {26, 32, 40}, {26, 40, 48}};
  static_assert(std::end(kPythonLayouts)[-1].minor ==
                12 + std::size(kWordsSince13));
  const auto* table = static_cast<const uint64_t*>(symbols.Find("_PyRuntime"));
  if (table == nullptr || memcmp(table, "xdebugpy", sizeof *table) != 0)
    return RuntimeState::kUnknownBuild;
  if (table[2] != 0) return RuntimeState::kFreeThreaded;
  const Words& words = kWordsSince13[layout.minor - 13];
  return table[words.top] == layout.top &&
                 table[words.previous] == layout.previous &&
                 table[words.file] == layout.file
             ? RuntimeState::kOverMalloc
             : RuntimeState::kUnknownBuild;
}

// A program that links libpython may have copied the object into itself.
uint64_t AddressOfType(const DynamicSymbols& symbols, std::string_view name) {
  void* first = FindDefinition(FirstObject(), name).address;
  return reinterpret_cast<uint64_t>(first != nullptr ? first
                                                     : symbols.Find(name));
}

// It counts as over malloc until it maps an arena.
RuntimeBuild Examine(const link_map* python) {
  const DynamicSymbols symbols(python);
  const uint64_t version = VersionOf(symbols);
  const PythonLayout* layout = PythonLayoutFor(version);
  // The last makes every object longer.
  if (layout == nullptr ||
      (layout->minor < 13 && symbols.Find("_Py_PrintReferences") != nullptr))
    return {version};
  build = {.layout = layout,
           .code_type = AddressOfType(symbols, "PyCode_Type"),
           .string_type = AddressOfType(symbols, "PyUnicode_Type"),
           .bytes_type = AddressOfType(symbols, "PyBytes_Type")};
  const Elf64_Sym& symbol = *symbols.FindSymbol(kEvaluator);
  const uint64_t start = python->l_addr + symbol.st_value;
  evaluator = {start, start + symbol.st_size};
  Definition{python, symbols.Find("PyGILState_GetThisThreadState")}.BindTo(
      this_thread_state);
  Definition{python, symbols.Find(layout->minor < 13 ? "_Py_IsFinalizing"
                                                     : "Py_IsFinalizing")}
      .BindTo(is_finalizing);
  if (this_thread_state == nullptr || is_finalizing == nullptr)
    return {version};
  if (layout->minor >= 15 && !thread_state_variable.LookIn(python))
    return {version};
  return {version, layout->minor < 13 ? RuntimeState::kOverMalloc
                                      : CheckAgainstTable(symbols, *layout)};
}

uint64_t FindThreadState(Memory& memory) {
  if (build.layout->minor < 15)
    return reinterpret_cast<uint64_t>(this_thread_state());
  return thread_state_variable.Find(memory, [&](uint64_t state) {
    pthread_t thread = {};
    return memory.Read(state + build.layout->thread_id, thread) &&
           thread == pthread_self();
  });
}

ScriptStack ReadFrames(const ScriptRequest& request) {
  // At its end, it frees the states of threads that may still be running.
  if (is_finalizing() != 0) return {};
  const uint64_t thread_state = FindThreadState(request.memory);
  if (thread_state == 0) return {};
  ScriptStack stack =
      ReadPythonStack(build, request, thread_state, pthread_self());
  stack.evaluator.code = evaluator;
  return stack;
}

bool IsTellingSize(size_t size) {
  return size == kPythonFrameChunk || IsSizeOfPythonArena(size);
}

bool NoteMapping(const link_map* python, size_t size) {
  return NotePythonMapping(python, *build.layout, size);
}

}  // namespace

constinit const RuntimeDriver kPythonDriver = {.symbol = kEvaluator,
                                               .is_telling_size = IsTellingSize,
                                               .examine = Examine,
                                               .read_frames = ReadFrames,
                                               .note_mapping = NoteMapping,
                                               .catch_up = HookRunningPython};

}  // namespace heapsift

#include "profiler/runtimes/python_interpreter.h"

#include <cstring>
#include <string_view>

#include "base/dynamic_symbols.h"

namespace heapsift {
namespace {

using v2::PythonState;

uint64_t VersionOf(const DynamicSymbols& symbols) {
  if (const void* version = symbols.Find("Py_Version"))
    return *static_cast<const uint64_t*>(version);
  // Before 3.11, by a function that each added.
  if (symbols.Find("PyIter_Send") != nullptr) return 0x030a0000;
  return symbols.Find("PyCMethod_New") != nullptr ? 0x03090000 : 0;
}

// From 3.13, the runtime starts with a table of offsets for debuggers.
PythonState CheckAgainstTable(const DynamicSymbols& symbols,
                              const PythonLayout& layout) {
  const auto* table = static_cast<const uint64_t*>(symbols.Find("_PyRuntime"));
  if (table == nullptr || memcmp(table, "xdebugpy", sizeof *table) != 0)
    return PythonState::kUnknownBuild;
  if (table[2] != 0) return PythonState::kFreeThreaded;
  const bool is_first = layout.minor == 13;
  return table[is_first ? 23 : 26] == layout.top &&
                 table[is_first ? 29 : 32] == layout.previous &&
                 table[is_first ? 35 : 40] == layout.file
             ? PythonState::kFramesOnly
             : PythonState::kUnknownBuild;
}

// A program that links libpython may have copied the object into itself.
uint64_t AddressOfType(const DynamicSymbols& symbols, std::string_view name) {
  void* first = FindDefinition(FirstObject(), name).address;
  return reinterpret_cast<uint64_t>(first != nullptr ? first
                                                     : symbols.Find(name));
}

}  // namespace

PythonInterpreter DescribePython(const link_map* object) {
  const DynamicSymbols symbols(object);
  const Elf64_Sym* evaluator = symbols.FindSymbol("_PyEval_EvalFrameDefault");
  if (evaluator == nullptr) return {};
  PythonInterpreter python = {.version = VersionOf(symbols),
                              .state = PythonState::kUnknownBuild,
                              .build = {}};
  const uint64_t start = object->l_addr + evaluator->st_value;
  python.build = {.layout = PythonLayoutFor(python.version),
                  .code_type = AddressOfType(symbols, "PyCode_Type"),
                  .string_type = AddressOfType(symbols, "PyUnicode_Type"),
                  .bytes_type = AddressOfType(symbols, "PyBytes_Type"),
                  .evaluator = {start, start + evaluator->st_size}};
  const PythonLayout* layout = python.build.layout;
  // The last makes every object longer.
  if (layout == nullptr ||
      (layout->minor < 13 && symbols.Find("_Py_PrintReferences") != nullptr))
    return python;
  Definition{object, symbols.Find("PyGILState_GetThisThreadState")}.BindTo(
      python.this_thread_state);
  Definition{object, symbols.Find(layout->minor < 13 ? "_Py_IsFinalizing"
                                                     : "Py_IsFinalizing")}
      .BindTo(python.is_finalizing);
  if (python.this_thread_state == nullptr || python.is_finalizing == nullptr)
    return python;
  python.state = layout->minor < 13 ? PythonState::kFramesOnly
                                    : CheckAgainstTable(symbols, *layout);
  return python;
}

}  // namespace heapsift

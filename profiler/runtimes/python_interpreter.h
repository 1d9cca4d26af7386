// Recognises CPython among the loaded objects, by what it exports.

#ifndef HEAPSIFT_PROFILER_RUNTIMES_PYTHON_INTERPRETER_H_
#define HEAPSIFT_PROFILER_RUNTIMES_PYTHON_INTERPRETER_H_

#include <link.h>

#include <cstdint>

#include "profiler/format/version2.h"
#include "profiler/runtimes/python_frames.h"

namespace heapsift {

struct PythonInterpreter {
  uint64_t version = 0;  // As Py_Version.
  // kFramesOnly if its frames can be read, and otherwise the reason why not.
  v2::PythonState state = v2::PythonState::kAbsent;
  PythonBuild build;
  // Neither takes a lock.
  void* (*this_thread_state)() = nullptr;
  int (*is_finalizing)() = nullptr;
};

// Fills in all but the module's id. `object` must stay loaded during the call.
PythonInterpreter DescribePython(const link_map* object);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RUNTIMES_PYTHON_INTERPRETER_H_

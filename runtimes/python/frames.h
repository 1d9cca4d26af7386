// Reads one thread's Python frames.
//
// Only that thread may do it. Its frames cannot change meanwhile, and they keep
// their code objects alive, so it needs no GIL. A frame is known by the
// content of its names and its line table, since a new code object often gets
// the addresses of one that was freed.

#ifndef HEAPSIFT_RUNTIMES_PYTHON_FRAMES_H_
#define HEAPSIFT_RUNTIMES_PYTHON_FRAMES_H_

#include <cstdint>

#include "profiler/stacks/script_stack.h"
#include "runtimes/python/layout.h"

namespace heapsift {

struct PythonBuild {
  const PythonLayout* layout = nullptr;
  // The addresses of type objects.
  uint64_t code_type = 0;
  uint64_t string_type = 0;
  uint64_t bytes_type = 0;
};

// Trusts nothing that it reads. `thread` is a pthread_t.
ScriptStack ReadPythonStack(const PythonBuild& build,
                            const ScriptRequest& request, uint64_t thread_state,
                            uint64_t thread);

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_PYTHON_FRAMES_H_

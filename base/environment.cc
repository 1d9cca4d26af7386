#include "base/environment.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdint>

#include "base/system.h"

namespace heapsift {

char** Environment() {
  if (environ != nullptr) return environ;
  // The kernel put argc, argv, a null and the environment on the stack.
  auto* argc = reinterpret_cast<uintptr_t*>(InitialStackPointer());
  return reinterpret_cast<char**>(argc + 1 + *argc + 1);
}

bool IsSecureExecution() { return getauxval(AT_SECURE) != 0; }

}  // namespace heapsift

#include "base/environment.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "base/parse.h"
#include "base/permanent_memory.h"
#include "base/system.h"

namespace heapsift {

char** Environment() {
  if (environ != nullptr) return environ;
  // The kernel put argc, argv, a null and the environment on the stack.
  auto* argc = reinterpret_cast<uintptr_t*>(InitialStackPointer());
  return reinterpret_cast<char**>(argc + 1 + *argc + 1);
}

char** FindVariable(std::string_view name) {
  for (char** entry = Environment(); *entry != nullptr; ++entry) {
    if (**entry != name[0]) continue;
    std::string_view text = *entry;
    if (TakeUntil(text, '=') == name && (*entry)[name.size()] == '=') {
      return entry;
    }
  }
  return nullptr;
}

const char* VariableValue(std::string_view name) {
  char** entry = FindVariable(name);
  return entry != nullptr ? *entry + name.size() + 1 : nullptr;
}

void AddVariable(std::string_view entry) {
  char** old = Environment();
  size_t count = 0;
  while (old[count] != nullptr) ++count;
  auto** grown =
      static_cast<const char**>(AllocatePermanent((count + 2) * sizeof(char*)));
  if (grown == nullptr) return;
  *std::copy_n(old, count, grown) = CopyPermanent(entry).data();
  environ = const_cast<char**>(grown);
}

bool IsSecureExecution() { return getauxval(AT_SECURE) != 0; }

}  // namespace heapsift

// A program with no C++ runtime, which loads a C++ plugin privately, as Python
// does. Usage: c_host PLUGIN [FUNCTION].

#include <dlfcn.h>

#include "tests/harness/subject.h"

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  // Some allocators bring one in.
  if (dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
    std::puts("no C++ runtime");
  }
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  REQUIRE(plugin != nullptr);
  void* check = dlsym(plugin, argc > 2 ? argv[2] : "CheckNewFailures");
  REQUIRE(check != nullptr);
  reinterpret_cast<void (*)()>(check)();
}

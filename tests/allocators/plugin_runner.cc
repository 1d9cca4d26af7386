// Loads a plugin, and runs its main with the remaining arguments.
// Usage: plugin_runner now|lazy|deep PLUGIN [ARGUMENT...].

#include <dlfcn.h>

#include <string_view>

#include "tests/harness/subject.h"

int main(int argc, char** argv) {
  REQUIRE(argc >= 3);
  const std::string_view mode = argv[1];
  void* plugin = dlopen(argv[2], (mode == "now" ? RTLD_NOW : RTLD_LAZY) |
                                     (mode == "deep" ? RTLD_DEEPBIND : 0));
  REQUIRE(plugin != nullptr);
  auto* run = reinterpret_cast<int (*)(int, char**)>(dlsym(plugin, "main"));
  REQUIRE(run != nullptr);
  return run(argc - 2, argv + 2);
}

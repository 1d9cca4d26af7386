// Uses two plugins at one address. Usage: plugin_swapper OLDER NEWER

#include <dlfcn.h>

#include "tests/harness/subject.h"

SITE void* UsePlugin(const char* path, size_t size) {
  void* plugin = dlopen(path, RTLD_NOW);
  REQUIRE(plugin != nullptr);
  void* entry = dlsym(plugin, "PluginEntry");
  if (size != 0) reinterpret_cast<void (*)(size_t)>(entry)(size);
  REQUIRE(dlclose(plugin) == 0);
  return entry;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  // Whatever the profiler maps for its first samples could take the address.
  UsePlugin(argv[1], 0);
  void* const address = UsePlugin(argv[1], 1111);
  REQUIRE(UsePlugin(argv[2], 2222) == address);
}

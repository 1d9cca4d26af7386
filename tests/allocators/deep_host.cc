// Loads a plugin with RTLD_DEEPBIND, and prints its own mappings.
// Usage: deep_host PLUGIN.

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "tests/harness/subject.h"

SITE void* MakeInHost() { return heapsift::subject::Opaque(malloc(100)); }

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  void* plugin = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);
  REQUIRE(plugin != nullptr);
  auto* run = reinterpret_cast<void* (*)(void*)>(dlsym(plugin, "RunPlugin"));
  free(run(MakeInHost()));
  std::cout << std::ifstream("/proc/self/maps").rdbuf();
}

// Does in seconds what a service does in weeks, and then starts to leak.

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdint>

#include "tests/harness/subject.h"

namespace heapsift::subject {

constexpr size_t kChurnBytes = 16 << 20;

// The bits of `path` choose the frames.
// NOLINTBEGIN(misc-no-recursion)
SITE void Descend(uint32_t path, int depth);
SITE void Left(uint32_t path, int depth) { Descend(path, depth); }
SITE void Right(uint32_t path, int depth) { Descend(path, depth); }
SITE void Descend(uint32_t path, int depth) {
  if (depth == 0) return Churn(kChurnBytes);
  (path % 2 == 0 ? Left : Right)(path / 2, depth - 1);
}
// NOLINTEND(misc-no-recursion)

SITE void LateLeak() { Leak(200 << 20); }

namespace {

void UseAMillionStacks() {
  for (uint32_t path = 0; path < 1 << 20; ++path) Descend(path, 20);
  LateLeak();
}

template <typename Function = void()>
Function* Find(void* library, const char* name) {
  void* function = dlsym(library, name);
  REQUIRE(function != nullptr);
  return reinterpret_cast<Function*>(function);
}

void ReloadAPlugin() {
  const char* path = std::getenv("PLUGIN");
  for (int i = 0; i < 20'000; ++i) {
    void* plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin != nullptr);
    const auto work = Find(plugin, "PluginWork");
    work();
    dlclose(plugin);
    // So that the next load lands elsewhere.
    REQUIRE(mmap(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(work) &
                                         ~uintptr_t{4095}),
                 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                 0) != MAP_FAILED);
  }
  Find(dlopen(path, RTLD_NOW), "PluginLeak")();
}

void StartAndStopSessions() {
  for (int i = 0; i < 200; ++i) {
    Find<void(const char*)>(RTLD_DEFAULT, "HeapProfilerStart")("session");
    Churn(100);
    Find(RTLD_DEFAULT, "HeapProfilerStop")();
  }
  LateLeak();
  usleep(1'300'000);
  dprintf(STDOUT_FILENO, "waiting\n");
  pause();
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(argc, argv,
                     {{"stacks", UseAMillionStacks},
                      {"plugins", ReloadAPlugin},
                      {"sessions", StartAndStopSessions}});
}

#include "malloc_hooks/program_inspection.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/dynamic_symbols.h"
#include "profiler/sampling/sampler.h"

namespace heapsift {

const link_map* ObjectWithEarlierMalloc() {
  const link_map* object = FindDefinition(FirstObject(), "malloc").object;
  return object != OwnObject() ? object : nullptr;
}

bool MallocReachesUs() {
  const Sampler saved = std::exchange(thread_sampler, Sampler::FarFromSample());
  const uint64_t before = thread_sampler.countdown();
  free(malloc(1));
  return std::exchange(thread_sampler, saved).countdown() != before;
}

bool ProgramImports(std::initializer_list<std::string_view> prefixes) {
  for (const link_map* object = FirstObject(); object != nullptr;
       object = object->l_next) {
    const DynamicSymbols symbols(object);
    for (const std::string_view prefix : prefixes) {
      if (symbols.ImportsNameStartingWith(prefix)) return true;
    }
  }
  return false;
}

bool ProgramImportsExactly(std::initializer_list<std::string_view> names) {
  const link_map* own = OwnObject();
  for (const link_map* object = FirstObject(); object != nullptr;
       object = object->l_next) {
    const DynamicSymbols symbols(object);
    for (const std::string_view name : names) {
      if (object != own && symbols.Imports(name)) return true;
    }
  }
  return false;
}

bool ProgramCalls(Family family) {
  return std::ranges::any_of(kHooks, [family](const Hook& hook) {
    return hook.family == family && ProgramImportsExactly({hook.name});
  });
}

bool ProgramLoadsLibraries() {
  return ProgramImportsExactly({"dlopen", "dlmopen"});
}

bool ProgramExitsByItself() {
  const DynamicSymbols executable(FirstObject());
  return executable.FindSymbol("_cgo_topofstack") != nullptr ||
         !executable.Imports("__libc_start_main");
}

}  // namespace heapsift

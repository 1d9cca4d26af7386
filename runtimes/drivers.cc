#include "runtimes/drivers.h"

#include <atomic>
#include <cstdint>

#include "base/dynamic_symbols.h"
#include "profiler/process/options.h"
#include "profiler/recorder/interpreters.h"
#include "profiler/recorder/own_tables.h"
#include "runtimes/driver.h"
#include "runtimes/python/driver.h"
#include "runtimes/ruby/driver.h"
#include "runtimes/table.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

constexpr ByRuntime<const RuntimeDriver*> kDrivers = {&kPythonDriver,
                                                      &kRubyDriver};

constinit ByRuntime<std::atomic<const link_map*>> interpreters = {};
// The dynamic section of the last object that mapped a telling size. A host
// that is no such interpreter then pays for one search, and not one a mapping.
constinit ByRuntime<std::atomic<const void*>> last_searched = {};

// Takes `object` as the runtime's interpreter, if it is one and there is none
// yet. It must stay loaded during the call.
void Adopt(RuntimeId runtime, const link_map* object,
           const DynamicSymbols& symbols) {
  const RuntimeDriver& driver = *kDrivers[runtime];
  const void* inside = symbols.Find(driver.symbol);
  const link_map* none = nullptr;
  if (inside == nullptr ||
      !interpreters[runtime].compare_exchange_strong(none, object))
    return;
  RuntimeBuild build = driver.examine(object);
  const Options& options = ProfilerOptions();
  // gperftools' format has no names.
  if (options.runtimes[runtime] == RuntimeScope::kOff ||
      !options.heap_profile.empty())
    build.state = RuntimeState::kOff;
  if (AreFramesRead(build.state)) {
    if (const Module* module = ModuleAt(reinterpret_cast<uint64_t>(inside))) {
      StartReadingScripts(runtime, module->id, driver.read_frames);
    } else {
      build.state = RuntimeState::kUnknownBuild;
    }
  }
  own_tables.fields().Report(runtime, &v2::RuntimeReport::version,
                             build.version);
  ReportState(runtime, build.state);
}

void AdoptForAny(const link_map* object) {
  const DynamicSymbols symbols(object);
  for (const RuntimeId runtime : kRuntimeIds) Adopt(runtime, object, symbols);
}

}  // namespace

void FindRuntimesAtStart() {
  for (const link_map* at = FirstObject(); at != nullptr;
       at = NextInSearchOrder(at))
    AdoptForAny(at);
}

void FindRunningRuntimes() {
  for (const link_map* at = FirstObject(); at != nullptr; at = at->l_next)
    AdoptForAny(at);
  for (const RuntimeId runtime : kRuntimeIds) {
    if (kDrivers[runtime]->catch_up != nullptr &&
        AreFramesRead(CurrentState(runtime)))
      kDrivers[runtime]->catch_up(interpreters[runtime].load());
  }
}

bool NoteMappingForRuntimes(const link_map* caller, size_t size) {
  bool is_sampled = false;
  for (const RuntimeId runtime : kRuntimeIds) {
    const RuntimeDriver& driver = *kDrivers[runtime];
    if (!driver.is_telling_size(size) || caller == nullptr) continue;
    if (interpreters[runtime].load() == nullptr &&
        last_searched[runtime].load() != caller->l_ld) {
      last_searched[runtime].store(caller->l_ld);
      Adopt(runtime, caller, DynamicSymbols(caller));
    }
    is_sampled |= driver.note_mapping != nullptr &&
                  caller == interpreters[runtime].load() &&
                  AreFramesRead(CurrentState(runtime)) &&
                  driver.note_mapping(caller, size);
  }
  return is_sampled;
}

}  // namespace heapsift

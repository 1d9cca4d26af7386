#include "malloc_hooks/startup.h"

#include <cxxabi.h>
#include <pthread.h>

#include <cerrno>

#include "base/dynamic_symbols.h"
#include "base/environment.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/options.h"
#include "base/private_stack.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/operator_routes.h"
#include "profiler/dump.h"
#include "profiler/profiler.h"
#include "unwind/default_method.h"
#include "unwind/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit Options options;
constinit Lock start_lock;

Method WantedMethod() { return options.method.value_or(DefaultMethod()); }

void StartOnce() {
  // The host may interpose a function that we call, and allocate in it.
  if (start_lock.HeldByThisThread()) return;
  const BusyScope busy;
  const LockHolder holder(start_lock);
  if (started.load()) return;
  BindAllocators();
  InitializeModules(OwnObject());
  RouteOperators();
  RememberStderr();
  if (IsSecureExecution()) {
    // Whoever started a setuid program must not get files out of it.
    options.sample_bytes = 0;
  } else {
    ReadOptions(Environment(), options);
  }
  // Until our constructor has loaded a library, cfi stands in for it.
  if (!NeedsLibrary(WantedMethod())) SelectMethod(WantedMethod());
  StartProfiler(options);
  started.store(true, std::memory_order_release);
}

[[gnu::constructor]] void FinishStarting() {
  const int saved_errno = errno;
  EnsureStarted();
  {
    // What we allocate here is not the program's.
    const BusyScope busy;
    if (NeedsLibrary(WantedMethod())) SelectMethod(WantedMethod());
    pthread_atfork(nullptr, nullptr, RestartProfilerInChild);
    // Registered before the loader's handler and tied to no library, so it runs
    // after every destructor, and their frees are counted.
    abi::__cxa_atexit([](void*) { DumpAtExit(); }, nullptr, nullptr);
  }
  if (options.verbose) {
    Log("method ", MethodName(CurrentMethod()), ", sample interval ",
        options.sample_bytes, " bytes, allocator ",
        Plain{AllocatorObject()->l_name}, ", profiles in ",
        Plain{options.output.text});
  }
  errno = saved_errno;
}

}  // namespace

constinit std::atomic<bool> started = false;

void Start() {
  if (!RunOnPrivateStack(StartOnce)) StartOnce();
}

}  // namespace heapsift

// Start-up comes in two steps. The first runs inside the first call into the
// library, which may precede every constructor; the second is our constructor,
// for what must not be done inside malloc.
//
// Under `heapsift attach` it is all in the constructor. The program's threads
// run meanwhile, but none can reach us before we bind it, and none can load or
// unload a library while dlopen runs a constructor.

#include <cxxabi.h>

#include <cerrno>

#include "base/dynamic_symbols.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/launcher.h"
#include "base/libc.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/options.h"
#include "base/private_stack.h"
#include "base/system.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/attach/late_binding.h"
#include "malloc_hooks/attach/request.h"
#include "malloc_hooks/backend.h"
#include "malloc_hooks/confinement_functions.h"
#include "malloc_hooks/deep_binding.h"
#include "malloc_hooks/gperftools/environment.h"
#include "malloc_hooks/guarded_allocator.h"
#include "malloc_hooks/operators/operator_routes.h"
#include "malloc_hooks/own_function_binding.h"
#include "malloc_hooks/program_inspection.h"
#include "malloc_hooks/reuse_check.h"
#include "malloc_hooks/started.h"
#include "malloc_hooks/startup/dump_signal.h"
#include "profiler/process/busy.h"
#include "profiler/process/options.h"
#include "profiler/recorder/lifecycle.h"
#include "profiler/recorder/own_ledger.h"
#include "profiler/recorder/own_tables.h"
#include "profiler/recorder/profiles.h"
#include "runtimes/drivers.h"
#include "unwind/default_method.h"
#include "unwind/process/modules.h"
#include "unwind/unwinder.h"

namespace heapsift {
namespace {

constinit Options options;
constinit Lock start_lock;
constinit bool finishes_in_destructor = false;

Method WantedMethod() { return options.method.value_or(DefaultMethod()); }

void InspectProcess() {
  InspectLauncher();
  BindAllocators();
  InitializeModules(OwnObject());
  RememberStderr();
}

void AddProcessHandlers(bool is_too_late_for_atexit) {
  if (ProgramImportsExactly({"dlmopen"}))
    own_tables.fields().SetRuntimeFact(&v2::Runtimes::uses_dlmopen, 1);
  AddForkHandlers(BeforeFork, AfterForkInChild);
  AddQuickExitHandler([] { NoteEnding(Ending::kImmediateExit); });
  // Registered before the loader's handler and tied to no library, so it runs
  // after every destructor, and their frees are counted.
  finishes_in_destructor = is_too_late_for_atexit;
  if (!finishes_in_destructor) {
    abi::__cxa_atexit([](void*) { FinishRecording(); }, nullptr, nullptr);
  }
}

void StartOnce() {
  // The host may interpose a function that we call, and allocate in it.
  if (start_lock.HeldByThisThread()) return;
  const BusyScope busy(BusyScope::kStartUp);
  const LockHolder holder(start_lock);
  if (started.load()) return;
  InspectProcess();
  // Whoever started a setuid program must not get files out of it.
  if (IsSecureExecution() || NewProgramsAreConfined()) {
    DisableProfiler();
  } else {
    ReadOptions(Environment(), options);
    ClaimGperftoolsVariables(options);
  }
  // Until our constructor has loaded a library, cfi stands in for it.
  if (!NeedsLibrary(WantedMethod())) SelectMethod(WantedMethod());
  StartRecorder(options, NextAllocatorKind());
  StartHeapProfileVariable(options);
  if (ProgramExitsByItself()) ExpectUntoldEnding();
  StartGuardsIfWanted();
  if (ProcessIsProfiled()) FindRuntimesAtStart();
  RouteOperators();
  if (ProcessIsProfiled() && !HookOwnFunctions(GuardsAreOn())) {
    own_tables.fields().SetNotice(&v2::Notices::unhooked_functions, 1);
  }
  CatchDeepBoundPlugins();
  started.store(true, std::memory_order_release);
}

Bypass FindBypass() {
  const link_map* earlier = ObjectWithEarlierMalloc();
  if ((earlier == nullptr && !RunsUnderValgrind()) || MallocReachesUs()) {
    return Bypass::kNone;
  }
  if (earlier == nullptr) return Bypass::kValgrind;
  return earlier == FirstObject() ? Bypass::kExecutable
                                  : Bypass::kEarlierLibrary;
}

// It speaks only if LD_PRELOAD is wrong, or profiles were asked for.
void StandDown(Bypass bypass) {
  const bool was_asked = options.verbose || AsksForFiles(options);
  if (bypass == Bypass::kExecutable && was_asked) {
    Log("nothing will be profiled: ", Plain{ProgramName()},
        " has an allocator in its executable; link the allocator as a shared "
        "library, or have it call heapsift_record_alloc");
  } else if (bypass == Bypass::kEarlierLibrary &&
             (was_asked || WasLoadedByVariable())) {
    Log("nothing will be profiled: ", Plain{ObjectWithEarlierMalloc()->l_name},
        " comes before us and has its own malloc; put ",
        Plain{BaseName(OwnObject()->l_name)}, " first in LD_PRELOAD");
  } else if (was_asked) {
    Log("nothing will be profiled: valgrind has replaced malloc");
  }
  own_tables.fields().SetNotice(&v2::Notices::bypass,
                                static_cast<uint64_t>(bypass));
  EnsureLedger();
  StopTextProfiles();
  SuspendProfiler();
}

void FinishStarting() {
  RestoreGperftoolsVariables();
  if (!ProcessIsProfiled()) return;
  // The rest is also for a program that will report its own blocks.
  const Bypass bypass = FindBypass();
  const bool is_bypassed = bypass != Bypass::kNone;
  if (is_bypassed) {
    StandDown(bypass);
  } else {
    FinishStartingBackend();
  }
  if (NeedsLibrary(WantedMethod())) SelectMethod(WantedMethod());
  AddProcessHandlers(/*is_too_late_for_atexit=*/LibcIsMusl());
  if (is_bypassed) return;
  if (options.dump_signal != 0) {
    InstallDumpSignal(options.dump_signal);
    RenameSignalVariable(options.dump_signal);
  }
  if (options.root_pid == 0 &&
      (!options.heap_profile.empty() || !options.children ||
       options.exit_profiles == ExitProfiles::kFirst)) {
    AddVariable(TextBuffer<64>("HEAPSIFT_ROOT_PID=", ProcessId()).view());
  }
  SettleEarlierHeapProfiles(options);
  if (SampleInterval() == 0) EnsureLedger();
  if (options.heap_limit != 0 &&
      (SampleInterval() == 0 || SampleInterval() > options.heap_limit)) {
    Log("HEAPSIFT_HEAP_LIMIT is held against samples, and this interval takes "
        "too few; unset HEAPSIFT_SAMPLE_BYTES");
  }
  if (options.verbose) {
    Log("method ", MethodName(CurrentMethod()), ", sample interval ",
        SampleInterval(), " bytes, allocator ",
        Plain{AllocatorObject()->l_name}, ", profiles in ",
        Plain{options.heap_profile.empty() ? options.output.text
                                           : options.heap_profile.text});
  }
}

void StartInRunningProgram() {
  NoteAttached();
  const MappedRequest request;
  if (!request.ok()) return;
  // Another attach has overtaken ours, and this copy is to stay unused.
  for (const link_map* at = FirstObject(); at != OwnObject(); at = at->l_next) {
    if (DynamicSymbols(at).soname() == BaseName(kAttachedFileName))
      return request.Answer(AttachRequest::Outcome::kProfiled);
  }
  // Every lookup from here on must keep to them.
  NotePermanentObjects();
  InheritConfinement();
  InspectProcess();
  request.ReadOptionsInto(options);
  SelectMethod(WantedMethod());
  StartRecorder(options, NextAllocatorKind());
  if (ProgramExitsByItself()) ExpectUntoldEnding();
  RouteOperators();
  StartReuseCheck();
  AddProcessHandlers(/*is_too_late_for_atexit=*/true);
  RecordAttachment(request.descent());
  started.store(true, std::memory_order_release);
  WithProfilerHeld([&] {
    FindRunningRuntimes();
    const bool has_own_functions = HookOwnFunctions(/*for_guards=*/false);
    if (!BindRunningProgram(request.saved_pointers()) || !has_own_functions)
      own_tables.fields().SetNotice(&v2::Notices::unhooked_functions, 1);
  });
  request.Answer(OwnLedger() != nullptr ? AttachRequest::Outcome::kProfiled
                                        : AttachRequest::Outcome::kNoLedger);
}

[[gnu::constructor]] void Construct() {
  if (IsBeingAttached()) {
    RunOnPrivateStack([] {
      const BusyScope busy(BusyScope::kStartUp);
      StartInRunningProgram();
    });
    return;
  }
  const int saved_errno = errno;
  EnsureStarted();
  // What is allocated here is not the program's.
  const BusyScope busy(BusyScope::kStartUp);
  FinishStarting();
  JoinGate(GateMessage::kStarted);
  errno = saved_errno;
}

// Destructors run after the program's exit handlers. musl runs a preload's
// last.
[[gnu::destructor]] void Destruct() {
  if (finishes_in_destructor) FinishRecording();
}

}  // namespace

constinit std::atomic<bool> started = false;

void Start() {
  // On musl it is found through `environ`, which is still where it began.
  InitialStackPointer();
  InheritConfinement();
  if (!RunOnPrivateStack(StartOnce)) StartOnce();
}

}  // namespace heapsift

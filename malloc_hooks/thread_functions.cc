// The exported functions that create, name, join and detach threads.
//
// A new thread records itself, and then jumps to its own function. Its creator
// cannot do that: libc stores the id in the program's memory before the thread
// starts, and the thread may have freed that by the time that the call returns.

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <string_view>

#include "base/dynamic_symbols.h"
#include "base/libc.h"
#include "base/sparse.h"
#include "malloc_hooks/hook_table.h"
#include "malloc_hooks/hooks.h"
#include "malloc_hooks/started.h"
#include "profiler/process/options.h"
#include "profiler/recorder/labels.h"
#include "profiler/recorder/regions.h"

namespace heapsift {
namespace {

using Slot = v2::RegionSlot;

// Null until a function is found to be missing from the program's own
// libraries.
constinit std::atomic<const link_map*> libpthread = nullptr;

// Before glibc 2.34, a program without threads may load a plugin that brings
// libpthread. The first call here is then its first pthread_create, so no other
// thread can hold the loader's lock.
template <typename Function>
class ThreadFunction {
 public:
  consteval explicit ThreadFunction(std::string_view name) : next_(name) {}

  template <typename... Args>
  int operator()(Args... args) const {
    Function* function = *next_;
    if (function == nullptr) [[unlikely]] {
      const char* error = nullptr;
      if (libpthread == nullptr)
        libpthread = LoadLibrary("libpthread.so.0", error);
      if (libpthread == nullptr) return ENOSYS;
      Definition{libpthread, DynamicSymbols(libpthread).Find(next_.name())}
          .BindTo(function);
      if (function == nullptr) return ENOSYS;
    }
    return function(args...);
  }

 private:
  NextFunction<Function> next_;
};

constexpr ThreadFunction<int(pthread_t*, const pthread_attr_t*,
                             void* (*)(void*), void*)>
    next_create("pthread_create");
constexpr ThreadFunction<int(pthread_t, const char*)> next_set_name(
    "pthread_setname_np");
constexpr ThreadFunction<int(pthread_t, clockid_t*)> next_get_clock(
    "pthread_getcpuclockid");
constexpr ThreadFunction<int(pthread_t)> next_detach("pthread_detach");
constexpr ThreadFunction<int(pthread_t, void**)> next_join("pthread_join");
constexpr ThreadFunction<int(pthread_t, void**)> next_try_join(
    "pthread_tryjoin_np");
constexpr ThreadFunction<int(pthread_t, void**, const timespec*)>
    next_timed_join("pthread_timedjoin_np");
constexpr ThreadFunction<int(pthread_t, void**, clockid_t, const timespec*)>
    next_clock_join("pthread_clockjoin_np");
constexpr ThreadFunction<int(const pthread_attr_t*, void**, size_t*)> get_stack(
    "pthread_attr_getstack");
constexpr ThreadFunction<int(const pthread_attr_t*, int*)> get_detach_state(
    "pthread_attr_getdetachstate");

struct StackRequest {
  size_t size = 0;  // 0 for libc's default.
  uint16_t flags = 0;
};

// pthread_attr_getstacksize would know the default, but takes a lock of libc's.
StackRequest ReadAttributes(const pthread_attr_t* attributes) {
  StackRequest request;
  if (attributes == nullptr) return request;
  void* bottom = nullptr;
  // glibc subtracts the size from a null top.
  if (get_stack(attributes, &bottom, &request.size) == 0 &&
      reinterpret_cast<uintptr_t>(bottom) + request.size != 0) {
    request.flags |= Slot::kBorrowedStack;
  }
  int state = PTHREAD_CREATE_JOINABLE;
  get_detach_state(attributes, &state);
  if (state == PTHREAD_CREATE_DETACHED) request.flags |= Slot::kDetached;
  return request;
}

struct Work {
  void* (*start)(void*);
  void* argument;
};

// What a thread needs between its creation and its first instructions.
struct Launch {
  std::atomic<bool> taken = false;
  Work work = {};
  NewThread record = {};
  uint32_t name = 0;
};

HEAPSIFT_SPARSE constinit Launch launches[1024];

// Null if that many threads are all waiting to start.
Launch* TakeLaunch() {
  for (Launch& launch : launches) {
    if (!launch.taken.load(std::memory_order_relaxed) &&
        !launch.taken.exchange(true))
      return &launch;
  }
  return nullptr;
}

[[gnu::noinline]] Work Arrive(Launch& launch) {
  InheritThreadName(launch.name);
  RecordThread(launch.record, pthread_self());
  const Work work = launch.work;
  launch.taken.store(false);
  return work;
}

// A tail call, so that no frame of ours stays on the stack.
void* StartThread(void* launch) {
  const Work work = Arrive(*static_cast<Launch*>(launch));
  return work.start(work.argument);
}

bool IsRecording() { return TryToStart() && RecordsRegions(); }

// It reads what pthread_setname_np would, and makes no system call.
bool IsRunning(pthread_t thread) {
  clockid_t clock = 0;
  return next_get_clock(thread, &clock) == 0;
}

// A join may be cancelled, so nothing here needs to be undone.
template <typename Function, typename... Args>
int Join(ThreadFunction<Function> next, pthread_t thread, Args... args) {
  if (!IsRecording()) return next(thread, args...);
  const Moment before = CurrentMoment();
  const int error = next(thread, args...);
  if (error == 0) RecordJoin(thread, before);
  return error;
}

}  // namespace

extern "C" {

HEAPSIFT_EXPORT int pthread_create(pthread_t* thread,
                                   const pthread_attr_t* attributes,
                                   void* (*start)(void*),
                                   void* argument) noexcept {
  if (!IsRecording()) return next_create(thread, attributes, start, argument);
  const StackRequest stack = ReadAttributes(attributes);
  Launch* launch = TakeLaunch();
  if (launch == nullptr) [[unlikely]] {
    RecordMissedThread();
    return next_create(thread, attributes, start, argument);
  }
  launch->work = {start, argument};
  launch->name = OwnThreadName();
  launch->record = PrepareThread(stack.size, stack.flags);
  const int error = next_create(thread, attributes, StartThread, launch);
  if (error != 0) {
    AbandonThread(launch->record);
    launch->taken.store(false);
  }
  return error;
}

HEAPSIFT_EXPORT int pthread_setname_np(pthread_t thread,
                                       const char* name) noexcept {
  // Beforehand, since only then is the thread sure to be there. libc refuses a
  // longer name.
  if (TryToStart() && ProcessIsProfiled() &&
      std::string_view(name).size() < 16 && IsRunning(thread)) {
    NameThread(thread, name);
  }
  return next_set_name(thread, name);
}

HEAPSIFT_EXPORT int pthread_detach(pthread_t thread) noexcept {
  if (!IsRecording()) return next_detach(thread);
  const Moment detached = NewMoment();
  const int error = next_detach(thread);
  if (error == 0) RecordDetachment(thread, detached);
  return error;
}

HEAPSIFT_EXPORT int pthread_join(pthread_t thread, void** result) {
  return Join(next_join, thread, result);
}

HEAPSIFT_EXPORT int pthread_tryjoin_np(pthread_t thread,
                                       void** result) noexcept {
  return Join(next_try_join, thread, result);
}

HEAPSIFT_EXPORT int pthread_timedjoin_np(pthread_t thread, void** result,
                                         const timespec* deadline) {
  return Join(next_timed_join, thread, result, deadline);
}

HEAPSIFT_EXPORT int pthread_clockjoin_np(pthread_t thread, void** result,
                                         clockid_t clock,
                                         const timespec* deadline) {
  return Join(next_clock_join, thread, result, clock, deadline);
}

}  // extern "C"
}  // namespace heapsift

#include "profiler/process/birth.h"

#include <algorithm>
#include <atomic>

#include "base/system.h"
#include "profiler/process/wiped_on_fork.h"

namespace heapsift {
namespace {

struct SharedBirth {
  Birth Load() const { return {pid.load(), nanos.load()}; }
  void Store(Birth birth) {
    pid.store(birth.pid);
    nanos.store(birth.nanos);
  }

  std::atomic<int> pid = 0;
  std::atomic<int64_t> nanos = 0;
};

constinit WipedOnFork<SharedBirth> own_birth;
// Inherited, so that a child finds its parent's in the first.
constinit SharedBirth latest_birth;
constinit SharedBirth parents_birth;

[[gnu::noinline]] Birth NoteBirth() {
  // A coarse clock may not have moved since the parent's.
  const Birth birth = {ProcessId(), std::max(ClockNanos(CLOCK_REALTIME),
                                             latest_birth.Load().nanos + 1)};
  int64_t unborn = 0;
  own_birth->pid.store(birth.pid);
  if (own_birth->nanos.compare_exchange_strong(unborn, birth.nanos)) {
    parents_birth.Store(latest_birth.Load());
    latest_birth.Store(birth);
  }
  return own_birth->Load();
}

}  // namespace

Birth OwnBirth() {
  const SharedBirth& own = *own_birth;
  const int64_t nanos = own.nanos.load();
  return nanos != 0 ? Birth{own.pid.load(), nanos} : NoteBirth();
}

Birth ParentsBirth() {
  OwnBirth();
  return parents_birth.Load();
}

bool StateIsParents() {
  const int owner = own_birth->pid.load();
  const int pid = owner > 0 ? ProcessId() : 0;
  return pid > 0 && pid != owner;
}

bool StateIsOwn() {
  const int pid = ProcessId();
  return pid > 0 && pid == own_birth->pid.load();
}

void NoteBirthAfterFork() {
  // Not by the pid, which a new pid namespace may repeat.
  if (!KernelWipesOnFork()) WipeAsOnFork();
  OwnBirth();
}

}  // namespace heapsift

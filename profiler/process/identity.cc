#include "profiler/process/identity.h"

#include <atomic>

#include "base/file.h"
#include "base/parse.h"
#include "base/system.h"
#include "base/text.h"
#include "profiler/format/ledger_protocol.h"
#include "profiler/process/birth.h"
#include "profiler/process/options.h"
#include "profiler/process/wiped_on_fork.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

constinit WipedOnFork<std::atomic<uint64_t>> last_file_sequence;

}  // namespace

ProcessIdentity DescribeProcess() {
  ProcessIdentity identity;
  identity.pid = OwnBirth().pid;
  identity.start_nanos = OwnBirth().nanos;
  identity.pid_namespace = OwnPidNamespace();
  identity.start_monotonic_nanos =
      ClockNanos(CLOCK_MONOTONIC) -
      (ClockNanos(CLOCK_REALTIME) - identity.start_nanos);
  identity.run_id = ProfilerOptions().run_id;
  identity.parent_pid = ParentsBirth().pid;
  identity.parent_start_nanos = ParentsBirth().nanos;
  Text(identity.program, sizeof identity.program).Append(Plain{ProgramName()});
  return identity;
}

uint64_t NextFileSequence() { return ++*last_file_sequence; }

uint64_t ResidentBytes() {
  char buffer[128];
  const intptr_t length = File::OpenForReading("/proc/self/statm")
                              .ReadSome(0, buffer, sizeof buffer);
  if (length <= 0) return 0;
  std::string_view fields(buffer, length);
  TakeUntil(fields, ' ');
  return ParseCount(TakeUntil(fields, ' ')).value_or(0) * RealPageSize();
}

}  // namespace heapsift

#include "profiler/process/options.h"

#include <atomic>

#include "base/system.h"
#include "profiler/process/birth.h"

namespace heapsift {
namespace {

constinit const Options* process_options = nullptr;
constinit int root_pid = 0;
constinit std::atomic<bool> disabled = false;

}  // namespace

void SetProfilerOptions(const Options& options) {
  process_options = &options;
  root_pid =
      options.root_pid != 0 ? static_cast<int>(options.root_pid) : ProcessId();
}

const Options& ProfilerOptions() { return *process_options; }

void DisableProfiler() { disabled.store(true); }

bool ProcessIsProfiled() {
  return !disabled.load(std::memory_order_relaxed) && !IsUnwipedChild() &&
         (process_options->children || OwnBirth().pid == root_pid);
}

bool WantsExitProfile() {
  const ExitProfiles wanted = process_options->exit_profiles;
  return wanted == ExitProfiles::kAll ||
         (wanted == ExitProfiles::kFirst && OwnBirth().pid == root_pid);
}

int RootProcessId() { return root_pid; }

}  // namespace heapsift

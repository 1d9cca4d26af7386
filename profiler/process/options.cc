#include "profiler/process/options.h"

#include <atomic>

#include "base/system.h"
#include "profiler/process/birth.h"

namespace heapsift {
namespace {

constinit int root_pid = 0;
enum class State : uint8_t { kOn, kSuspended, kHeld, kDisabled };
constinit std::atomic<State> state = State::kOn;

}  // namespace

constinit const Options* process_options = nullptr;

void SetProfilerOptions(const Options& options) {
  process_options = &options;
  root_pid =
      options.root_pid != 0 ? static_cast<int>(options.root_pid) : ProcessId();
}

void DisableProfiler() { state.store(State::kDisabled); }

void SuspendProfiler() { state.store(State::kSuspended); }

bool ResumeProfiler() {
  State suspended = State::kSuspended;
  return state.load() == suspended &&
         state.compare_exchange_strong(suspended, State::kOn);
}

bool ProfilerIsSuspended() { return state.load() == State::kSuspended; }

void WithProfilerHeld(absl::FunctionRef<void()> bind) {
  state.store(State::kHeld);
  bind();
  state.store(State::kOn);
}

bool ProfilerIsHeld() { return state.load() == State::kHeld; }

bool ProcessIsProfiled() {
  return state.load(std::memory_order_relaxed) == State::kOn &&
         !IsUnwipedChild() &&
         (process_options->children || OwnBirth().pid == root_pid);
}

bool WantsExitProfile(bool has_text_session) {
  const ExitProfiles wanted = process_options->exit_profiles.value_or(
      process_options->has_output || has_text_session ? ExitProfiles::kAll
                                                      : ExitProfiles::kNone);
  return wanted == ExitProfiles::kAll ||
         (wanted == ExitProfiles::kFirst && OwnBirth().pid == root_pid);
}

int RootProcessId() { return root_pid; }

}  // namespace heapsift

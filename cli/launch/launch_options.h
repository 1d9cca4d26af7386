// How to profile a command: what `run` and `check` both take.

#ifndef HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_
#define HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/options.h"
#include "cli/launch/allocator.h"
#include "cli/system/programs.h"

namespace heapsift::cli {

struct VariableFlag {
  const char* names;  // Comma-separated.
  const char* variable;
  const char* value_name;  // Null for a switch, which sets the variable to 1.
  const char* help;
  // `attach` does not take it, since it changes what the program does or
  // prints.
  bool needs_fresh_start = false;
};

inline constexpr auto kVariableFlags = std::to_array<VariableFlag>({
    {"--sample-bytes", "HEAPSIFT_SAMPLE_BYTES", "SIZE",
     "Mean bytes between samples (512K); 1 records everything"},
    {"--stacktrace-method,--method", "HEAPSIFT_STACKTRACE_METHOD", "NAME",
     "How stacks are unwound: cfi, fp, libunwind, libgcc or none"},
    {"-o,--output", "HEAPSIFT_OUTPUT", "DIR",
     "Directory for profiles (the current one), created if missing"},
    {"--exit-profiles", "HEAPSIFT_EXIT_PROFILES", "all|first|none",
     "Which processes write profiles when they exit (all)"},
    {"--max-depth", "HEAPSIFT_MAX_DEPTH", "N",
     "Frames per stack (128), up to 1024"},
    {"--max-memory", "HEAPSIFT_MAX_MEMORY", "SIZE",
     "Cap on the profiler's own tables (256M)"},
    {"--dump-signal", "HEAPSIFT_DUMP_SIGNAL", "SIGNAL",
     "Also write a profile on this signal, such as USR2", true},
    {"--dump-every", "HEAPSIFT_DUMP_EVERY", "TIME",
     "Also write a profile this often, such as 30s"},
    {"--dump-growth", "HEAPSIFT_DUMP_GROWTH", "SIZE",
     "Also write a profile each time the live heap grows this much"},
    {"--keep", "HEAPSIFT_KEEP", "N",
     "Newest profiles kept per process (20); 0 keeps all"},
    {"--children", "HEAPSIFT_CHILDREN", "0|1",
     "Whether the command's children are profiled too (1)"},
    {"--mappings", "HEAPSIFT_MAPPINGS", "0|1",
     "Whether the stacks of mmap and pthread_create are recorded (1)"},
    {"--python", "HEAPSIFT_PYTHON", "all|frames|off",
     "Record Python's frames and its small objects (all)"},
    {"--ruby", "HEAPSIFT_RUBY", "all|off", "Record Ruby's frames (all)"},
    {"--ledger-dir", "HEAPSIFT_LEDGER_DIR", "DIR",
     "Directory for ledgers (/dev/shm), or off"},
    {"--guard-every", "HEAPSIFT_GUARD_EVERY", "N",
     "Put one allocation in N between guard pages; 0 (the default) is off",
     true},
    {"--guard-side", "HEAPSIFT_GUARD_SIDE", "both|end|start",
     "Which end of a guarded block touches its guard page", true},
    {"--report-failures", "HEAPSIFT_REPORT_FAILURES", nullptr,
     "Report every failed allocation, not only sampled ones", true},
    {"--fail-at", "HEAPSIFT_FAIL_AT", "N", "Make the Nth allocation fail",
     true},
    {"--heap-limit", "HEAPSIFT_HEAP_LIMIT", "SIZE",
     "Make allocations fail past this live size", true},
    {"--verbose", "HEAPSIFT_VERBOSE", nullptr,
     "Print the chosen method, allocator and files", true},
});

struct LaunchOptions {
  struct Setting {
    const VariableFlag* flag;
    std::string value;  // As typed.
  };

  std::vector<Setting> settings;
  std::string allocator = "system";  // As typed.
  std::vector<std::string> command;
};

struct ResolvedOptions {
  // What the library will make of our environment and the flags together. Its
  // directories are absolute, unless the working directory cannot be found.
  Options library;
  Allocator allocator;
  // The variables that the flags stand for.
  Variables flag_variables;
};

// The library reports a bad variable itself, so whoever goes on to start it
// with this environment ignores one.
enum class BadVariables { kIgnore, kReport };

// A bad flag is an error. A bad variable is not: it counts as unset.
absl::StatusOr<ResolvedOptions> ResolveOptions(const LaunchOptions& launch,
                                               BadVariables bad_variables);

// Whether the library would stand down in any command that we start, and why.
bool EnvironmentIsConfined();
inline constexpr char kConfinedObstacle[] =
    "HEAPSIFT_CONFINED=1 is set, so nothing started from here is profiled. "
    "heapsift sets it under a seccomp filter that could kill a process for the "
    "profiler's system calls. Start the program outside that filter.";

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LAUNCH_LAUNCH_OPTIONS_H_

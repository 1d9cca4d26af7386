// After a change, run scripts/update-docs.

#include "cli/usage/variables.h"

namespace heapsift::cli::usage {
namespace {

constexpr UserVariable kUserVariables[] = {
    {.flag = {.names = "--sample-bytes",
              .value_name = "SIZE",
              .default_value = "512K",
              .description = "The mean bytes between samples, up to `1T`. 1 "
                             "records every allocation, and 0 none.",
              .variable = "HEAPSIFT_SAMPLE_BYTES"}},
    {.flag = {.names = "--stacktrace-method,--method",
              .choices = "cfi|fp|libunwind|libgcc|none",
              .default_value = "cfi",
              .description = "How stacks are unwound.",
              .variable = "HEAPSIFT_STACKTRACE_METHOD"}},
    {.flag = {.names = "--max-depth",
              .value_name = "N",
              .default_value = "128",
              .description = "The most frames kept of a stack, up to 1024.",
              .variable = "HEAPSIFT_MAX_DEPTH"}},
    {.flag = {.names = "--max-memory",
              .value_name = "SIZE",
              .default_value = "256M",
              .description =
                  "The cap on heapsift's tables, from `64K` to `16G`.",
              .variable = "HEAPSIFT_MAX_MEMORY"}},
    {.flag = {.names = "--mappings",
              .choices = "0|1",
              .default_value = "1",
              .description = "Whether to record the stacks of `mmap`, "
                             "`mremap`, `sbrk` and `pthread_create`.",
              .variable = "HEAPSIFT_MAPPINGS"}},
    {.flag = {.names = "--python",
              .choices = "all|frames|off",
              .default_value = "all",
              .description = "Whether to record Python's frames and small "
                             "objects, only its frames, or neither.",
              .variable = "HEAPSIFT_PYTHON"}},
    {.flag = {.names = "--ruby",
              .choices = "all|off",
              .default_value = "all",
              .description = "Whether to record Ruby's frames.",
              .variable = "HEAPSIFT_RUBY"}},
    {.flag = {.names = "--children",
              .choices = "0|1",
              .default_value = "1",
              .description = "Whether to profile forked and executed children, "
                             "such as a service that daemonizes.",
              .variable = "HEAPSIFT_CHILDREN"}},
    {.flag = {.names = "--ledger-dir",
              .kind = ValueKind::kDirectory,
              .value_name = "DIR",
              .default_value = "/dev/shm",
              .description = "The directory for ledgers, or `off`.",
              .variable = "HEAPSIFT_LEDGER_DIR"}},
    {.flag = {.names = "-o,--output",
              .kind = ValueKind::kDirectory,
              .value_name = "DIR",
              .description =
                  "Asks for exit profiles, and puts all profiles here instead "
                  "of in the working directory at start.",
              .variable = "HEAPSIFT_OUTPUT"}},
    {.flag = {.names = "--exit-profiles",
              .choices = "all|first|none",
              .description =
                  "Which processes write profiles at exit. `first` omits "
                  "children. The default is `all` with `HEAPSIFT_OUTPUT`, "
                  "`HEAPPROFILE` or `run`, and else `none`.",
              .variable = "HEAPSIFT_EXIT_PROFILES"}},
    {.flag = {.names = "--dump-signal",
              .value_name = "SIGNAL",
              .default_value = "off",
              .description = "Writes a profile on this signal, which the "
                             "program must not use.",
              .variable = "HEAPSIFT_DUMP_SIGNAL"},
     .needs_fresh_start = true},
    {.flag =
         {.names = "--dump-every",
          .value_name = "TIME",
          .default_value = "off",
          .description =
              "Writes a profile this often, while the process takes samples.",
          .variable = "HEAPSIFT_DUMP_EVERY"}},
    {.flag =
         {.names = "--dump-growth",
          .value_name = "SIZE",
          .default_value = "off",
          .description =
              "Writes a profile whenever the live heap has grown this much.",
          .variable = "HEAPSIFT_DUMP_GROWTH"}},
    {.flag = {.names = "--keep",
              .value_name = "N",
              .default_value = "20",
              .description = "How many of its newest profiles each process "
                             "keeps. 0 keeps all.",
              .variable = "HEAPSIFT_KEEP"}},
    {.flag = {.names = "--verbose",
              .kind = ValueKind::kNone,
              .default_value = "0",
              .description = "Prints the unwinding method, the allocator and "
                             "each file written.",
              .variable = "HEAPSIFT_VERBOSE"},
     .needs_fresh_start = true},
    {.flag = {.names = "--guard-every",
              .value_name = "N",
              .default_value = "off",
              .description = "Puts one allocation in this many between guard "
                             "pages, to catch memory errors.",
              .variable = "HEAPSIFT_GUARD_EVERY"},
     .needs_fresh_start = true},
    {.flag =
         {.names = "--guard-side",
          .choices = "both|end|start",
          .default_value = "both",
          .description =
              "Which end of a block touches its guard page. `both` alternates.",
          .variable = "HEAPSIFT_GUARD_SIDE"},
     .needs_fresh_start = true},
    {.flag = {.names = "--report-failures",
              .kind = ValueKind::kNone,
              .default_value = "0",
              .description = "Prints every failed allocation.",
              .variable = "HEAPSIFT_REPORT_FAILURES"},
     .needs_fresh_start = true},
    {.flag = {.names = "--fail-at",
              .value_name = "N",
              .default_value = "off",
              .description = "Fails the Nth allocation, counting from 1.",
              .variable = "HEAPSIFT_FAIL_AT"},
     .needs_fresh_start = true},
    {.flag = {.names = "--heap-limit",
              .value_name = "SIZE",
              .default_value = "off",
              .description = "Fails allocations beyond this live heap. A small "
                             "limit lowers the default interval.",
              .variable = "HEAPSIFT_HEAP_LIMIT"},
     .needs_fresh_start = true},
};

constexpr InternalVariable kInternalVariables[] = {
    {"HEAPSIFT_CONFINED",
     "An inherited seccomp filter does not allow profiling."},
    {"HEAPSIFT_ROOT_PID",
     "The pid of the first profiled process, by which others know that they "
     "are children."},
    {"HEAPSIFT_RUN_ID",
     "The number by which `run` recognises its command's files."},
    {"HEAPSIFT_RUN_GATE", "The key with which a process reports to the gate."},
    {"HEAPSIFT_RUN_DIR",
     "The working directory of `run`, which the library must not create "
     "again."},
    {"HEAPSIFT_SEED", "The sampler's seed, for tests."},
};

}  // namespace

std::span<const UserVariable> UserVariables() { return kUserVariables; }

std::span<const InternalVariable> InternalVariables() {
  return kInternalVariables;
}

}  // namespace heapsift::cli::usage

#ifndef HEAPSIFT_BASE_OPTIONS_H_
#define HEAPSIFT_BASE_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/method.h"
#include "runtimes/table.h"

namespace heapsift {

inline constexpr uint64_t kDefaultSampleBytes = 512 << 10;
inline constexpr uint64_t kDefaultMaxDepth = 128;
inline constexpr uint64_t kMaxSampleBytes = uint64_t{1} << 40;
// Guarded blocks are picked by the same draw as samples.
inline constexpr uint64_t kMaxGuardEvery = kMaxSampleBytes;
inline constexpr uint64_t kMaxDepthLimit = 1024;
inline constexpr std::string_view kDefaultLedgerDirectory = "/dev/shm";

// A copy of a path, since services overwrite their environment.
struct PathOption {
  bool empty() const { return text[0] == '\0'; }
  // False, with no change, if `path` is too long. The copy is never freed.
  bool Assign(std::string_view path);
  // The host may change directory before anything is written.
  bool AssignAbsolute(std::string_view path);

  // Leaves room under PATH_MAX for a file name.
  static constexpr size_t kCapacity = 3800;

  const char* text = "";
  // The length of the working directory that was put in front.
  size_t never_made = 0;
};

// Which end of a guarded block touches a guard page.
enum class GuardSide : uint8_t { kBoth, kEnd, kStart };

// Which processes write profiles when they exit.
enum class ExitProfiles : uint8_t { kAll, kFirst, kNone };

struct Options {
  // The defaults of optional values depend on the build, or on other options.
  std::optional<Method> method;
  std::optional<uint64_t> sample_bytes;
  // TCMALLOC_SAMPLE_PARAMETER=0, which sets no interval for the heap profiler.
  bool gperftools_sampler_off = false;
  uint64_t max_depth = kDefaultMaxDepth;
  uint64_t max_memory = 256 << 20;
  // Set by `heapsift run`, to recognise the files of its command.
  uint64_t run_id = 0;
  uint64_t gate_key = 0;  // Set by it too, if it has limits to enforce.
  uint64_t seed = 0;      // Of the sampler, for tests; 0 leaves it to chance.
  // Also set by it: the working directory that it put in front of relative
  // paths.
  PathOption run_directory;
  bool verbose = false;
  PathOption output;
  // It was set, or else it is the working directory.
  bool has_output = false;
  // By the user, and not by `heapsift run` for want of one.
  bool output_is_named = false;
  std::optional<ExitProfiles> exit_profiles;

  // Empty for no ledger.
  PathOption ledger_directory;
  bool ledger_directory_is_named = false;
  bool ledger_off = false;
  bool children = true;
  bool mappings = true;
  ByRuntime<RuntimeScope> runtimes = {};
  std::optional<uint64_t> keep;

  int dump_signal = 0;
  uint64_t dump_every_nanos = 0;
  std::optional<uint64_t> dump_growth;
  std::optional<uint64_t> dump_allocated;
  uint64_t dump_freed = 0;

  bool report_failures = false;
  uint64_t fail_at = 0;
  uint64_t heap_limit = 0;
  uint64_t guard_every = 0;
  GuardSide guard_side = GuardSide::kBoth;

  // HEAPPROFILE and its switches.
  PathOption heap_profile;
  bool heap_profile_use_pid = false;
  bool heap_profile_cleanup = true;
  // Set by the first profiled process, so that what it executes can tell.
  uint64_t root_pid = 0;
};

// Set by a process whose seccomp filter leaves no room for profiling, so that
// what it executes stands down.
inline constexpr char kConfinedVariable[] = "HEAPSIFT_CONFINED";
inline constexpr char kConfinedEntry[] = "HEAPSIFT_CONFINED=1";

// Applies one variable. Returns null, or else a phrase that says what is
// accepted and leaves `options` alone. A blank value counts as unset.
const char* SetOption(Options& options, std::string_view name,
                      std::string_view value);

// The interval that a process starts with. HEAPPROFILE then lowers one that
// was not set to 1.
uint64_t StartingInterval(const Options& options);

// Whether failures are being caused or reported, so that no call may take the
// fast path.
inline bool InspectsEveryCall(const Options& options) {
  return options.report_failures || (options.fail_at | options.heap_limit) != 0;
}

// Whether any variable asks for a file other than the ledger.
bool AsksForFiles(const Options& options);

// Applies a null-terminated array of NAME=VALUE, logs one line for each bad
// value or unknown name, and makes paths absolute.
void ReadOptions(const char* const* environment, Options& options);

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_OPTIONS_H_

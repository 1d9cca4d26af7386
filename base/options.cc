#include "base/options.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/file.h"
#include "base/launcher.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/permanent_memory.h"

namespace heapsift {
namespace {

constexpr std::string_view kPrefix = "HEAPSIFT_";

using Value = std::string_view;

template <auto kField, auto kParse>
bool Set(Options& options, Value value) {
  const auto parsed = kParse(value);
  if (parsed) options.*kField = *parsed;
  return parsed.has_value();
}

template <auto kParse, uint64_t kMin, uint64_t kMax>
std::optional<uint64_t> InRange(Value value) {
  const std::optional<uint64_t> parsed = kParse(value);
  return parsed >= kMin && parsed <= kMax ? parsed : std::nullopt;
}

// Also takes "off" and "none" for 0.
template <auto kParse>
auto OrOff(Value value) -> decltype(kParse(value)) {
  if (ParseBool(value) == false || EqualsIgnoringCase(value, "none")) return 0;
  return kParse(value);
}

constexpr auto kParseThreshold = OrOff<InRange<ParseSize, 0, INT64_MAX>>;

// A shell would have expanded the tilde. A unit file, or quotes, do not.
bool AssignPath(PathOption& path, Value value) {
  return !value.starts_with('~') && path.Assign(value);
}

template <PathOption Options::*kField>
bool SetPath(Options& options, Value value) {
  return AssignPath(options.*kField, value);
}

bool SetLedgerDirectory(Options& options, Value value) {
  const std::optional<bool> enabled = EqualsIgnoringCase(value, "none")
                                          ? std::optional(false)
                                          : ParseBool(value);
  options.ledger_off = enabled == false;
  return AssignPath(options.ledger_directory, enabled ? "" : value);
}

std::optional<GuardSide> ParseGuardSide(Value value) {
  if (EqualsIgnoringCase(value, "both")) return GuardSide::kBoth;
  if (EqualsIgnoringCase(value, "end")) return GuardSide::kEnd;
  if (EqualsIgnoringCase(value, "start")) return GuardSide::kStart;
  return std::nullopt;
}

std::optional<ExitProfiles> ParseExitProfiles(Value value) {
  if (EqualsIgnoringCase(value, "first")) return ExitProfiles::kFirst;
  if (EqualsIgnoringCase(value, "all") || ParseBool(value) == true) {
    return ExitProfiles::kAll;
  }
  if (EqualsIgnoringCase(value, "none") || ParseBool(value) == false) {
    return ExitProfiles::kNone;
  }
  return std::nullopt;
}

std::optional<RuntimeScope> ParseRuntimeScope(Value value) {
  if (EqualsIgnoringCase(value, "frames")) return RuntimeScope::kFrames;
  if (EqualsIgnoringCase(value, "all") || ParseBool(value) == true)
    return RuntimeScope::kAll;
  if (EqualsIgnoringCase(value, "none") || ParseBool(value) == false)
    return RuntimeScope::kOff;
  return std::nullopt;
}

template <size_t kRuntime>
bool SetScope(Options& options, Value value) {
  const std::optional<RuntimeScope> scope = ParseRuntimeScope(value);
  if (scope) options.runtimes[kRuntime] = *scope;
  return scope.has_value();
}

struct Variable {
  std::string_view name;
  std::string_view gperftools_name;
  bool (*set)(Options&, Value);
  const char* accepted;
};

constexpr const char* kSwitch = "1, 0, on, off, true, false, yes or no";
constexpr const char* kThreshold = "a size such as 100M, or 0 for never";
constexpr const char* kPath =
    "a path of under 3800 bytes, with a home directory written out in place of "
    "~";

constexpr Variable kGeneralVariables[] = {
    {"HEAPSIFT_STACKTRACE_METHOD", "TCMALLOC_STACKTRACE_METHOD",
     Set<&Options::method, ParseMethod>, "cfi, fp, libunwind, libgcc or none"},
    {"HEAPSIFT_SAMPLE_BYTES", "TCMALLOC_SAMPLE_PARAMETER",
     Set<&Options::sample_bytes, InRange<ParseSize, 0, kMaxSampleBytes>>,
     "a size up to 1T, such as 512K (1 records everything, 0 nothing)"},
    {"HEAPSIFT_OUTPUT", "", SetPath<&Options::output>, kPath},
    {"HEAPSIFT_EXIT_PROFILES", "",
     Set<&Options::exit_profiles, ParseExitProfiles>, "all, first or none"},
    {"HEAPSIFT_MAX_DEPTH", "",
     Set<&Options::max_depth, InRange<ParseCount, 1, kMaxDepthLimit>>,
     "a number from 1 to 1024"},
    {"HEAPSIFT_MAX_MEMORY", "",
     Set<&Options::max_memory,
         InRange<ParseSize, 64 << 10, uint64_t{16} << 30>>,
     "a size from 64K to 16G, such as 256M"},
    {"HEAPSIFT_VERBOSE", "TCMALLOC_STACKTRACE_METHOD_VERBOSE",
     Set<&Options::verbose, ParseBool>, kSwitch},
    {"HEAPSIFT_DUMP_SIGNAL", "HEAPPROFILESIGNAL",
     Set<&Options::dump_signal, OrOff<ParseSignal>>,
     "a signal that can be caught and is not a fault, such as USR2, 12 or "
     "RTMIN+3"},
    {"HEAPSIFT_DUMP_EVERY", "HEAP_PROFILE_TIME_INTERVAL",
     Set<&Options::dump_every_nanos, OrOff<ParseDuration>>,
     "a time such as 30s or 10m, or 0 for never"},
    {"HEAPSIFT_DUMP_GROWTH", "HEAP_PROFILE_INUSE_INTERVAL",
     Set<&Options::dump_growth, kParseThreshold>, kThreshold},
    {"HEAPSIFT_KEEP", "", Set<&Options::keep, InRange<ParseCount, 0, 100'000>>,
     "a number up to 100000, or 0 to keep all"},
    {"HEAPSIFT_CHILDREN", "", Set<&Options::children, ParseBool>, kSwitch},
    {"HEAPSIFT_MAPPINGS", "", Set<&Options::mappings, ParseBool>, kSwitch},
    {"HEAPSIFT_LEDGER_DIR", "", SetLedgerDirectory,
     "off, or a path of under 3800 bytes, with a home directory written out in "
     "place of ~"},
    {"HEAPSIFT_REPORT_FAILURES", "", Set<&Options::report_failures, ParseBool>,
     kSwitch},
    {"HEAPSIFT_FAIL_AT", "", Set<&Options::fail_at, OrOff<ParseCount>>,
     "the number of an allocation, counting from 1, or 0 for none"},
    {"HEAPSIFT_HEAP_LIMIT", "", Set<&Options::heap_limit, kParseThreshold>,
     "a size such as 100M, or 0 for none"},
    {"HEAPSIFT_GUARD_EVERY", "",
     Set<&Options::guard_every, OrOff<InRange<ParseCount, 0, kMaxGuardEvery>>>,
     "a number such as 100000 (1 guards every block, 0 none)"},
    {"HEAPSIFT_GUARD_SIDE", "", Set<&Options::guard_side, ParseGuardSide>,
     "both, end or start"},
    {"", "HEAP_PROFILE_ALLOCATION_INTERVAL",
     Set<&Options::dump_allocated, kParseThreshold>, kThreshold},
    {"", "HEAP_PROFILE_DEALLOCATION_INTERVAL",
     Set<&Options::dump_freed, kParseThreshold>, kThreshold},
    {"", "HEAPPROFILE", SetPath<&Options::heap_profile>, kPath},
    {"", "HEAPPROFILE_USE_PID", Set<&Options::heap_profile_use_pid, ParseBool>,
     kSwitch},
    {"", "HEAP_PROFILE_CLEANUP", Set<&Options::heap_profile_cleanup, ParseBool>,
     kSwitch},
    {"HEAPSIFT_ROOT_PID", "",
     Set<&Options::root_pid, InRange<ParseCount, 0, INT32_MAX>>,
     "a process id"},
    {"HEAPSIFT_RUN_ID", "", Set<&Options::run_id, ParseCount>, "a number"},
    {"HEAPSIFT_RUN_GATE", "", Set<&Options::gate_key, ParseCount>, "a number"},
    {"HEAPSIFT_SEED", "", Set<&Options::seed, ParseCount>, "a number"},
    {"HEAPSIFT_RUN_DIR", "", SetPath<&Options::run_directory>, kPath},
};

template <size_t... kGeneral, size_t... kRuntime>
constexpr auto ListVariables(std::index_sequence<kGeneral...> /*general*/,
                             std::index_sequence<kRuntime...> /*runtimes*/) {
  return std::array{kGeneralVariables[kGeneral]...,
                    Variable{kRuntimes[kRuntime].variable, "",
                             SetScope<kRuntime>, "all, frames or off"}...};
}

constexpr auto kVariables =
    ListVariables(std::make_index_sequence<std::size(kGeneralVariables)>(),
                  std::make_index_sequence<kRuntimeCount>());

const Variable* FindByName(std::string_view name) {
  if (name.empty()) return nullptr;
  for (const Variable& variable : kVariables) {
    if (name == variable.name || name == variable.gperftools_name) {
      return &variable;
    }
  }
  return nullptr;
}

// Bounds what a message repeats of the user's text.
Plain Excerpt(std::string_view text) {
  return Plain{{text.data(), std::min<size_t>(text.size(), 200)}};
}

void LogUnknownName(std::string_view name) {
  TextBuffer<1024> known;
  for (const Variable& variable : kVariables) {
    if (variable.name.empty()) continue;
    known.Append(known.empty() ? "" : ", ", variable.name);
  }
  Log("ignoring unknown variable ", Excerpt(name), "; accepted names are ",
      known);
}

// Spares the rest of the environment a search.
constexpr bool MayBeKnown(const char* name) {
  return name[0] == 'H' || name[0] == 'T';
}
static_assert(std::ranges::all_of(kVariables, [](const Variable& variable) {
  return variable.gperftools_name.empty() ||
         MayBeKnown(variable.gperftools_name.data());
}));

// Applies either our spellings or gperftools'.
void ReadVariables(const char* const* environment, bool ours,
                   Options& options) {
  for (; *environment != nullptr; ++environment) {
    if (!MayBeKnown(*environment)) continue;
    std::string_view value = *environment;
    const std::string_view name = TakeUntil(value, '=');
    if (name.starts_with(kPrefix) != ours) continue;
    if (FindByName(name) == nullptr) {
      if (ours) LogUnknownName(name);
    } else if (const char* accepted = SetOption(options, name, value)) {
      Log("ignoring ", name, "=", Excerpt(TrimValue(value)), ": expected ",
          accepted);
    }
  }
}

void MakeAbsolute(PathOption& path, std::string_view run_directory) {
  path.AssignAbsolute(path.text);
  std::string_view rest = path.text;
  if (run_directory.empty() || !rest.starts_with(run_directory)) return;
  rest.remove_prefix(run_directory.size());
  if (rest.empty() || rest.starts_with('/')) {
    path.never_made = std::max(path.never_made, run_directory.size());
  }
}

}  // namespace

bool PathOption::Assign(std::string_view path) {
  if (path == text) return true;
  const char* copy =
      path.size() < kCapacity ? CopyPermanent(path).data() : nullptr;
  if (copy != nullptr) text = copy;
  return copy != nullptr;
}

bool PathOption::AssignAbsolute(std::string_view path) {
  Path absolute;
  const size_t added = AppendAbsolutePath(path, absolute);
  if (!Assign(absolute.view())) return false;
  never_made = added;
  return true;
}

const char* SetOption(Options& options, std::string_view name,
                      std::string_view value) {
  const Variable* variable = FindByName(name);
  if (variable == nullptr) return "the name of a heapsift variable";
  value = TrimValue(value);
  return value.empty() || variable->set(options, value) ? nullptr
                                                        : variable->accepted;
}

uint64_t StartingInterval(const Options& options) {
  if (options.sample_bytes) return *options.sample_bytes;
  // The limit is held against the estimate. With this many samples, 3% is six
  // standard deviations.
  constexpr uint64_t kSamplesAtLimit = 40'000;
  if (options.heap_limit != 0) {
    return std::clamp<uint64_t>(options.heap_limit / kSamplesAtLimit, 1,
                                kDefaultSampleBytes);
  }
  return options.gperftools_sampler_off ? 0 : kDefaultSampleBytes;
}

bool AsksForFiles(const Options& options) {
  return options.has_output || !options.heap_profile.empty() ||
         options.exit_profiles.value_or(ExitProfiles::kNone) !=
             ExitProfiles::kNone ||
         options.dump_signal != 0 ||
         (options.dump_every_nanos | options.dump_growth.value_or(0) |
          options.dump_allocated.value_or(0) | options.dump_freed |
          options.guard_every) != 0 ||
         InspectsEveryCall(options);
}

void ReadOptions(const char* const* environment, Options& options) {
  // Ours come second, and so win.
  ReadVariables(environment, /*ours=*/false, options);
  options.gperftools_sampler_off = options.sample_bytes == 0U;
  if (options.gperftools_sampler_off) options.sample_bytes.reset();
  ReadVariables(environment, /*ours=*/true, options);
  const std::string_view run_directory = options.run_directory.text;
  options.has_output = !options.output.empty();
  options.output_is_named =
      options.has_output && options.output.text != run_directory;
  if (options.has_output) {
    options.heap_profile = {};
  } else {
    options.output.Assign(".");
  }
  // Otherwise only a call of the C API could need it.
  if (!MayBeUnderLaunchersFilter() || AsksForFiles(options)) {
    MakeAbsolute(options.output, run_directory);
  }
  if (options.ledger_off) return;
  options.ledger_directory_is_named = !options.ledger_directory.empty();
  if (!options.ledger_directory_is_named) {
    options.ledger_directory.Assign(kDefaultLedgerDirectory);
  }
  MakeAbsolute(options.ledger_directory, run_directory);
}

}  // namespace heapsift

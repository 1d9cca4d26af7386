// What is known about the runtimes and allocators that a host may use.

#ifndef HEAPSIFT_CLI_ANALYSIS_RUNTIMES_H_
#define HEAPSIFT_CLI_ANALYSIS_RUNTIMES_H_

#include <algorithm>
#include <array>
#include <optional>

#include "cli/model/capture.h"

namespace heapsift::cli {

struct KnownRuntime {
  Runtime runtime;
  // Advice on what it maps, which is mostly a heap of its own.
  std::optional<FactId> on_mappings;
  // For one whose scripts' lines we do not read.
  std::optional<FactId> on_scripts;
};

inline constexpr auto kKnownRuntimes = std::to_array<KnownRuntime>({
    {Runtime::kGo, FactId::kGoHeap, {}},
    {Runtime::kPython, FactId::kPythonMappings, {}},
    {Runtime::kRuby, FactId::kRubyMappings, {}},
    {Runtime::kJvm, FactId::kJvmHeap, {}},
    {Runtime::kNode, FactId::kV8Heap, {}},
    {Runtime::kPerl, {}, FactId::kPerlLinesUnread},
    {Runtime::kPhp, FactId::kPhpHeap, FactId::kPhpLinesUnread},
    {Runtime::kLua, {}, FactId::kLuaLinesUnread},
});

// Of each runtime whose frames the recorder reads.
struct FactsOfRuntime {
  FactId trouble;
  FactId names_missed;
};

inline constexpr ByRuntime<FactsOfRuntime> kFactsOfRuntimes = {{
    {FactId::kPythonTrouble, FactId::kPythonNamesMissed},
    {FactId::kRubyTrouble, FactId::kRubyNamesMissed},
}};

struct KnownAllocator {
  AllocatorKind kind;
  const char* name;
  const char* statistics;  // Its own function that prints them.
};

inline constexpr auto kKnownAllocators = std::to_array<KnownAllocator>({
    {AllocatorKind::kGlibc, "glibc", "malloc_info()"},
    {AllocatorKind::kGlibcDebug, "glibc", "malloc_info()"},
    {AllocatorKind::kJemalloc, "jemalloc", "malloc_stats_print()"},
    {AllocatorKind::kTcmalloc, "tcmalloc", "MallocExtension::GetStats()"},
    {AllocatorKind::kMimalloc, "mimalloc", "mi_stats_print()"},
});

// Both are null for one that is not in its table.
inline const KnownRuntime* FindRuntime(Runtime runtime) {
  const auto* found =
      std::ranges::find(kKnownRuntimes, runtime, &KnownRuntime::runtime);
  return found != kKnownRuntimes.end() ? found : nullptr;
}
inline const KnownAllocator* FindAllocator(const Process& process) {
  const auto* found = std::ranges::find(
      kKnownAllocators, process.header.host.allocator, &KnownAllocator::kind);
  return found != kKnownAllocators.end() ? found : nullptr;
}

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ANALYSIS_RUNTIMES_H_

#include "malloc_hooks/gperftools/environment.h"

#include <iterator>
#include <string_view>

#include "base/dynamic_symbols.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/permanent_memory.h"
#include "malloc_hooks/allocator.h"
#include "malloc_hooks/program_inspection.h"
#include "profiler/dumps/text_session.h"
#include "profiler/process/options.h"
#include "profiler/recorder/profiles.h"

namespace heapsift {
namespace {

constexpr std::string_view kSharedVariables[] = {
    "HEAPPROFILE", "HEAPPROFILESIGNAL", "TCMALLOC_SAMPLE_PARAMETER"};

// The stand-in's address tells which entry it stands for.
struct HiddenEntry {
  char* original = nullptr;
  char stand_in[18] = "heapsift_hidden=1";
};
constinit HiddenEntry hidden_entries[std::size(kSharedVariables)];

// The ranks of a parallel job share their environment, and often a directory.
// Returns whether the pid must tell them apart.
bool AppendRank(Text& prefix) {
  const char* rank = VariableValue("PMIX_RANK");
  if (rank == nullptr && VariableValue("SLURM_JOB_ID") != nullptr) {
    const char* task = VariableValue("SLURM_PROCID");
    if (task != nullptr) prefix.Append(".slurmid-", BaseName(task));
    return task == nullptr;
  }
  if (rank == nullptr && VariableValue("OMPI_HOME") != nullptr) return true;
  if (rank == nullptr) rank = VariableValue("PMI_RANK");
  if (rank != nullptr) prefix.Append(".rank-", BaseName(rank));
  return false;
}

}  // namespace

bool IsFullGperftools(const link_map* object) {
  return object != nullptr && object != OwnObject() &&
         DynamicSymbols(object).Find("HeapProfilerStart") != nullptr;
}

void ClaimGperftoolsVariables(Options& options) {
  if (const link_map* earlier = ObjectWithEarlierMalloc()) {
    if (IsFullGperftools(earlier)) {
      options.heap_profile = {};
      options.dump_signal = 0;
    }
    return;
  }
  if (FindDefinition(NextInSearchOrder(OwnObject()), "HeapProfilerStart")
          .object == nullptr) {
    return;
  }
  for (size_t i = 0; i < std::size(kSharedVariables); ++i) {
    if (char** entry = FindVariable(kSharedVariables[i])) {
      hidden_entries[i].original = *entry;
      *entry = hidden_entries[i].stand_in;
    }
  }
}

void StartHeapProfileVariable(const Options& options) {
  if (options.heap_profile.empty()) return;
  Path prefix(options.heap_profile.text);
  const bool use_pid = AppendRank(prefix) || options.heap_profile_use_pid;
  StartTextProfiles(prefix.view(), use_pid ? 0 : RootProcessId());
}

void SettleEarlierHeapProfiles(const Options& options) {
  const TextSession session;
  if (options.heap_profile.empty() || !session) return;
  if (options.root_pid != 0) {
    session.ContinueNumbering();
  } else if (options.heap_profile_cleanup) {
    session.RemoveStaleFiles();
  }
}

void RestoreGperftoolsVariables() {
  for (HiddenEntry& hidden : hidden_entries) {
    if (hidden.original == nullptr) continue;
    for (char** entry = Environment(); *entry != nullptr; ++entry) {
      if (*entry == hidden.stand_in) *entry = hidden.original;
    }
  }
}

void RenameSignalVariable(int signal) {
  if (char** entry = FindVariable("HEAPPROFILESIGNAL")) {
    const std::string_view ours =
        CopyPermanent(TextBuffer<64>("HEAPSIFT_DUMP_SIGNAL=", signal).view());
    if (ours.data() != nullptr) *entry = const_cast<char*>(ours.data());
  }
}

}  // namespace heapsift

#include "cli/analysis/advice.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "cli/analysis/plumbing.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using absl::StrCat;

std::string AdviseOnGlibc(const Accounts& accounts) {
  const double free = accounts.parts[kAllocatorFree];
  std::string advice;
  if (accounts.trimmable > free / 10) {
    advice = StrCat("A call to malloc_trim(0) would return about ",
                    FormatBytes(accounts.trimmable), ".");
  } else if (accounts.in_fast_bins > free / 2) {
    advice =
        "Most of the free memory is in fast bins. malloc_trim(0) merges them, "
        "and GLIBC_TUNABLES=glibc.malloc.mxfast=0 turns them off.";
  } else if (accounts.arenas != 0) {
    advice =
        "malloc_trim(0) would return little, since the free memory shares its "
        "pages with blocks in use. Keep long-lived blocks apart from "
        "short-lived ones, or try jemalloc.";
  } else {
    advice = "Try a call to malloc_trim(0), and MALLOC_ARENA_MAX=2.";
  }
  if (accounts.arenas > 2) {
    absl::StrAppend(&advice, " It has ", accounts.arenas,
                    " arenas, which do not share free memory; "
                    "MALLOC_ARENA_MAX=2 limits them.");
  }
  return advice;
}

std::string AdviseOnFreeMemory(const Reading& reading) {
  const Accounts& accounts = *reading.accounts;
  if (reading.snapshot.header.python() == PythonState::kHooked &&
      accounts.trimmable < accounts.parts[kAllocatorFree] / 4) {
    return "Python returns an arena only once all its objects are freed. Build "
           "large temporary data in a child process, or in smaller batches.";
  }
  switch (reading.snapshot.header.host.allocator) {
    case AllocatorKind::kGlibc:
    case AllocatorKind::kGlibcDebug:
      return AdviseOnGlibc(*reading.accounts);
    case AllocatorKind::kJemalloc:
      return StrCat(
          "jemalloc returns empty pages sooner with "
          "MALLOC_CONF=background_thread:true,dirty_decay_ms:1000. A page that "
          "still holds one block stays",
          reading.program.starts_with("redis")
              ? "; try MEMORY PURGE, and activedefrag where Redis has it."
              : " until that is freed or moved.");
    case AllocatorKind::kTcmalloc:
      return "tcmalloc returns empty pages at a call to "
             "MallocExtension::instance()->ReleaseFreeMemory(), and sooner by "
             "itself with TCMALLOC_RELEASE_RATE=10.";
    case AllocatorKind::kMimalloc:
      return "mimalloc returns empty pages at a call to mi_collect(true).";
    case AllocatorKind::kOther:
      break;
  }
  return reading.accounts->arenas != 0
             ? AdviseOnGlibc(*reading.accounts)
             : "Free memory stays while a block in use shares its page. Keep "
               "long-lived blocks apart from short-lived ones.";
}

std::string AdviseOnMappings(const Finding* largest,
                             const std::string& target) {
  std::string profile = StrCat("`heapsift dump --mappings ", target,
                               "` writes their stacks for pprof.");
  if (largest == nullptr) return profile;
  const Call& lead = largest->lead();
  if (largest->calls[0]->module == "libjvm.so") {
    return "The JVM mapped this, mostly for its heap. -Xmx limits that, and "
           "`jcmd PID GC.class_histogram` shows what is in it.";
  }
  if (std::ranges::any_of(largest->calls, [](const Call* call) {
        return call->function.starts_with("v8::");
      })) {
    return "V8 mapped this for JavaScript's heap. --max-old-space-size limits "
           "that, and a heap snapshot shows what is in it.";
  }
  if (largest->calls[0]->function == "x_cgo_mmap") {
    return "Go's runtime mapped this for its heap. GOMEMLIMIT limits that, and "
           "Go's own heap profile shows what is in it.";
  }
  if (largest->calls[0]->module.starts_with("php") ||
      largest->calls[0]->module.starts_with("libphp")) {
    return "PHP mapped this for its heap. memory_limit limits that, and with "
           "USE_ZEND_ALLOC=0 it comes from malloc, where heapsift sees blocks.";
  }
  if (IsInterpreter(largest->calls[0]->module)) {
    return StrCat("Python mapped this for ", lead.WithLine(),
                  ". Unless that uses the mmap module, these are arenas of "
                  "small objects, which HEAPSIFT_PYTHON=all looks into.");
  }
  return StrCat("See that the mappings of ", lead.WithLine(),
                " get their munmap. ", profile);
}

std::string AdviseOnThreads(const Explanation& explanation) {
  const Finding& worst = *std::ranges::max_element(explanation.findings, {},
                                                   &Finding::unjoined_threads);
  const Finding* named = worst.unjoined_threads != 0
                             ? &worst
                             : explanation.LargestIn(kThreadStacks);
  return StrCat(
      explanation.reading.accounts ? "Call" : "If they had ended, call",
      " pthread_join or pthread_detach for the threads",
      named != nullptr ? StrCat(" of ", named->lead().WithLine()) : "",
      "; until then, one that has ended keeps its stack.");
}

std::string AdviseOnFiles(const Accounts& accounts) {
  if (accounts.written_in_files > accounts.parts[kFiles] / 2) {
    return StrCat(FormatBytes(accounts.written_in_files),
                  " of it is static data or privately mapped files that "
                  "the program has written to, which the kernel cannot "
                  "drop. Look for large global arrays and MAP_PRIVATE.");
  }
  return StrCat(
      accounts.allocator_tables > accounts.parts[kFiles] / 10
          ? StrCat("The allocator's own tables take ",
                   FormatBytes(accounts.allocator_tables), " of it. ")
          : "",
      "Nothing needs doing for code and files that are only read: the "
      "kernel drops their pages when it needs the room.");
}

std::string AdviseOnBypass(Bypass bypass) {
  if (bypass == Bypass::kValgrind) return "Run it without valgrind.";
  return bypass == Bypass::kExecutable
             ? "Link its allocator as a shared library, or have it call "
               "heapsift_record_alloc."
             : "Put heapsift's library first in LD_PRELOAD.";
}

std::string AdviseOn(const Explanation& explanation, Part part,
                     const Finding* largest, const std::string& target) {
  const Reading& reading = explanation.reading;
  switch (part) {
    case kMallocInUse:
      if (!reading.has_ledger())
        return "Only a ledger can show which sites hold the blocks.";
      if (largest == nullptr && reading.is_filtered)
        return "Choose other labels, or leave out --label.";
      if (largest == nullptr)
        return "No block in use has been sampled, so there is no site to look "
               "at yet.";
      return StrCat(
          largest->trend.verdict == Verdict::kSteady
              ? "To use less, look at the blocks of "
              : "Look at what keeps the blocks of ",
          largest->lead().WithLine(),
          reading.is_profile
              ? StrCat(". `pprof -top ", target, "` shows every stack.")
              : StrCat(". `heapsift dump ", reading.shows_peak ? "--peak " : "",
                       target, "` writes every stack for pprof."));
    case kAllocatorFree:
      return AdviseOnFreeMemory(reading);
    case kMappings:
      return AdviseOnMappings(largest, target);
    case kThreadStacks:
      if (largest != nullptr &&
          (!reading.accounts || reading.accounts->unjoined_threads != 0))
        return AdviseOnThreads(explanation);
      return "A stack keeps every page that it has ever touched. Use fewer "
             "threads, or keep large arrays off their stacks.";
    case kFiles:
      return AdviseOnFiles(reading.accounts.value_or(Accounts{}));
    case kShared:
      if (largest != nullptr && largest->is_growing())
        return AdviseOnMappings(largest, target);
      return "Shared memory counts in the RSS of each process that touches it, "
             "and once against a limit. The program's settings give its size.";
    case kProfiler:
      return "HEAPSIFT_MAX_MEMORY limits heapsift's own memory, and a larger "
             "HEAPSIFT_SAMPLE_BYTES needs less.";
    case kUnexplained:
      if (reading.accounts && reading.unexplained_without_ledger >
                                  reading.accounts->parts[kUnexplained] / 2) {
        return "The unexplained memory may be the program's own mappings, "
               "which only a ledger can show.";
      }
      if (!reading.snapshot.header.host.records_regions) {
        return "The unexplained memory may be the program's own mappings. To "
               "see them, restart it with this library and "
               "HEAPSIFT_MAPPINGS=1.";
      }
      break;
  }
  return "The unexplained memory was mapped by calls that heapsift cannot see, "
         "such as a runtime's own system calls. Ask that runtime's own "
         "profiler.";
}

}  // namespace

std::vector<std::string> Advise(const Explanation& explanation,
                                const std::string& target) {
  if (const Bypass bypass = explanation.reading.snapshot.header.bypass();
      bypass != Bypass::kNone && explanation.findings.empty()) {
    return {AdviseOnBypass(bypass)};
  }
  const std::vector<Part> parts = explanation.RankedParts();
  const auto on_part = [&](Part part) {
    return AdviseOn(explanation, part, explanation.LargestIn(part), target);
  };
  std::vector<std::string> advice = {on_part(parts[0])};
  // What grows matters more than what is large.
  if (const auto growing = explanation.Growing();
      !growing.empty() && growing[0]->part != kFiles) {
    const std::string first =
        AdviseOn(explanation, growing[0]->part, growing[0], target);
    if (growing[0]->part == parts[0]) return {first};
    return {first, advice.front()};
  }
  if (!explanation.reading.accounts) {
    // Of a dead process's mappings, little may have been resident.
    if (parts[0] != kMallocInUse &&
        explanation.RequestedIn(kMallocInUse) >
            explanation.RequestedIn(parts[0]) / 10) {
      advice.push_back(on_part(kMallocInUse));
    }
    return advice;
  }
  const Accounts& accounts = *explanation.reading.accounts;
  // A few threads may simply be waiting for their join.
  constexpr uint64_t kManyUnjoined = 16;
  if (accounts.unjoined_threads >= kManyUnjoined && parts[0] != kThreadStacks &&
      !explanation.findings.empty()) {
    advice.push_back(AdviseOnThreads(explanation));
  } else if (accounts.parts[parts[1]] > accounts.total() / 6 &&
             parts[1] != kFiles) {
    advice.push_back(on_part(parts[1]));
  }
  if (static_cast<double>(explanation.reading.huge_page_bytes) >
          accounts.total() / 4 &&
      parts[0] == kAllocatorFree) {
    advice.emplace_back(
        "One block keeps a whole huge page resident; try the mode madvise or "
        "never.");
  }
  return advice;
}

}  // namespace heapsift::cli

#include "cli/analysis/answer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/analysis/gaps.h"
#include "cli/analysis/growth_text.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

using absl::StrCat;

std::string Bytes(uint64_t bytes) {
  return FormatBytes(static_cast<double>(bytes));
}

// ", most of it from Load (cache.cc:12)".
std::string NameSource(const Finding* largest, double total,
                       const std::string& verb) {
  if (largest == nullptr || largest->cost() < total / 10) return "";
  return StrCat(
      ", ", largest->cost() > total / 2 ? "most" : FormatBytes(largest->cost()),
      " of it ", verb, " ", largest->lead().WithLine());
}

std::string NameLargestEntry(const Accounts& accounts, Part part) {
  for (const auto& [name, bytes] : accounts.named[part]) {
    if (bytes > accounts.parts[part] / 2)
      return ", most of it " + PlainText(name);
  }
  return "";
}

std::string DescribePart(const Explanation& explanation, Part part) {
  const Accounts& accounts = *explanation.reading.accounts;
  const Finding* largest = explanation.LargestIn(part);
  const double bytes = accounts.parts[part];
  const std::string mapper = NameSource(largest, bytes, "mapped by");
  switch (part) {
    case kMallocInUse:
      return "is in blocks from malloc that are still in use" +
             NameSource(largest, bytes, "allocated by");
    case kAllocatorFree:
      return StrCat("has been freed, but ", AllocatorName(explanation.reading),
                    " has not given it back to the system (fragmentation)");
    case kMappings:
      return "is in the program's own mappings, outside malloc" + mapper;
    case kThreadStacks:
      return StrCat(
          "is in thread stacks",
          accounts.unjoined_threads == 0
              ? ""
              : StrCat(
                    ", and ",
                    FormatCount(static_cast<double>(accounts.unjoined_threads),
                                "thread"),
                    " ended without being joined"),
          largest == nullptr || largest->cost() < bytes / 2
              ? ""
              : StrCat("; most were started by ", largest->lead().WithLine()));
    case kFiles:
      return "is files, code and static data" +
             NameLargestEntry(accounts, part);
    case kShared:
      return "is shared memory" +
             (mapper.empty() ? NameLargestEntry(accounts, part) : mapper);
    case kProfiler:
      return "is heapsift's own";
    case kUnexplained:
      break;
  }
  return "is anonymous memory that no recorded call explains";
}

std::string AnswerFromLedger(const Explanation& explanation) {
  const Reading& reading = explanation.reading;
  std::string answer = NameSubject(reading);
  if (reading.is_profile) {
    absl::StrAppend(&answer, " had ");
  } else if (reading.live) {
    absl::StrAppend(
        &answer, " has ",
        reading.resident_bytes
            ? StrCat(FormatBytes(*reading.resident_bytes), " resident, and ")
            : "");
  } else {
    absl::StrAppend(
        &answer, " is dead (",
        reading.ended_by == "unknown" ? "how it ended is not known"
                                      : reading.ended_by,
        "; last seen ", DateMoment(reading, SecondsLived(reading)), "), and ",
        !reading.shows_peak      ? "had "
        : reading.processes == 1 ? "at its peak had "
                                 : "with each process at its own peak had ");
  }
  const double in_use = explanation.RequestedIn(kMallocInUse);
  absl::StrAppend(&answer, FormatBytes(in_use), " in use from malloc");
  const Part part = explanation.RankedParts().front();
  const Finding* largest = explanation.LargestIn(part);
  const double bytes = explanation.RequestedIn(part);
  if (part == kMallocInUse || largest == nullptr)
    return answer + NameSource(largest, in_use, "allocated by") + ".";
  if (part == kThreadStacks) {
    return StrCat(answer, ", and ", largest->DescribeCount(), " from ",
                  largest->lead().WithLine(), ", running or not joined.");
  }
  return StrCat(answer,
                in_use > bytes / 10
                    ? NameSource(explanation.LargestIn(kMallocInUse), in_use,
                                 "allocated by")
                    : "",
                ", and ", FormatBytes(bytes), " of mappings",
                NameSource(largest, bytes, "mapped by"), ".");
}

void StateUntouched(const Explanation& explanation,
                    std::vector<std::string>& facts) {
  const Reading& reading = explanation.reading;
  double untouched = 0;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind == SiteKind::kMalloc)
      untouched += finding.requested - finding.cost();
  }
  if (untouched > std::max(reading.resident_bytes.value_or(0) / 10, 0x1p23)) {
    facts.push_back(
        StrCat("Of the ", FormatBytes(explanation.RequestedIn(kMallocInUse)),
               " requested from malloc, ", FormatBytes(untouched),
               " is not in RSS, since it was never touched",
               reading.swapped_bytes != 0 ? " or is in swap." : "."));
  }
}

// The count is a least one, since only sampled calls are looked at.
void StateFailures(const Explanation& explanation,
                   std::vector<std::string>& facts) {
  const Reading& reading = explanation.reading;
  const Snapshot& snapshot = reading.snapshot;
  const v2::Notices& notices = snapshot.header.notices;
  if (notices.failed_allocations == 0) return;
  std::string fact =
      StrCat(notices.failed_allocations == 1
                 ? "An allocation of "
                 : StrCat("At least ", notices.failed_allocations,
                          " allocations failed. The last, of "),
             Bytes(notices.last_failure_size),
             notices.failed_allocations == 1 ? " failed " : ", was ",
             FormatSeconds(SecondsAfterStart(
                 reading, notices.last_failure_monotonic_nanos)),
             " after the start");
  if (snapshot.failure_stack) {
    const Snapshot::Stack& stack = snapshot.stacks[*snapshot.failure_stack];
    const Calls calls =
        explanation.calls.Of({snapshot.Frames(stack), stack.end});
    absl::StrAppend(&fact, ", in ", calls[LeadOf(calls)]->WithLine());
  }
  facts.push_back(fact + ".");
}

// PHP, for one, keeps its heap in mappings, and gives them back on the way out.
void StateUnmapped(const Explanation& explanation,
                   std::vector<std::string>& facts) {
  const Reading& reading = explanation.reading;
  if (reading.live || !reading.has_cleaned_up) return;
  const double heap = explanation.RequestedIn(kMallocInUse);
  const Finding* most = nullptr;
  for (const Finding& finding : explanation.findings) {
    if (finding.kind != SiteKind::kMapping) continue;
    double left = heap;
    for (const uint32_t site : finding.sites) {
      left += static_cast<double>(reading.snapshot.sites[site].live.bytes);
    }
    if (PeakIsTheStory(finding.allocated, left) &&
        (most == nullptr || finding.allocated > most->allocated)) {
      most = &finding;
    }
  }
  if (most == nullptr) return;
  facts.push_back(StrCat(
      most->lead().WithLine(), " mapped ", FormatBytes(most->allocated),
      " in all, and most of that was unmapped before the end. How much it held "
      "at one time is not known."));
}

void StateKernelFacts(const Reading& reading, std::vector<std::string>& facts) {
  const double noticeable = reading.resident_bytes.value_or(0) / 20;
  if (static_cast<double>(reading.swapped_bytes) > noticeable / 5) {
    facts.push_back(
        StrCat("Another ", Bytes(reading.swapped_bytes), " is in swap."));
  }
  if (static_cast<double>(reading.huge_page_bytes) > noticeable) {
    facts.push_back(StrCat(Bytes(reading.huge_page_bytes),
                           " is in transparent huge pages (mode ",
                           reading.huge_page_mode, ")."));
  }
  if (reading.hugetlb_bytes != 0) {
    facts.push_back(
        StrCat("Another ", Bytes(reading.hugetlb_bytes),
               " is in reserved huge pages, which RSS leaves out."));
  }
  if (!reading.cgroup ||
      (!reading.cgroup->limit && reading.cgroup->oom_kills == 0))
    return;
  const CgroupUse& cgroup = *reading.cgroup;
  std::string fact = StrCat(
      "Its cgroup uses ", Bytes(cgroup.usage),
      cgroup.limit ? StrCat(" of a limit of ", Bytes(*cgroup.limit)) : "");
  if (cgroup.reclaimable > cgroup.usage / 10)
    absl::StrAppend(&fact, ", with ", Bytes(cgroup.reclaimable),
                    " of page cache that can be dropped");
  if (cgroup.shared_memory > cgroup.usage / 10)
    absl::StrAppend(&fact, ", with ", Bytes(cgroup.shared_memory),
                    " of tmpfs and shared memory");
  if (cgroup.oom_kills != 0)
    absl::StrAppend(
        &fact, ", and has had ",
        FormatCount(static_cast<double>(cgroup.oom_kills), "OOM kill"));
  facts.push_back(fact + ".");
}

void StateLosses(const Reading& reading, std::vector<std::string>& facts) {
  const LedgerHeader& header = reading.snapshot.header;
  if (!reading.has_ledger()) {
    facts.push_back(StrCat("It has no ledger, so there are no call sites: ",
                           reading.causes_of_no_ledger, "."));
    return;
  }
  if (const size_t lacking = reading.processes_without_ledger; lacking != 0) {
    facts.push_back(StrCat(lacking, " of the processes ",
                           lacking == 1 ? "has" : "have",
                           " no ledger, and so no call sites."));
  }
  if (header.bypass() != Bypass::kNone && reading.processes == 1) return;
  if (header.settings.interval == 0 || header.settings.paused_nanos != 0) {
    facts.emplace_back(
        "Sampling is or was paused, so some blocks have no call site.");
  }
  if (header.settings.is_widened()) {
    facts.push_back(
        StrCat("Its ledger or HEAPSIFT_MAX_MEMORY is short of room, so the "
               "samples are coarser: one for each ",
               Bytes(header.settings.widened_interval), "."));
  }
  if (header.missing_bytes != 0)
    facts.emplace_back("The ledger is full, so new sites count as [overflow].");
  if (!header.host.records_regions) {
    facts.emplace_back(
        "Mappings and threads have no call sites: it has HEAPSIFT_MAPPINGS=0, "
        "or an older library.");
  } else if (header.host.missed_regions != 0) {
    facts.push_back(StrCat(
        "HEAPSIFT_MAX_MEMORY left no room to record ",
        FormatCount(static_cast<double>(header.host.missed_regions), "call"),
        " to mmap or pthread_create."));
  }
}

}  // namespace

std::string NameSubject(const Reading& reading) {
  if (reading.pid == 0) return reading.program;
  return StrCat(
      reading.program, " (pid ", reading.pid, ")",
      reading.processes > 1
          ? StrCat(" with ",
                   FormatCount(static_cast<double>(reading.processes - 1),
                               "descendant"))
          : "");
}

std::string StateAnswer(const Explanation& explanation) {
  const Reading& reading = explanation.reading;
  if (!reading.accounts) return AnswerFromLedger(explanation);
  const Part part = explanation.RankedParts().front();
  return StrCat(NameSubject(reading), " has ",
                FormatBytes(reading.accounts->total()), " resident, of which ",
                FormatBytes(reading.accounts->parts[part]), " ",
                DescribePart(explanation, part), ".");
}

std::vector<std::string> StateFacts(const Explanation& explanation) {
  const Reading& reading = explanation.reading;
  std::vector<std::string> facts = reading.notes;
  for (std::string& gap : StateGaps(explanation))
    facts.push_back(std::move(gap));
  if (reading.is_profile) {
    facts.emplace_back(
        "A profile has no ages and no RSS, so it gives no verdicts.");
    return facts;
  }
  if (!reading.live && !reading.accounts) {
    facts.emplace_back(
        "What was resident, and what the allocator held free, cannot be known "
        "of a dead process.");
  }
  if (reading.shows_peak) {
    if (reading.processes == 1) {
      facts.push_back(StrCat(
          "The peak was ",
          FormatSeconds(SecondsAfterStart(
              reading, reading.snapshot.header.totals.peak_monotonic_nanos)),
          " after the start."));
    }
    facts.push_back(
        StrCat("It ended with ",
               FormatBytes(HeapBytes(reading.snapshot, &Snapshot::Site::live)),
               " in use, so nothing shows which sites were growing."));
  } else if (reading.processes == 1 && !reading.is_filtered &&
             static_cast<double>(reading.snapshot.header.totals.peak_bytes) >
                 1.5 * explanation.RequestedIn(kMallocInUse) + 0x1p23) {
    facts.push_back(
        StrCat("The heap was once much larger: ", DescribePeak(reading), "."));
  }
  if (std::string unsettled = StateUnsettled(explanation); !unsettled.empty())
    facts.push_back(std::move(unsettled));
  StateUnmapped(explanation, facts);
  StateFailures(explanation, facts);
  StateUntouched(explanation, facts);
  StateKernelFacts(reading, facts);
  StateLosses(reading, facts);
  return facts;
}

}  // namespace heapsift::cli

#include "cli/render/answer.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/advice.h"
#include "cli/analysis/growth_facts.h"
#include "cli/analysis/library_allocator.h"
#include "cli/analysis/notes.h"
#include "cli/analysis/runtimes.h"
#include "cli/render/facts.h"
#include "cli/render/phrases.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// ", most of it from Load (cache.cc:12)".
std::string NameSource(const Finding* largest, double total,
                       const std::string& verb) {
  if (largest == nullptr || largest->cost() < total / 10) return "";
  return absl::StrCat(
      ", ", largest->cost() > total / 2 ? "most" : FormatBytes(largest->cost()),
      " of it ", verb, " ", WithLine(largest->lead.call()));
}

// A library's allocator maps for all its users, and not for the first alone.
std::string NameMapper(const Explanation& explanation, const Finding* largest,
                       double total) {
  const Call* library =
      largest != nullptr ? LibraryAllocatorOf(explanation, *largest) : nullptr;
  if (library == nullptr) return NameSource(largest, total, "mapped by");
  return absl::StrCat(", ", largest->cost() > total / 2 ? "most" : "some",
                      " of it held by the allocator of ", library->module);
}

std::string NameLargestEntry(const Accounts& accounts, Part part) {
  for (const auto& [name, bytes] : accounts.named[part]) {
    if (bytes > accounts.parts[part] / 2)
      return ", most of it " + PlainText(name);
  }
  return "";
}

std::string NameAllocator(const Capture& capture) {
  const KnownAllocator* known = FindAllocator(ProcessOfAllocator(capture));
  return known != nullptr ? known->name : "the allocator";
}

std::string DescribePart(const Explanation& explanation, Part part) {
  const Accounts& accounts = *explanation.capture.accounts;
  const Finding* largest = explanation.LargestIn(part);
  const double bytes = accounts.parts[part];
  const std::string mapper = NameMapper(explanation, largest, bytes);
  switch (part) {
    case kMallocInUse:
      if (accounts.undivided > bytes / 2)
        return absl::StrCat("is the heap of ",
                            NameAllocator(explanation.capture),
                            ", in use or free");
      if (explanation.BytesBeforeAttach() > bytes / 2)
        return "is in blocks from malloc that are still in use, most of it "
               "since before the attach";
      return "is in blocks from malloc that are still in use" +
             NameSource(largest, bytes, "allocated by");
    case kAllocatorFree:
      return absl::StrCat(
          "has been freed, but ", NameAllocator(explanation.capture),
          " has not given it back to the system (fragmentation)");
    case kMappings:
      if (largest != nullptr && largest->ruby_memory == RubyMemory::kPages)
        return "is in the program's own mappings, outside malloc" +
               NameSource(largest, bytes,
                          "in pages of objects that Ruby added while running");
      return "is in the program's own mappings, outside malloc" + mapper;
    case kThreadStacks:
      return absl::StrCat(
          "is in thread stacks",
          accounts.unjoined_threads == 0
              ? ""
              : absl::StrCat(
                    ", and ",
                    FormatCount(static_cast<double>(accounts.unjoined_threads),
                                "thread"),
                    " ended without being joined"),
          largest == nullptr || largest->cost() < bytes / 2
              ? ""
              : absl::StrCat("; most were started by ",
                             WithLine(largest->lead.call())));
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

// "OOM kill at a limit of 1.0 GiB", or what the ledger says.
std::string DescribeEnd(const Process& process) {
  const std::optional<OomKill>& kill = process.oom_kill;
  if (!kill) {
    return process.ended_by == "unknown" ? "how it ended is not known"
                                         : process.ended_by;
  }
  const uint64_t limit = kill->limit.value_or(process.header.kernel.limit);
  return absl::StrCat(
      kill->witness == OomKill::kKernelLog ? "OOM kill"
                                           : "probably an OOM kill",
      kill->by_cgroup && limit != 0
          ? " at a limit of " + FormatBytes(static_cast<double>(limit))
          : "");
}

// Up to the heap's size.
std::string OpenWithoutAccounts(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  const Process& root = capture.root();
  if (capture.profile) return " had ";
  const std::optional<double> resident = root.live ? capture.ResidentBytes()
                                         : capture.processes.size() == 1
                                             ? explanation.LastSeenRss()
                                             : std::nullopt;
  const std::string has =
      resident ? FormatBytes(*resident) + " resident, and " : "";
  if (root.live)
    return absl::StrCat(" ", SayVerdict(explanation), ": it has ", has);
  return absl::StrCat(
      root.is_copy
          ? " still runs. This copy of its ledger ends at "
          : absl::StrCat(" is dead (", DescribeEnd(root), "; last seen "),
      DateMoment(capture, capture.SecondsLived()),
      root.is_copy ? ", when it " : "), and ",
      !explanation.shows_peak()
          ? absl::StrCat(SayVerdict(explanation), ": it had ", has)
      : capture.processes.size() == 1
          ? "at its peak had "
          : "with each process at its own peak had ");
}

// For a profile that shows something else than what is in use.
std::string HeadlineOfOtherFigure(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  const double total = explanation.RequestedIn(kMallocInUse);
  const Finding* largest = explanation.LargestIn(kMallocInUse);
  if (!capture.is_difference()) {
    return absl::StrCat(NameSubject(capture), " allocated ", FormatBytes(total),
                        " in total", NameSource(largest, total, "in"), ".");
  }
  return absl::StrCat(
      NameSubject(capture), " shows a change of ", FormatSize(capture, total),
      capture.profile->has_in_use ? " in use" : " allocated",
      largest == nullptr
          ? ""
          : absl::StrCat("; the largest is ",
                         FormatSize(capture, largest->requested), ", in ",
                         WithLine(largest->lead.call())),
      ".");
}

std::string HeadlineWithoutAccounts(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  std::string answer = NameSubject(capture) + OpenWithoutAccounts(explanation);
  const double in_use = explanation.RequestedIn(kMallocInUse);
  absl::StrAppend(
      &answer, FormatBytes(in_use),
      capture.profile && !capture.profile->is_ours ? " in use"
                                                   : " in use from malloc",
      capture.first_recorded().header.is_attached() ? " since the attach" : "");
  const Part part = explanation.RankedParts().front();
  const Finding* largest = explanation.LargestIn(part);
  const double bytes = explanation.RequestedIn(part);
  if (part == kMallocInUse || largest == nullptr)
    return answer + NameSource(largest, in_use, "allocated by") + ".";
  if (part == kThreadStacks) {
    return absl::StrCat(answer, ", and ", DescribeCount(capture, *largest),
                        " from ", WithLine(largest->lead.call()),
                        ", running or not joined.");
  }
  if (in_use > explanation.WeightOf(part) / 10)
    answer +=
        NameSource(explanation.LargestIn(kMallocInUse), in_use, "allocated by");
  // The sum of its mappings would be mostly reserves.
  if (largest->ruby_memory == RubyMemory::kPages) {
    double pages = 0;
    for (const Finding& finding : explanation.findings)
      pages += finding.ruby_memory == RubyMemory::kPages ? finding.cost() : 0;
    return absl::StrCat(answer, ", and ", FormatBytes(pages),
                        " in Ruby's pages of objects",
                        NameSource(largest, pages, "added while running"), ".");
  }
  return absl::StrCat(answer, ", and ", FormatBytes(bytes), " of mappings",
                      NameMapper(explanation, largest, bytes), ".");
}

std::string HeadlineOf(const Explanation& explanation) {
  const Capture& capture = explanation.capture;
  if (capture.is_difference() || explanation.query.figure == Figure::kAllocated)
    return HeadlineOfOtherFigure(explanation);
  if (!capture.accounts) return HeadlineWithoutAccounts(explanation);
  const Part part = explanation.RankedParts().front();
  return absl::StrCat(NameSubject(capture), " ", SayVerdict(explanation),
                      ": it has ", FormatBytes(capture.accounts->total()),
                      " resident, of which ",
                      FormatBytes(capture.accounts->parts[part]), " ",
                      DescribePart(explanation, part), ".");
}

}  // namespace

Answer::Answer(const Explanation& explanation, const std::string& target)
    : headline(HeadlineOf(explanation)) {
  const Context context = {&explanation.capture, target};
  const auto tell = [&](const Facts& some) {
    const std::vector<std::string> sentences = SayEach(some, context);
    for (size_t i = 0; i < some.size(); ++i)
      facts.emplace_back(some[i].id, sentences[i]);
    return absl::StrJoin(sentences, " ");
  };
  growth = tell(GrowthOf(explanation));
  const std::vector<Facts> pieces = Advise(explanation);
  for (const Fact& note : NotesOf(explanation)) {
    const bool is_advice = std::ranges::any_of(pieces, [&](const Facts& piece) {
      return piece.front().id == note.id;
    });
    if (!is_advice) notes.push_back(tell({note}));
  }
  for (const Facts& piece : pieces) advice.push_back(tell(piece));
}

}  // namespace heapsift::cli

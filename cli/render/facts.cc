// A sentence is text with these in it:
//
//   {name}           A whole number, a name, a call with its line, or shares.
//   {name:bytes}     Or any other form that Fill or FormatNumber names.
//   {name:block}     "3 blocks", and so for any other word.
//   {name:has|have}  By whether the value is 1.
//   {start}          What times count from: the start, or the attach.
//   {@has|had}       By whether the process lives.
//   <...>            Left out unless the fact has every value that it names.
//   {name:if}        Nothing, for a part that only needs the value to be there.

#include "cli/render/facts.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "cli/render/holders.h"
#include "cli/render/phrases.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

struct Wording {
  FactId id;
  const char* name;
  const char* sentence;
};

constexpr std::array<Wording, kFactCount> kWordings = {{
    {FactId::kGrowing, "growing",
     "<{recycled:if}What was first made by ><{of_pages:if}Ruby's heap of "
     "objects, where it ran out of slots in >{site}<{of_pages:if},> {@has|had} "
     "been growing by "
     "{rate:bytes}/s "
     "(±{error_share:percent})<{of_addresses:if} of address space> for "
     "{for:seconds}, since {onset:date}.< That is the latest rate; the mean is "
     "{mean_rate:bytes}/s.>< It asks for {requested:bytes}/s, and "
     "leaves the rest untouched.>"},
    {FactId::kBeingTouched, "being_touched",
     "The memory of {site} is being touched bit by bit, and adds "
     "{rate:bytes}/s to RSS."},
    {FactId::kHoldersOfGrowth, "holders_of_growth",
     "That growth is {holders}."},
    {FactId::kRecycled, "recycled",
     "Python reuses freed dicts, lists, tuples, floats and, from 3.14, ints "
     "without allocating, "
     "so the line that keeps these may be another."},
    {FactId::kOthersGrow, "others_grow",
     "{count:other site} <{live:if}{count:grows|grow}>{@|grew} too."},
    {FactId::kGrewAndStopped, "grew_and_stopped",
     "{site} grew by {rate:bytes}/s for {for:seconds}, and stopped "
     "{ago:seconds} {@ago|before the process was last seen}. If the load "
     "stopped then too, it may be a leak."},
    {FactId::kNoGrowth, "no_growth", "No site {@shows|showed} growth."},
    {FactId::kRssGrowing, "rss_growing",
     "RSS {@has|had} been growing by {rate:bytes}/s (±{error_share:percent}) "
     "for {for:seconds}{@|, and still was when it was last seen}.< That is the "
     "latest rate; the mean is {mean_rate:bytes}/s.>"},
    {FactId::kHeldGrowing, "held_growing",
     "Its anonymous and shared memory, swap included, {@has|had} been growing "
     "by {rate:bytes}/s (±{error_share:percent}) for {for:seconds}.< That is "
     "the latest rate; the mean is {mean_rate:bytes}/s.>"},
    {FactId::kHeapGrowing, "heap_growing",
     "The heap {@has|had} been growing by {rate:bytes}/s "
     "(±{error_share:percent}) for {for:seconds}.< That is the latest rate; "
     "the mean is {mean_rate:bytes}/s.>"},
    {FactId::kSpread, "spread",
     "Of its growth, {rate:bytes}/s {@is|was} spread over at least "
     "{count:site} too thinly to show in any one<, mostly under "
     "{site:function}>."},
    {FactId::kLikelySite, "likely_site",
     "Of its growth, {rate:bytes}/s {@is|was} most likely from {site}."},
    {FactId::kNotInSites, "not_in_sites",
     "No site is shown to explain {rate:bytes}/s of the growth<, which is "
     "mostly in {part:part}>."},
    {FactId::kFasterThanRss, "faster_than_rss",
     "Its sites {@gain|gained} {rate:bytes}/s, which is more than RSS "
     "{@does|did}: their memory {@is|was} reused or untouched, or something "
     "else {@shrinks|shrank}."},
    {FactId::kMayReplace, "may_replace",
     "{site} {@gains|gained} {rate:bytes}/s<, as the fastest of {count:rising "
     "site}>, but RSS does not show that to be growth. Such blocks may only "
     "replace those from before the attach, or fill free memory."},
    {FactId::kRoseInWatch, "rose_in_watch",
     "Its memory rose by {rate:bytes}/s in the {for:seconds} that it was "
     "watched<, mostly in {part:part}>. That is too short to tell a leak from "
     "a burst."},
    {FactId::kRssSteady, "rss_steady",
     "RSS {@has|had} been level to within {range:bytes} at each reading for "
     "{for:seconds}."},
    {FactId::kRssStopped, "rss_stopped",
     "RSS grew by {rate:bytes}/s for {for:seconds}, and stopped {ago:seconds} "
     "{@ago|before the process was last seen}."},
    {FactId::kRssUneven, "rss_uneven",
     "RSS {@has|had} moved over a range of {range:bytes} in {@the|its} last "
     "{for:seconds}, which is too uneven to call growing or steady."},
    {FactId::kRssRoseUnseen, "rss_rose_unseen",
     "<{at_most:if}Up to >{size:bytes} of its RSS came while nothing was "
     "recorded, so it is not known when.< It changed by {change:bytes} in the "
     "{watched:seconds} that it was "
     "watched.>"},
    {FactId::kRssPeaksUnseen, "rss_peaks_unseen",
     "RSS {@is|was} level at each reading, but {@has|had} been far higher "
     "between them, and the heap's peak {@is|was} recent."},
    {FactId::kNewDescendants, "new_descendants",
     "{count} of its processes {count:is|are} new, and may have replaced "
     "others or added to them."},
    {FactId::kRssOutOfDate, "rss_out_of_date",
     "Its RSS at the end is not known: it was last read too early, or before "
     "much was freed."},
    {FactId::kRssUnrecorded, "rss_unrecorded",
     "There is no history of its RSS.< That changed by {change:bytes} in the "
     "{watched:seconds} that it was watched.>"},
    {FactId::kTooYoung, "too_young",
     "It {@has been|was} seen for too short a time to show growth."},
    {FactId::kOthersRoseInWatch, "others_rose_in_watch",
     "The processes with no ledger<{apart:if}, which that rate leaves out,> "
     "rose by {rate:bytes}/s in the {for:seconds} that they were watched."},
    {FactId::kCopiedInWatch, "copied_in_watch",
     "Its processes write to pages that they had shared since a fork. The "
     "copies, which RSS does not show, added {rate:bytes}/s in the "
     "{for:seconds} that they were watched."},
    {FactId::kGrowthUnseen, "growth_unseen",
     "While sampling is paused, the growth of blocks is not seen."},
    {FactId::kReachesCgroupLimit, "reaches_cgroup_limit",
     "At this pace, its cgroup reaches its limit in {in:seconds}."},
    {FactId::kReachesThrottle, "reaches_throttle",
     "At this pace, its cgroup reaches memory.high in {in:seconds}, and is "
     "then throttled."},
    {FactId::kRunsOutOfMemory, "runs_out_of_memory",
     "At this pace, the machine runs out of memory in {in:seconds}."},
    {FactId::kUnsettledForRoom, "unsettled_for_room",
     "<{namesake_grows:if}Another path to >{site} has too few samples to tell "
     "if it grows; more room for samples would settle it."},
    {FactId::kUnsettledWhenDead, "unsettled_when_dead",
     "<{namesake_grows:if}Another path to >{site} has too few samples to tell "
     "if it grows; HEAPSIFT_SAMPLE_BYTES={interval:option} would settle it."},
    {FactId::kUnsettledForTime, "unsettled_for_time",
     "<{namesake_grows:if}Another path to >{site} has too few samples to tell "
     "if it grows; the present interval will settle it in time."},
    {FactId::kUnsettled, "unsettled",
     "<{namesake_grows:if}Another path to >{site} has too few samples to tell "
     "if it grows; `heapsift set {pid} --sample-bytes {interval:option}` would "
     "settle it."},
    {FactId::kOomKilled, "oom_killed",
     "The kernel's log shows an OOM kill: its cgroup had reached its limit< of "
     "{limit:bytes}><, with {rss:bytes} resident in this process>."},
    {FactId::kOomKilledByMachine, "oom_killed_by_machine",
     "The kernel's log shows an OOM kill: the machine had run out of memory<, "
     "with {rss:bytes} resident in this process>."},
    {FactId::kOomKillInCgroup, "oom_kill_in_cgroup",
     "Its cgroup has counted an OOM kill since the process last looked, which "
     "may have been its own or another's."},
    {FactId::kDescendantsOomKilled, "descendants_oom_killed",
     "The kernel's log shows an OOM kill of {count:descendant}."},
    {FactId::kLastSeenAgainstLimit, "last_seen_against_limit",
     "When last seen, its RSS was {share:percent} of its cgroup's limit of "
     "{limit:bytes}."},
    {FactId::kOutsideSites, "outside_sites",
     "Most of its RSS, about {size:bytes}, was outside the blocks in use and "
     "the recorded mappings and stacks. That is most often the allocator's "
     "free memory (fragmentation)."},
    {FactId::kUnreadLedgers, "unread_ledgers",
     "The ledgers of {count} descendants could not be read."},
    {FactId::kUnreadPages, "unread_pages",
     "Its pages could not be examined: {error}.<{denied:if} Run as root.>"},
    {FactId::kUnreadPagesOfSome, "unread_pages_of_some",
     "The pages of {count} of the processes could not be examined: "
     "{error}.<{denied:if} Run as root.>"},
    {FactId::kSharingGuessed, "sharing_guessed",
     "Without CAP_SYS_ADMIN, pages that siblings share are matched by address, "
     "so the total may be low."},
    {FactId::kMemoryDenied, "memory_denied",
     "Without permission to read its memory, free memory and stacks are "
     "estimated, and holders are not known. Run as root for more."},
    {FactId::kCgroupUnseen, "cgroup_unseen",
     "Its memory cgroup cannot be read from here, so it may have a limit that "
     "is not known."},
    {FactId::kChildrenKilled, "children_killed",
     "{count} of its children {count:has|have} ended by a kill or a crash. "
     "`heapsift why {pid}` reads the latest<{oom:if}, for which the kernel's "
     "log shows an OOM kill>."},
    {FactId::kDescendantsLeftOut, "descendants_left_out",
     "This leaves out its {count:profiled descendant}; add --tree for the "
     "whole service."},
    {FactId::kHoldersOverBudget, "holders_over_budget",
     "Holders were not looked for to the end, since that takes long in a "
     "process this large. --holders does it."},
    {FactId::kHoldersNeedMemory, "holders_need_memory",
     "Holders are not known, since the scan needs more than the {size:bytes} "
     "that can be spared here. Run heapsift outside this cgroup, or where more "
     "is free."},
    {FactId::kHoldersNeedLife, "holders_need_life",
     "Holders can be found only in a running process."},
    {FactId::kHoldersUnread, "holders_unread",
     "Holders are not known: {error}."},
    {FactId::kHoldersGuessed, "holders_guessed",
     "The bounds of this allocator's blocks could not be found, so each holder "
     "is only a likely one, and nothing is called lost."},
    {FactId::kUnknownLabelKey, "unknown_label_key",
     "No block has the label {key}<; the keys are: {keys:keys}>."},
    {FactId::kUnknownLabelValue, "unknown_label_value",
     "No block has {key}={value}; the heap divides {shares}."},
    {FactId::kFiltered, "filtered",
     "Only the sites with {key}={value} are counted<{has_parts:if}, but the "
     "parts of RSS are whole>."},
    {FactId::kDivided, "divided", "The heap {shares}."},
    {FactId::kOwnAllocator, "own_allocator",
     "No block is seen, since its executable has an allocator of its own."},
    {FactId::kEarlierAllocator, "earlier_allocator",
     "No block is seen, since a library with a malloc of its own comes before "
     "heapsift's."},
    {FactId::kUnderValgrind, "under_valgrind",
     "No block is seen, since valgrind has replaced malloc."},
    {FactId::kJavaNeedsNames, "java_needs_names",
     "For Java's callers, it must have been started with "
     "-XX:+PreserveFramePointer. Then run `jcmd {pid} Compiler.perfmap` while "
     "it lives."},
    {FactId::kJavaNeedsFramePointers, "java_needs_frame_pointers",
     "For the rest of Java's callers, start it with "
     "-XX:+PreserveFramePointer."},
    {FactId::kNodeNeedsNames, "node_needs_names",
     "For JavaScript's callers, start node with --perf-basic-prof "
     "--interpreted-frames-native-stack."},
    {FactId::kNodeNeedsInterpretedFrames, "node_needs_interpreted_frames",
     "For JavaScript's callers, start node with "
     "--interpreted-frames-native-stack."},
    {FactId::kStackTooDeep, "stack_too_deep",
     "The stack of {site} is cut before it reaches your own code. A larger "
     "HEAPSIFT_MAX_DEPTH keeps more of it."},
    {FactId::kNoFramePointer, "no_frame_pointer",
     "Stacks stop at {last:in module}, which keeps no frame pointer. Use the "
     "default method of unwinding in place of fp."},
    {FactId::kNoUnwindTable, "no_unwind_table",
     "Stacks stop at {last:in module}, which has no usable unwind table. Build "
     "it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer."},
    {FactId::kPerlLinesUnread, "perl_lines_unread",
     "Perl's interpreter holds this memory for a script, whose lines heapsift "
     "does not read. Test::LeakTrace gives the lines, and Devel::MAT the "
     "variables."},
    {FactId::kPhpLinesUnread, "php_lines_unread",
     "PHP's interpreter holds this memory for a script, whose lines heapsift "
     "does not read. The memprof extension (php-memprof) gives the script's "
     "functions."},
    {FactId::kLuaLinesUnread, "lua_lines_unread",
     "Lua's interpreter holds this memory for a script, whose lines heapsift "
     "does not read. The lmprof module gives the script's functions."},
    {FactId::kJavaDirectBuffers, "java_direct_buffers",
     "The blocks of Unsafe_AllocateMemory0 are Java's direct buffers and other "
     "off-heap memory, which -XX:MaxDirectMemorySize limits if they are "
     "ByteBuffers. async-profiler's nativemem mode gives the Java lines."},
    {FactId::kPythonTrouble, "python_trouble",
     "It runs Python, but {state:python}."},
    {FactId::kPythonNamesMissed, "python_names_missed",
     "HEAPSIFT_MAX_MEMORY left no room for the names of some Python frames."},
    {FactId::kRubyTrouble, "ruby_trouble", "It runs Ruby, but {state:ruby}."},
    {FactId::kRubyNamesMissed, "ruby_names_missed",
     "HEAPSIFT_MAX_MEMORY left no room for the names of some Ruby frames."},
    {FactId::kRubyLinesUnread, "ruby_lines_unread",
     "{size:bytes} has no Ruby line. Ruby's frames are read only while a "
     "thread runs a script and holds the interpreter's lock."},
    {FactId::kRubyTransientHeap, "ruby_transient_heap",
     "The blocks of rb_postponed_job_flush are the contents of small arrays, "
     "hashes and objects. Before 3.3, Ruby moves those to malloc only once "
     "they have survived a collection, so heapsift cannot tell which line made "
     "them. ObjectSpace.dump_all can, under trace_object_allocations."},
    {FactId::kRubyPages, "ruby_pages",
     "Ruby's small objects lie in mapped pages. A page counts for the line "
     "that made the heap grow, and other lines' objects may be what fills it."},
    {FactId::kRubyPagesLeftOut, "ruby_pages_left_out",
     "Ruby's small objects lie in mapped pages, which a heap profile leaves "
     "out. `heapsift why` on a preloaded process shows them."},
    {FactId::kLabelsMissed, "labels_missed",
     "It has had too many labels, so the later ones count as [overflow]."},
    {FactId::kFunctionsUnhooked, "functions_unhooked",
     "Its allocator's own functions could not be hooked, so blocks that pass "
     "through those are missed or shown as leaks."},
    {FactId::kUsesDlmopen, "uses_dlmopen",
     "It calls dlmopen, whose namespaces have a malloc of their own that "
     "heapsift cannot see."},
    {FactId::kAttached, "attached",
     "It was attached while it ran, so older blocks and mappings have no call "
     "site, and growth counts from then."},
    {FactId::kForkedFromAttached, "forked_from_attached",
     "It was forked from an attached process, so blocks and mappings from "
     "before the attach have no call site."},
    {FactId::kFreedUnseen, "freed_unseen",
     "{size:bytes} is left out of the sites, since the allocator shows it as "
     "free. The program frees it through a pointer that it kept from before "
     "the attach."},
    {FactId::kMayBeFreedUnseen, "may_be_freed_unseen",
     "It {@frees|freed} some blocks through a pointer that it kept from before "
     "the attach, and those may wrongly count as in use."},
    {FactId::kNotProfiled, "not_profiled",
     "It is not profiled, so there are no call sites."},
    {FactId::kNoLedger, "no_ledger",
     "It has no ledger, so there are no call sites: {causes}."},
    {FactId::kSomeWithoutLedger, "some_without_ledger",
     "{count} of the processes {count:has|have} no ledger, and so no call "
     "sites."},
    {FactId::kPaused, "paused",
     "Sampling is or was paused, so some blocks have no call site."},
    {FactId::kCoarserSamples, "coarser_samples",
     "Its ledger or HEAPSIFT_MAX_MEMORY is short of room, so the samples are "
     "coarser: one for each {interval:bytes}."},
    {FactId::kLedgerFull, "ledger_full",
     "The ledger is full, so new sites count as [overflow]."},
    {FactId::kStacksMerged, "stacks_merged",
     "It reached its memory cap, HEAPSIFT_MAX_MEMORY, so new stacks count as "
     "[overflow]."},
    {FactId::kGeneratedFramesMerged, "generated_frames_merged",
     "It reached its memory cap, HEAPSIFT_MAX_MEMORY, so the JIT frames of "
     "newer stacks count as [generated code]."},
    {FactId::kMappingsUnrecorded, "mappings_unrecorded",
     "Mappings and threads have no call sites: it has HEAPSIFT_MAPPINGS=0, or "
     "an older library."},
    {FactId::kMappingsMissed, "mappings_missed",
     "HEAPSIFT_MAX_MEMORY left no room to record {count:call} to mmap or "
     "pthread_create."},
    {FactId::kProfileHasNoAges, "profile_has_no_ages",
     "A profile has no ages and no history, so it gives no verdicts."},
    {FactId::kOnlyAllocated, "only_allocated",
     "The profile does not say what is in use, so its sizes are of all that "
     "was allocated."},
    {FactId::kDifference, "difference",
     "The profile is a difference, so its sizes are changes."},
    {FactId::kResidenceUnknown, "residence_unknown",
     "How its RSS divided into parts cannot be known from its ledger alone."},
    {FactId::kOnlyHeapCompared, "only_heap_compared",
     "Only blocks from malloc are compared, and not mappings, stacks or the "
     "allocator's free memory."},
    {FactId::kRssChanged, "rss_changed",
     "RSS went from {before:bytes} to {after:bytes}; only its blocks from "
     "malloc are compared."},
    {FactId::kRssDisagrees, "rss_disagrees",
     "RSS went from {before:bytes} to {after:bytes}, which the heap does not "
     "account for. "
     "Only blocks from malloc are compared, touched or not; `heapsift why` "
     "divides a running process's RSS."},
    {FactId::kBaseIsLater, "base_is_later",
     "The base is the later of the two. If they were given in the wrong order, "
     "every sign is reversed."},
    {FactId::kLinesUnmatched, "lines_unmatched",
     "Only one of the two has lines for {module}, so its code is compared by "
     "function. "
     "`heapsift dump` stores lines in a profile, and --sysroot finds an older "
     "binary."},
    {FactId::kNamesUnmatched, "names_unmatched",
     "Code in {module} has no names that would match it between the two, so it "
     "is compared as a whole."},
    {FactId::kTakenForRenamed, "taken_for_renamed",
     "The base's {former} is compared with {site}, which has the same callers "
     "and size of block."},
    {FactId::kMayBeTurnover, "may_be_turnover",
     "RSS does not confirm this growth. A block that replaces one from before "
     "the attach counts as growth, since the older one was never seen."},
    {FactId::kOnlyOneProcess, "only_one_process",
     "It has one process, and the other side has several. `heapsift dump "
     "--tree` writes a whole service."},
    {FactId::kLeftAtEnd, "left_at_end",
     "Its peak is compared, and it ended with {left:bytes} in use."},
    {FactId::kPeakNotCompared, "peak_not_compared",
     "Its heap had peaked at {peak:bytes}, which is not what is compared. "
     "`heapsift dump --peak` writes that, and so does `heapsift run`."},
    {FactId::kPeakTime, "peak_time",
     "The peak was {after:seconds} after the {start}<, with {rss:bytes} "
     "resident>."},
    {FactId::kEndedBelowPeak, "ended_below_peak",
     "It ended with {left:bytes} in use, so nothing shows which sites were "
     "growing."},
    {FactId::kOnceLarger, "once_larger",
     "The heap was once much larger: peak {peak:bytes}<, {after:seconds} after "
     "the start><, with {rss:bytes} resident>."},
    {FactId::kUnmappedBeforeEnd, "unmapped_before_end",
     "{site} mapped {mapped:bytes} in all, and most of that was unmapped "
     "before the end. How much it held at one time is not known."},
    {FactId::kFailedAllocation, "failed_allocation",
     "An allocation of {size:bytes} failed {after:seconds} after the {start}<, "
     "in {site}>."},
    {FactId::kFailedAllocations, "failed_allocations",
     "At least {count} allocations failed. The last, of {size:bytes}, was "
     "{after:seconds} after the {start}<, in {site}>."},
    {FactId::kUntouched, "untouched",
     "Of the {requested:bytes} requested from malloc, {absent:bytes} is not in "
     "RSS, since it was never touched."},
    {FactId::kUntouchedOrSwapped, "untouched_or_swapped",
     "Of the {requested:bytes} requested from malloc, {absent:bytes} is not in "
     "RSS, since it was never touched or is in swap."},
    {FactId::kUndivided, "undivided",
     "{size:bytes} of the allocator's memory counts as in use, but may be "
     "free: its records were not read.< `heapsift why --holders {target}` "
     "reads those of glibc, jemalloc and tcmalloc.>"},
    {FactId::kSwap, "swap", "Another {size:bytes} is in swap."},
    {FactId::kHugePages, "huge_pages",
     "{size:bytes} is in transparent huge pages (mode {mode})."},
    {FactId::kHugetlb, "hugetlb",
     "Another {size:bytes} is in reserved huge pages, which RSS leaves out."},
    {FactId::kCgroup, "cgroup",
     "Its cgroup uses {usage:bytes}< of a limit of "
     "{limit:bytes}><{throttles:if} (memory.high)><, with "
     "{cache:bytes} of caches that can be dropped><, with {shared:bytes} "
     "of tmpfs and shared memory><, and has had {kills:OOM kill}>."},
    {FactId::kGatePeakSuppressed, "gate_peak_suppressed",
     "A peak passed only by its suppressions. Other moments were not judged, "
     "since only the highest is recorded."},
    {FactId::kGateSkippedCutShort, "gate_skipped_cut_short",
     "Not held to the limit on what is in use: {count} "
     "{count:process|processes} that ended by _exit or a signal ({programs})."},
    {FactId::kGateEstimates, "gate_estimates",
     "The figures are estimates, from one sample per {interval:bytes}."},
    {FactId::kGatePeakOfRss, "gate_peak_of_rss",
     "The largest process, {program}, peaked at {heap:bytes} of heap and at "
     "{resident:bytes} of RSS, which includes heapsift's own.<{is_over:if} The "
     "limit is only on the heap from malloc, and not on mappings.>"},
    {FactId::kGateNotStarted, "gate_not_started", "The command did not start."},
    {FactId::kGateEscaped, "gate_escaped",
     "Not measured: {programs}, which ran without heapsift. A program that is "
     "static or setuid does, and so does one whose environment was cleared."},
    {FactId::kGateUnreported, "gate_unreported",
     "Not measured: {programs} or what it started, which could not reach the "
     "gate's socket. A seccomp filter or a network namespace prevents that, "
     "and so does a lack of descriptors."},
    {FactId::kGateOwnAllocator, "gate_own_allocator",
     "Not measured: {programs}, whose allocator comes before heapsift's "
     "hooks."},
    {FactId::kGateStillRunning, "gate_still_running",
     "Not measured: {programs}, which still ran when the command had ended."},
    {FactId::kGateKilled, "gate_killed",
     "Not measured: {programs}, which a signal ended before it could be "
     "scanned, with more than the limit in use."},
    {FactId::kGateUnseenExit, "gate_unseen_exit",
     "Not measured: {programs}, which ended without waiting to be scanned, "
     "with more than the limit in use. Go does, and so does a sandboxed "
     "program."},
    {FactId::kGateNoLedger, "gate_no_ledger",
     "Not measured: {programs}, whose ledger was not made, or was removed to "
     "make room for others."},
    {FactId::kGateLedgerFull, "gate_ledger_full",
     "Not measured in full: {programs}, whose ledger had no room for every "
     "block. Give --ledger-dir a directory with more."},
    {FactId::kGateThinned, "gate_thinned",
     "Not measured in full: {programs}, whose samples were thinned at the "
     "memory cap. Raise --max-memory."},
    {FactId::kGateMissedCalls, "gate_missed_calls",
     "Not measured in full: {programs}, which paused sampling or made calls "
     "that could not be recorded."},
    {FactId::kGateSampled, "gate_sampled",
     "Not measured in full: {programs}, since samples cannot show that nothing "
     "is lost. Leave out --sample-bytes and HEAPSIFT_SAMPLE_BYTES."},
    {FactId::kGateUnread, "gate_unread", "Not measured: {programs} ({error})."},
    {FactId::kLeaveValgrind, "leave_valgrind", "Run it without valgrind."},
    {FactId::kShareAllocator, "share_allocator",
     "Link its allocator as a shared library, or have it call "
     "heapsift_record_alloc."},
    {FactId::kPreloadFirst, "preload_first",
     "Put heapsift's library first in LD_PRELOAD."},
    {FactId::kAttach, "attach",
     "`heapsift attach {pid}` starts to record which lines allocate, with no "
     "restart, or says why it cannot.< Each of the {count} processes needs its "
     "own.>"},
    {FactId::kAskLater, "ask_later",
     "Most of the heap is older than the attach. Ask again when it has grown, "
     "since the new blocks will then show which line adds to it."},
    {FactId::kTellRisingSitesApart, "tell_rising_sites_apart",
     "Look at each of the {count} sites that {@gain|gained} blocks, since it "
     "is not known which of "
     "them {@makes|made} RSS grow.<{live:if} Or ask again later: one that only "
     "replaces older blocks levels off when those are gone.>"},
    {FactId::kNeedsLedger, "needs_ledger",
     "Only a ledger can show which sites hold the blocks."},
    {FactId::kChooseOtherLabels, "choose_other_labels",
     "Choose other labels, or leave out --label."},
    {FactId::kNothingSampled, "nothing_sampled",
     "No block in use has been sampled, so there is no site to look at yet."},
    {FactId::kNothingInProfile, "nothing_in_profile",
     "No site in the profile holds anything, so there is none to look at."},
    {FactId::kNothingRose, "nothing_rose",
     "No site rose, so there is none to look at."},
    {FactId::kLookAtBlocks, "look_at_blocks",
     "To use less, look at the blocks of {site}."},
    {FactId::kLookAtKeepers, "look_at_keepers",
     "Look at what keeps the blocks of {site}."},
    {FactId::kLookAtRubyObjects, "look_at_ruby_objects",
     "<{grows:if}Look at what keeps the objects of {site}.><{is_large:if}To "
     "use less, look at the objects of {site}.> ObjectSpace.dump_all shows "
     "what refers to each."},
    {FactId::kLookAtHolder, "look_at_holder",
     "Look at {holders:path}, which holds {share:percent}<{of_growth:if} of "
     "the growth><{of_blocks:if} of the blocks>< of {site}>< first made by "
     "{made_by}>."},
    {FactId::kLookAtLikelyHolder, "look_at_likely_holder",
     "Look at {holders:path}, which may hold {share:percent}<{of_growth:if} of "
     "the growth><{of_blocks:if} of the blocks>< of {site}>< first made by "
     "{made_by}>."},
    {FactId::kFreeLost, "free_lost",
     "Free what is lost: nothing in use points to "
     "{share:percent}<{of_growth:if} of the growth><{of_blocks:if} of the "
     "blocks>< of {site}>< first made by {made_by}>."},
    {FactId::kBreakCycle, "break_cycle",
     "Break the cycle of {holders:cycle} with a weak_ptr: it has lost "
     "{share:percent}<{of_growth:if} of the growth><{of_blocks:if} of the "
     "blocks>< of {site}>< first made by {made_by}>."},
    {FactId::kAskForHolder, "ask_for_holder",
     "Run `heapsift why --holders` on such a process while it lives, which "
     "names what keeps these objects."},
    {FactId::kLookUnder, "look_under",
     "Look at what keeps the blocks that are allocated under {site:function}."},
    {FactId::kAskWhileAlive, "ask_while_alive",
     "Its sites do not show that memory. Run `heapsift why` on such a "
     "process while it lives, which divides RSS and says what would give it "
     "back."},
    {FactId::kNoSiteStandsOut, "no_site_stands_out",
     "No one site holds much of that, so look for a caller that many share."},
    {FactId::kDumpStacks, "dump_stacks",
     "`heapsift dump {target}` writes every stack for pprof."},
    {FactId::kDumpPeakStacks, "dump_peak_stacks",
     "`heapsift dump --peak {target}` writes every stack for pprof."},
    {FactId::kOpenInPprof, "open_in_pprof",
     "`pprof -top {target}` shows every stack."},
    {FactId::kTrim, "trim",
     "A call to malloc_trim(0) would return about {size:bytes}."},
    {FactId::kArenaTops, "arena_tops",
     "About {size:bytes} is free at the tops of the threads' arenas, which "
     "malloc_trim leaves alone. With MALLOC_TRIM_THRESHOLD_=131072, free "
     "returns it."},
    {FactId::kFastBins, "fast_bins",
     "Fast bins keep about {size:bytes} that malloc_trim would not return. "
     "mallopt(M_MXFAST, 0) at start-up turns them off, as does "
     "GLIBC_TUNABLES=glibc.malloc.mxfast=0 from glibc 2.30 on."},
    {FactId::kThreadCaches, "thread_caches",
     "The threads' caches keep about {size:bytes}, and malloc_trim does not "
     "empty them. GLIBC_TUNABLES=glibc.malloc.tcache_count=0 turns them off, "
     "at some cost in speed."},
    {FactId::kTrimUseless, "trim_useless",
     "About {size:bytes} of the free memory shares its pages with blocks in "
     "use, so malloc_trim would not return it. Keep long-lived blocks apart "
     "from short-lived ones."},
    {FactId::kFreeMemoryUnexamined, "free_memory_unexamined",
     "What keeps< {size:bytes} of> the free memory resident is not known.< The "
     "allocator's own {tool} tells more.>"},
    {FactId::kManyArenas, "many_arenas",
     "Its {count} arenas do not share free memory, and hold far more than was "
     "ever in use at once. MALLOC_ARENA_MAX=2 would save {size:bytes} or "
     "more."},
    {FactId::kPythonArenasStay, "python_arenas_stay",
     "About {size:bytes} is free in Python's arenas, each of which stays until "
     "all its objects are freed. Build large temporary data in a child "
     "process, or in smaller batches."},
    {FactId::kJemallocDecay, "jemalloc_decay",
     "{is_bound:Up to|About} {size:bytes} is in empty pages, which jemalloc "
     "returns within "
     "seconds with MALLOC_CONF=background_thread:true,dirty_decay_ms:1000."},
    {FactId::kJemallocDecayAfterFork, "jemalloc_decay_after_fork",
     "{is_bound:Up to|About} {size:bytes} is in empty pages, and jemalloc has "
     "no background "
     "thread after a fork. It returns them at once with "
     "MALLOC_CONF=dirty_decay_ms:0, at some cost in speed."},
    {FactId::kRedisPurge, "redis_purge",
     "{is_bound:Up to|About} {size:bytes} is in empty pages, which Redis "
     "returns at the command "
     "MEMORY PURGE."},
    {FactId::kTcmallocRelease, "tcmalloc_release",
     "{is_bound:Up to|About} {size:bytes} is in empty pages, which tcmalloc "
     "returns at a call "
     "to MallocExtension::instance()->ReleaseFreeMemory()."},
    {FactId::kMimallocPurge, "mimalloc_purge",
     "{is_bound:Up to|About} {size:bytes} is in empty pages, which mimalloc "
     "returns at once "
     "with MIMALLOC_PURGE_DELAY=0, at some cost in speed."},
    {FactId::kMimallocDecommit, "mimalloc_decommit",
     "{is_bound:Up to|About} {size:bytes} is in empty pages, which mimalloc "
     "2.0 returns at once "
     "with MIMALLOC_DECOMMIT_DELAY=0, at some cost in speed."},
    {FactId::kMimallocHugePages, "mimalloc_huge_pages",
     "About {size:bytes} is resident only as the unused parts of huge pages, "
     "which mimalloc asks for itself. MIMALLOC_ALLOW_THP=0 stops that."},
    {FactId::kSeparateLifetimes, "separate_lifetimes",
     "About {size:bytes} of the free memory may share its pages with blocks in "
     "use, and no setting returns such pages. Keep long-lived blocks apart "
     "from short-lived ones."},
    {FactId::kJvmHeap, "jvm_heap",
     "The JVM mapped this, mostly for its heap. `jcmd PID GC.class_histogram` "
     "shows what is in it."},
    {FactId::kV8Heap, "v8_heap",
     "V8 mapped this for JavaScript's heap. A heap snapshot shows what is in "
     "it."},
    {FactId::kGoHeap, "go_heap",
     "Go's runtime mapped this for its heap. Go's own heap profile shows what "
     "is in it."},
    {FactId::kPhpHeap, "php_heap",
     "PHP mapped this for its heap. With USE_ZEND_ALLOC=0 it comes from "
     "malloc, where heapsift sees blocks."},
    {FactId::kPythonMappings, "python_mappings",
     "Python mapped this for {site}. Unless that uses the mmap module, these "
     "are arenas of small objects, which HEAPSIFT_PYTHON=all looks into."},
    {FactId::kRubyHeap, "ruby_heap",
     "Ruby mapped this for its small objects<, and {site} is the line that "
     "made the heap grow, though it may only make garbage>. "
     "ObjectSpace.dump_all, under trace_object_allocations, gives the line of "
     "each object and what refers to it."},
    {FactId::kRubyMappings, "ruby_mappings",
     "Ruby mapped this for {site}, as the stacks of fibers or threads, a large "
     "IO::Buffer or a JIT's code. Look at how many of those the program "
     "keeps."},
    {FactId::kRubyReserve, "ruby_reserve",
     "The memory of {site} is a reserve that Ruby takes as it starts, and "
     "cannot grow past its size."},
    {FactId::kLibraryAllocator, "library_allocator",
     "{library} mapped this for an allocator of its own, so {site} is only "
     "where that needed more room. heapsift cannot see which of its blocks are "
     "in use, unless the library is set to use malloc."},
    {FactId::kArrowSystemPool, "arrow_system_pool",
     "ARROW_DEFAULT_MEMORY_POOL=system does that."},
    {FactId::kUnmap, "unmap",
     "See that the mappings of {site} get their munmap."},
    {FactId::kLookAtMappings, "look_at_mappings",
     "To use less, look at how much {site} maps."},
    {FactId::kDumpMappings, "dump_mappings",
     "`heapsift dump --mappings {target}` writes their stacks for pprof."},
    {FactId::kJoinThreads, "join_threads",
     "Call pthread_join or pthread_detach for the threads< of {site}>; until "
     "then, one that has ended keeps its stack."},
    {FactId::kJoinIfEnded, "join_if_ended",
     "If they {@have|had} ended, call pthread_join or pthread_detach for the "
     "threads< "
     "of {site}>; until then, one that has ended keeps its stack."},
    {FactId::kEndThreads, "end_threads",
     "The threads of {site} do not end. Find what they wait for."},
    {FactId::kFewerThreads, "fewer_threads",
     "A stack keeps every page that it has ever touched. Use fewer threads, or "
     "keep large arrays off their stacks."},
    {FactId::kWrittenFiles, "written_files",
     "{size:bytes} of it is static data or privately mapped files that the "
     "program has written to, which the kernel cannot drop. Look for large "
     "global arrays and MAP_PRIVATE."},
    {FactId::kAllocatorTables, "allocator_tables",
     "The allocator's own tables take {size:bytes} of it."},
    {FactId::kLockedFiles, "locked_files",
     "{size:bytes} of mapped files is locked by mlock or the like, so the "
     "kernel cannot drop it until it is unlocked."},
    {FactId::kFilesInTmpfs, "files_in_tmpfs",
     "{size:bytes} of mapped files lies in a tmpfs, so the kernel cannot drop "
     "it. It could if they were on a disk."},
    {FactId::kFilesAreDropped, "files_are_dropped",
     "Nothing needs doing for code and files that are only read: the kernel "
     "drops their pages when it needs the room<, unless they are among the "
     "{locked:bytes} that may be locked>."},
    {FactId::kSharedMemory, "shared_memory",
     "Shared memory counts in the RSS of each process that touches it, and "
     "once against a limit. The kernel cannot drop it, as it can a file on a "
     "disk."},
    {FactId::kProfilerMemory, "profiler_memory",
     "HEAPSIFT_MAX_MEMORY limits heapsift's own memory, and a larger "
     "HEAPSIFT_SAMPLE_BYTES needs less."},
    {FactId::kUnexplainedWithoutLedger, "unexplained_without_ledger",
     "The unexplained memory may be the program's own mappings, which only a "
     "ledger can show."},
    {FactId::kUnexplainedBeforeAttach, "unexplained_before_attach",
     "The unexplained memory was mapped before the attach, or by calls that "
     "heapsift cannot see. It may be a runtime's own heap; if so, ask that "
     "runtime's profiler."},
    {FactId::kUnexplainedWithoutMappings, "unexplained_without_mappings",
     "The unexplained memory may be the program's own mappings. To see them, "
     "restart it with this library and HEAPSIFT_MAPPINGS=1."},
    {FactId::kUnexplainedUnseen, "unexplained_unseen",
     "The unexplained memory was mapped by calls that heapsift cannot see, "
     "such as a runtime's own system calls. Ask that runtime's own profiler."},
    {FactId::kHugePagesStay, "huge_pages_stay",
     "About {size:bytes} is resident only as the unused parts of huge pages. "
     "prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) at start-up turns those off for "
     "this process."},
}};

static_assert(
    [] {
      for (size_t i = 0; i < kFactCount; ++i) {
        if (static_cast<size_t>(kWordings[i].id) != i) return false;
      }
      return true;
    }(),
    "one row for each id, in order");

using Halves = std::pair<absl::string_view, absl::string_view>;

std::string FormatNumber(double number, absl::string_view form,
                         const Context& context) {
  if (form.empty()) return absl::StrFormat("%.0f", number);
  if (form == "bytes") return FormatBytes(number);
  if (form == "seconds") return FormatSeconds(number);
  if (form == "date") return DateMoment(*context.capture, number);
  if (form == "percent") return FormatError(number);
  if (form == "part" && number == double{kUnexplained})
    return "unexplained memory";
  if (form == "part") return kPartNames.at(static_cast<size_t>(number)).title;
  for (const RuntimeDescription& runtime : kRuntimes) {
    if (form != runtime.key) continue;
    return std::string(runtime.trouble(static_cast<RuntimeState>(
        static_cast<uint64_t>(std::min(number, 255.0)))));
  }
  if (form == "option")
    return number >= 1024 ? absl::StrFormat("%.0fK", number / 1024)
                          : absl::StrCat(number);
  if (!absl::StrContains(form, '|'))
    return FormatCount(number, std::string(form));
  const Halves words = absl::StrSplit(form, '|');
  return std::string(number == 1 ? words.first : words.second);
}

// Empty if the fact lacks that value.
std::optional<std::string> Fill(absl::string_view slot, const Fact& fact,
                                const Context& context) {
  const bool live = context.capture != nullptr && context.capture->root().live;
  if (absl::ConsumePrefix(&slot, "@")) {
    const Halves tenses = absl::StrSplit(slot, '|');
    return std::string(live ? tenses.first : tenses.second);
  }
  const auto [name, form] =
      Halves(absl::StrSplit(slot, absl::MaxSplits(':', 1)));
  if (name == "target") return context.target;
  if (name == "start")
    return context.capture != nullptr ? NameStart(*context.capture) : "start";
  if (name == "live")
    return live ? std::optional<std::string>("") : std::nullopt;
  const auto found = fact.values.find(std::string(name));
  if (found == fact.values.end()) return std::nullopt;
  const Fact::Value& value = found->second;
  if (form == "if") return "";
  if (const auto* number = std::get_if<double>(&value))
    return FormatNumber(*number, form, context);
  if (const auto* text = std::get_if<std::string>(&value))
    return PlainText(*text);
  if (const auto* call = std::get_if<const Call*>(&value))
    return form.empty() ? WithLine(**call)
           : form == "function"
               ? Shown(**call)
               : absl::StrCat(Shown(**call), " in ", (*call)->module);
  constexpr size_t kWidth = 200;
  if (const auto* holders = std::get_if<HolderShares>(&value))
    return form == "path" ? Shorten(PathOf(holders->front().holder), kWidth)
           : form == "cycle"
               ? NameCycle(holders->front().holder)
               : absl::StrJoin(DescribeHolders(*holders, kWidth), "; ");
  const auto& shares = std::get<Fact::Shares>(value);
  if (form.empty())
    return DescribeShares(std::get<std::string>(fact.values.at("key")), shares,
                          kWidth);
  return absl::StrJoin(shares, ", ", [](std::string* out, const auto& share) {
    *out += share.first;
  });
}

// In a part that must be there, a missing value shows as its name in capitals,
// as the PID of a command does.
std::string FillAll(absl::string_view text, bool is_optional, const Fact& fact,
                    const Context& context) {
  std::string filled;
  for (size_t open = 0; (open = text.find('{')) != absl::string_view::npos;) {
    const size_t close = text.find('}', open);
    const absl::string_view slot = text.substr(open + 1, close - open - 1);
    const std::optional<std::string> value = Fill(slot, fact, context);
    if (!value && is_optional) return "";
    absl::StrAppend(&filled, text.substr(0, open),
                    value.value_or(absl::AsciiStrToUpper(slot)));
    text.remove_prefix(close + 1);
  }
  return absl::StrCat(filled, text);
}

}  // namespace

const char* NameOf(FactId id) {
  return kWordings.at(static_cast<size_t>(id)).name;
}

std::string Say(const Fact& fact, const Context& context) {
  absl::string_view rest = kWordings.at(static_cast<size_t>(fact.id)).sentence;
  std::string text;
  for (bool is_optional = false; !rest.empty(); is_optional = !is_optional) {
    const Halves halves =
        absl::StrSplit(rest, absl::MaxSplits(is_optional ? '>' : '<', 1));
    text += FillAll(halves.first, is_optional, fact, context);
    rest = halves.second;
  }
  if (fact.pids.empty()) return text;
  constexpr size_t kMostPids = 4;
  absl::StrAppend(&text, " That applies to ",
                  fact.pids.size() > kMostPids
                      ? absl::StrCat(fact.pids.size(), " of the processes")
                      : absl::StrCat(fact.pids.size() == 1 ? "pid " : "pids ",
                                     absl::StrJoin(fact.pids, ", ")),
                  " only.");
  return text;
}

std::vector<std::string> SayEach(const Facts& facts, const Context& context) {
  std::vector<std::string> sentences;
  for (const Fact& fact : facts) sentences.push_back(Say(fact, context));
  return sentences;
}

}  // namespace heapsift::cli

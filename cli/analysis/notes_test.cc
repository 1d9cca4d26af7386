// Each fact of an answer, and a capture that calls for it. Advice is here too,
// so that one table shows that no id is left without a case.

#include "cli/analysis/notes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/method.h"
#include "cli/analysis/advice.h"
#include "cli/analysis/growth_facts.h"
#include "cli/render/facts.h"
#include "cli/testing/hand_made.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {
namespace {

using enum FactId;
using Cause = std::function<void(Capture&)>;

const MadeSite kSteadySite = {.stack = {"Load", "main"}};
const MadeSite kGrowingSite = {.stack = {"Leak", "main"}, .born = kAllAlong};
const MadeSite kThinSite = {.stack = {"Leak", "Retry"},
                            .bytes = 16 * kMiB,
                            .blocks = 2,
                            .born = {40, 90},
                            .weight = 500};

MadeSite Under(std::vector<std::string> stack,
               StackEnd end = StackEnd::kComplete) {
  return {.stack = std::move(stack), .end = end};
}
MadeSite MappedBy(const std::string& leaf) {
  return {.stack = {leaf}, .kind = SiteKind::kMapping};
}

LedgerHeader& HeaderOf(Capture& capture) { return capture.processes[0].header; }

#define IN_HEADER(assignment) \
  [](Capture& capture) { HeaderOf(capture).assignment; }
#define IN_CAPTURE(assignment) [](Capture& capture) { capture.assignment; }

const Cause kDead = IN_CAPTURE(processes[0].live = false);
const Cause kExited = IN_HEADER(ending = Ending::kExit);
const Cause kNoLedgerAtAll = IN_HEADER(version = 0);
const Cause kUnprofiled = [](Capture& capture) {
  HeaderOf(capture).version = 0;
  capture.lacks_library = true;
};
const Cause kWasAttached =
    IN_HEADER(attachment = (v2::Attachment{1, 0, 1 << 30, 0, {}}));
const Cause kProfile = [](Capture& capture) {
  HeaderOf(capture).version = 0;
  capture.profile = {.is_ours = true};
};

// 1 GiB is resident, all in that part.
Cause Mostly(Part part, const std::function<void(Accounts&)>& change = {}) {
  return [=](Capture& capture) {
    Accounts accounts;
    accounts.parts[part] = 1024 * kMiB;
    if (change) change(accounts);
    SetAccounts(accounts, capture);
  };
}
// All of it is the allocator's free memory, with that cause.
Cause FreeIn(AllocatorKind allocator,
             double FreeMemory::*cause = &FreeMemory::in_empty_pages) {
  return [=](Capture& capture) {
    HeaderOf(capture).host.allocator = allocator;
    Mostly(kAllocatorFree, [=](Accounts& accounts) {
      accounts.free.*cause = 1024 * kMiB;
    })(capture);
  };
}
Cause FreeInGlibc(double FreeMemory::*cause) {
  return FreeIn(AllocatorKind::kGlibc, cause);
}
Cause Loaded(const std::string& library) {
  return [=](Capture& capture) {
    capture.processes[0].accounts->named[kFiles][library] = kMiB;
  };
}
// As many sites of one size.
std::vector<MadeSite> Crowd(SiteKind kind) {
  std::vector<MadeSite> sites(40, {.stack = {}, .kind = kind});
  for (size_t i = 0; i < sites.size(); ++i)
    sites[i].stack = {"Site" + std::to_string(i)};
  return sites;
}
#define WITH(assignment) [](Accounts& accounts) { accounts.assignment; }

Cause Bypassed(Bypass bypass) {
  return [=](Capture& capture) {
    HeaderOf(capture).notices.bypass = static_cast<uint64_t>(bypass);
  };
}
Cause InRuntime(RuntimeId runtime, RuntimeState state) {
  return [=](Capture& capture) {
    HeaderOf(capture).reports[runtime].state = static_cast<uint64_t>(state);
  };
}

const Cause kInRuby = InRuntime(kRubyId, RuntimeState::kOverMalloc);

// Each was mapped at twice its size, and trimmed.
MadeSite RubyPages() {
  return {.stack = {"?||libruby.so.3.4", "load|/app/a.rb:2|rb"},
          .blocks = 1024,
          .freed = 64 * kMiB,
          .kind = SiteKind::kMapping};
}

Cause WithRss(const std::function<double(double)>& mebibytes, double from = 0) {
  return
      [=](Capture& capture) { SetRss(mebibytes, capture.processes[0], from); };
}
const Cause kLevelRss = WithRss([](double /*time*/) { return 200; });
const Cause kRisingRss = WithRss([](double time) { return 70 + time; });
// All that RSS gained in two seconds went to that part.
Cause Watched(Part part) {
  return [=](Capture& capture) {
    capture.watch = Watch{2, 2 * kMiB};
    capture.watch->changes.emplace()[part] = 2 * kMiB;
  };
}

Cause HeldBy(const Holder& holder) {
  return [=](Capture& capture) {
    SetHolders([&](double /*birth*/) { return holder; }, capture.processes[0]);
  };
}

// A leak of one sample each, in 200 functions.
std::vector<MadeSite> Handlers() {
  std::vector<MadeSite> sites;
  for (int i = 1; i <= 200; ++i) {
    sites.push_back({.stack = {"Handler" + std::to_string(i), "Serve", "main"},
                     .bytes = kMiB,
                     .blocks = 1,
                     .born = {0, i / 2.0},
                     .weight = 100});
  }
  return sites;
}

struct FactCase {
  FactId id;
  std::vector<Cause> causes = {};
  std::vector<MadeSite> sites = {kSteadySite};
  Query query = {};
  std::map<std::string, double> numbers = {};
};

std::vector<FactCase> FactCases() {
  const Cause untouched =
      IN_CAPTURE(processes[0].details[0].use = {.resident = kMiB});
  const Cause room = IN_CAPTURE(room_bytes = 64 * kMiB);
  const MadeSite labelled = {.stack = {"Load"}, .labels = {{"tenant", "acme"}}};
  const MadeSite threads = {.stack = {"Start"}, .kind = SiteKind::kThread};
  const MadeSite arrow = {
      .stack = {"?||libarrow.so.21", "os_alloc||libarrow.so.21",
                "Pool::Allocate||libarrow.so.21", "Load"},
      .kind = SiteKind::kMapping};
  const Query peak = {.figure = Figure::kAtPeak};
  const Cause held = HeldBy(
      {.state = Holder::kHeld, .root = Holder::kVariable, .steps = {"cache"}});
  const MadeSite dicts = {
      .stack = {"parse|app.py:3|py"}, .born = kAllAlong, .weight = kMiB / 64};
  return {
      {kHoldersOfGrowth, {held}, {kGrowingSite}},
      {kRecycled, {}, {dicts}},
      {kAskForHolder, {}, {dicts}},
      {kLookAtHolder, {held}, {kSteadySite}, {}, {{"share", 1}}},
      {kLookAtRubyObjects,
       {HeldBy({.state = Holder::kHeld, .root = Holder::kRuby})}},
      {kLookAtLikelyHolder,
       {HeldBy({.root = Holder::kVariable,
                .doubt = Holder::kNoBounds,
                .steps = {"cache"}})}},
      {kFreeLost, {HeldBy({.state = Holder::kLost})}},
      {kBreakCycle,
       {HeldBy({.state = Holder::kLost,
                .cycle = {"Session"},
                .is_counted_cycle = true})}},
      {kGrowing, {}, {kGrowingSite}, {}, {{"rate", 0.64 * kMiB}, {"for", 100}}},
      {kOthersRoseInWatch,
       {kLevelRss, Watched(kMallocInUse),
        [](Capture& capture) {
          SetRss([](double time) { return 70 + time; },
                 capture.processes.emplace_back(), 96);
        }}},
      {kGrowthUnseen,
       {IN_HEADER(settings.interval = 0)},
       {{.stack = {"Map"}, .born = kAllAlong, .kind = SiteKind::kMapping}}},
      {kBeingTouched,
       {kRisingRss, Watched(kMappings),
        IN_CAPTURE(processes[0].details[0].newly_touched = 2 * kMiB)},
       {MappedBy("Reserve")},
       {},
       {{"rate", kMiB}}},
      {kRssGrowing,
       {kRisingRss},
       {kSteadySite},
       {},
       {{"rate", kMiB}, {"for", 100}}},
      {kHeldGrowing,
       {kRisingRss,
        [](Capture& capture) {
          for (KernelReading& reading : capture.processes[0].readings)
            reading.resident = 200 * kMiB;
        }}},
      {kHeapGrowing, {}, Handlers(), {}, {{"rate", 2 * kMiB}}},
      {kSpread, {}, Handlers(), {}, {{"rate", 2 * kMiB}}},
      {kLookUnder, {}, Handlers()},
      // Only the heap has a history.
      {kLikelySite,
       {[](Capture& capture) {
         capture.processes[0].heap_history = {
             {0, capture.now_nanos - 99'000'000'000, 0}};
       }},
       {{.stack = {"Table"}, .born = {50, 100}, .freed = 64 * kMiB}}},
      {kNotInSites,
       {kRisingRss, Watched(kAllocatorFree)},
       {kSteadySite},
       {},
       {{"rate", kMiB}, {"part", kAllocatorFree}}},
      {kFasterThanRss, {kLevelRss}, {kGrowingSite}},
      {kMayReplace, {kWasAttached, kLevelRss}, {kGrowingSite}},
      {kRoseInWatch,
       {kUnprofiled, WithRss([](double time) { return 70 + time; }, 96),
        Mostly(kMallocInUse), Watched(kMallocInUse)},
       {},
       {},
       {{"rate", kMiB}, {"part", kMallocInUse}}},
      {kRssSteady, {kLevelRss}, {kSteadySite}, {}, {{"for", 50}}},
      {kRssStopped,
       {WithRss([](double time) { return std::min(time, 70.0); })},
       {kSteadySite},
       {},
       {{"rate", kMiB}, {"ago", 30}}},
      {kRssUneven,
       {WithRss([](double time) { return time < 80 ? 70 : 100; })},
       {kSteadySite},
       {},
       {{"range", 30 * kMiB}}},
      {kRssRoseUnseen,
       {IN_CAPTURE(watch = Watch{1}),
        WithRss([](double /*time*/) { return 300; }, 99)}},
      {kRssPeaksUnseen,
       {kLevelRss,
        IN_CAPTURE(processes[0].readings.back().peak_resident = 400 * kMiB),
        IN_HEADER(totals.peak_monotonic_nanos = capture.now_nanos)}},
      {kCopiedInWatch,
       {kLevelRss, Watched(kMallocInUse), IN_CAPTURE(watch->copied = 2 * kMiB),
        IN_CAPTURE(accounts.emplace().parts[kMallocInUse] = 100 * kMiB)},
       {kSteadySite},
       {},
       {{"rate", kMiB}}},
      {kNewDescendants,
       {kLevelRss,
        [](Capture& capture) {
          Process& worker = capture.processes.emplace_back();
          worker.live = true;
          worker.header = HeaderOf(capture);
          worker.header.process.start_monotonic_nanos += 90'000'000'000;
          SetRss([](double /*time*/) { return 100; }, worker, 91);
        }}},
      {kRssOutOfDate, {kDead, kLevelRss, IN_HEADER(kernel.heap = 190 << 20)}},
      {kRssUnrecorded},
      {kTooYoung,
       {kLevelRss, IN_HEADER(process.start_monotonic_nanos += 99'000'000'000)}},
      {kReachesThrottle,
       {room, IN_CAPTURE(is_limited_by_cgroup = true),
        IN_CAPTURE(cgroup.emplace().limit_throttles = true)},
       {kGrowingSite}},
      {kOomKilled,
       {kDead, IN_CAPTURE(processes[0].oom_kill.emplace().limit = 99)},
       {kSteadySite},
       {},
       {{"limit", 99}}},
      {kOomKilledByMachine,
       {kDead, IN_CAPTURE(processes[0].oom_kill.emplace().by_cgroup = false)}},
      {kOomKillInCgroup,
       {kDead,
        IN_CAPTURE(processes[0].oom_kill = OomKill{OomKill::kCgroupCount})}},
      {kDescendantsOomKilled,
       {IN_CAPTURE(processes.emplace_back().oom_kill.emplace())}},
      {kLastSeenAgainstLimit,
       {kDead, kLevelRss, IN_HEADER(kernel.limit = 400 << 20)},
       {kSteadySite},
       {},
       {{"share", 0.5}}},
      {kOutsideSites,
       {kDead, kLevelRss},
       {kSteadySite},
       {},
       {{"size", 136 * kMiB}}},
      {kAskWhileAlive, {kDead, kLevelRss}},
      {kEndThreads,
       {kDead, IN_HEADER(kernel.threads = 65)},
       {{.stack = {"Start"}, .born = kAllAlong, .kind = SiteKind::kThread}}},
      {kOthersGrow,
       {},
       {kGrowingSite, {.stack = {"Log"}, .born = kAllAlong}},
       {},
       {{"count", 1}}},
      {kReachesCgroupLimit,
       {room, IN_CAPTURE(is_limited_by_cgroup = true)},
       {kGrowingSite},
       {},
       {{"in", 100}}},
      {kRunsOutOfMemory, {room}, {kGrowingSite}, {}, {{"in", 100}}},
      {kGrewAndStopped,
       {},
       {{.stack = {"Leak"}, .born = {0, 60}}},
       {},
       {{"for", 60}, {"ago", 40}}},
      {kNoGrowth},
      {kUnsettledForRoom,
       {IN_HEADER(settings.widened_interval = 1 << 20)},
       {kThinSite}},
      {kUnsettledWhenDead, {kDead}, {kThinSite}, {}, {{"interval", 256 << 10}}},
      {kUnsettledForTime, {IN_HEADER(settings.interval = 1)}, {kThinSite}},
      {kUnsettled, {}, {kThinSite}, {}, {{"pid", 10}}},
      {kUnsettled,
       {},
       {{.stack = {"Leak", "Idle"},
         .bytes = 8 * kMiB,
         .blocks = 2,
         .born = {60, 70},
         .weight = 500},
        kGrowingSite},
       {},
       {{"namesake_grows", 1}}},

      {kUnknownLabelKey, {}, {labelled}, {.by_label = "thread"}},
      {kUnknownLabelValue, {}, {labelled}, {.labels = {{"tenant", "other"}}}},
      {kFiltered, {}, {labelled}, {.labels = {{"tenant", "acme"}}}},
      {kDivided, {}, {labelled}, {.by_label = "tenant"}},

      {kOwnAllocator, {Bypassed(Bypass::kExecutable)}},
      {kEarlierAllocator, {Bypassed(Bypass::kEarlierLibrary)}},
      {kUnderValgrind, {Bypassed(Bypass::kValgrind)}},
      {kJavaNeedsNames,
       {},
       {Under({"inflate||libzip.so", "?||jit"})},
       {},
       {{"pid", 10}}},
      {kJavaNeedsFramePointers,
       {},
       {Under({"inflate||libzip.so"}, StackEnd::kNoTable)}},
      {kNodeNeedsNames, {}, {Under({"v8::New||node", "?||jit"})}},
      {kNodeNeedsInterpretedFrames,
       {},
       {Under({"Builtins_InterpreterEntryTrampoline||node", "f|/a.js:1|jit"})}},
      {kStackTooDeep,
       {},
       {Under({"f|/usr/lib/python3.11/re.py:1|py"}, StackEnd::kTruncated)}},
      {kNoFramePointer,
       {IN_HEADER(settings.method = static_cast<uint64_t>(Method::kFp))},
       {Under({"Load", "?||jit"}, StackEnd::kBadFrame)}},
      {kNoUnwindTable, {}, {Under({"Load"}, StackEnd::kNoTable)}},
      {kPerlLinesUnread, {}, {Under({"?||perl"})}},
      {kPhpLinesUnread, {}, {MappedBy("?||php-fpm8.2")}},
      {kLuaLinesUnread, {}, {Under({"luaM_malloc_", "Script"})}},
      {kJavaDirectBuffers, {}, {Under({"Unsafe_AllocateMemory0||libjvm.so"})}},
      {kPythonTrouble, {InRuntime(kPythonId, RuntimeState::kDisplaced)}},
      {kPythonNamesMissed, {IN_HEADER(runtimes.missed_names = 1)}},
      {kRubyTrouble, {InRuntime(kRubyId, RuntimeState::kUnknownBuild)}},
      {kRubyNamesMissed, {kInRuby, IN_HEADER(runtimes.missed_names = 1)}},
      {kRubyLinesUnread,
       {kInRuby},
       {Under({"inflate", "?||libruby-3.1.so.3.1"})}},
      {kRubyTransientHeap,
       {},
       {Under({"?||ruby", "rb_postponed_job_flush||ruby",
               "load|/app/a.rb:2|rb"})}},
      {kRubyPages, {}, {RubyPages()}},
      {kRubyPagesLeftOut, {kProfile, kInRuby}},
      {kLabelsMissed, {IN_HEADER(runtimes.missed_labels = 1)}},
      {kFunctionsUnhooked, {IN_HEADER(notices.unhooked_functions = 1)}},
      {kUsesDlmopen, {IN_HEADER(runtimes.uses_dlmopen = 1)}},
      {kAttached, {kWasAttached}},
      {kFreedUnseen, {IN_CAPTURE(processes[0].freed_unseen = 9 * kMiB)}},
      {kForkedFromAttached, {kWasAttached, IN_HEADER(process.parent_pid = 9)}},
      {kMayBeFreedUnseen, {IN_HEADER(attachment.unseen_frees = 9)}},

      {kNotProfiled, {kUnprofiled}, {}},
      {kNoLedger, {kNoLedgerAtAll}, {}},
      {kSomeWithoutLedger,
       {IN_CAPTURE(processes.emplace_back())},
       {kSteadySite},
       {},
       {{"count", 1}}},
      {kPaused, {IN_HEADER(settings.paused_nanos = 1)}},
      {kCoarserSamples,
       {IN_HEADER(settings.widened_interval = 1 << 20)},
       {kSteadySite},
       {},
       {{"interval", kMiB}}},
      {kLedgerFull, {IN_HEADER(missing_bytes = 1)}},
      {kStacksMerged, {kProfile}, {Under({}, StackEnd::kOverflow)}},
      {kGeneratedFramesMerged,
       {kProfile, IN_CAPTURE(stacks.names = std::make_shared<FrameNames>(
                                 std::vector{kGeneratedFrame}))},
       {}},
      {kMappingsUnrecorded, {IN_HEADER(host.records_regions = false)}},
      {kMappingsMissed,
       {IN_HEADER(host.missed_regions = 3)},
       {kSteadySite},
       {},
       {{"count", 3}}},
      {kProfileHasNoAges, {kProfile}},
      {kOnlyAllocated, {kProfile, IN_CAPTURE(profile->has_in_use = false)}},
      {kDifference, {kProfile, IN_CAPTURE(profile->is_difference = true)}},
      {kResidenceUnknown, {kDead}},

      {kPeakTime, {}, {kSteadySite}, peak},
      {kEndedBelowPeak, {}, {kSteadySite}, peak, {{"left", 64 * kMiB}}},
      {kOnceLarger,
       {IN_HEADER(totals.peak_bytes = 200 << 20)},
       {kSteadySite},
       {},
       {{"peak", 200 * kMiB}}},
      {kUnmappedBeforeEnd,
       {kDead, kExited},
       {{.stack = {"Map"}, .freed = 936 * kMiB, .kind = SiteKind::kMapping}},
       {},
       {{"mapped", 1000 * kMiB}}},
      {kFailedAllocation, {IN_HEADER(notices.failed_allocations = 1)}},
      {kFailedAllocations,
       {IN_HEADER(notices.failed_allocations = 2)},
       {kSteadySite},
       {},
       {{"count", 2}}},
      {kUntouched,
       {Mostly(kFiles, WITH(parts[kFiles] = kMiB)), untouched},
       {kSteadySite},
       {},
       {{"absent", 63 * kMiB}}},
      {kUntouchedOrSwapped,
       {Mostly(kFiles, WITH(swapped = 1)), untouched},
       {{{"Load"}, 500 * kMiB}}},
      {kUndivided, {Mostly(kMallocInUse, WITH(undivided = 99 * kMiB))}},
      {kSwap,
       {Mostly(kFiles, WITH(swapped = 20 * kMiB))},
       {},
       {},
       {{"size", 20 * kMiB}}},
      {kHugePages, {Mostly(kFiles, WITH(in_huge_pages = 99 * kMiB))}},
      {kHugetlb, {Mostly(kFiles, WITH(in_hugetlb = kMiB))}},
      {kCgroup,
       {IN_CAPTURE(cgroup.emplace().limit = 100)},
       {},
       {},
       {{"limit", 100}}},

      {kLeaveValgrind, {Bypassed(Bypass::kValgrind)}, {}},
      {kShareAllocator, {Bypassed(Bypass::kExecutable)}, {}},
      {kPreloadFirst, {Bypassed(Bypass::kEarlierLibrary)}, {}},
      {kAttach, {kUnprofiled, Mostly(kFiles)}, {}},
      {kAskLater,
       {kWasAttached, Mostly(kMallocInUse, WITH(before_attach = 900 * kMiB))}},
      {kTellRisingSitesApart,
       {kWasAttached, kRisingRss},
       {{.stack = {"Leak"}, .bytes = 100 * kMiB, .born = kAllAlong},
        {.stack = {"Entry"}, .bytes = 100 * kMiB, .born = kAllAlong}}},
      {kNeedsLedger, {kNoLedgerAtAll}, {}},
      {kChooseOtherLabels, {}, {labelled}, {.labels = {{"tenant", "other"}}}},
      {kNothingSampled, {}, {}},
      {kNothingInProfile, {kProfile}, {}},
      {kNothingRose,
       {kProfile, IN_CAPTURE(profile->is_difference = true),
        IN_CAPTURE(processes[0].sites[0].live.bytes = -1)}},
      {kLookAtBlocks},
      {kLookAtKeepers, {}, {kGrowingSite}},
      {kNoSiteStandsOut, {}, Crowd(SiteKind::kMalloc)},
      {kNoSiteStandsOut, {}, Crowd(SiteKind::kMapping)},
      {kDumpStacks},
      {kDumpPeakStacks, {}, {kSteadySite}, peak},
      {kOpenInPprof, {kProfile}},
      {kTrim,
       {Mostly(kAllocatorFree, WITH(free.trimmable = 500 * kMiB))},
       {},
       {},
       {{"size", 500 * kMiB}}},
      {kArenaTops, {FreeInGlibc(&FreeMemory::in_arena_tops)}},
      {kFastBins, {FreeInGlibc(&FreeMemory::behind_fast_bins)}},
      {kThreadCaches, {FreeInGlibc(&FreeMemory::behind_thread_caches)}},
      {kTrimUseless, {Mostly(kAllocatorFree, WITH(arenas = 1))}},
      {kFreeMemoryUnexamined, {FreeInGlibc(&FreeMemory::unexamined)}},
      {kFreeMemoryUnexamined,
       {FreeIn(AllocatorKind::kJemalloc),
        IN_CAPTURE(processes[0].accounts->allocator_settings =
                       {"MALLOC_CONF=dirty_decay_ms:0"})}},
      {kFreeMemoryUnexamined,
       {FreeInGlibc(&FreeMemory::in_arena_tops),
        IN_CAPTURE(processes[0].accounts->allocator_settings =
                       {"MALLOC_TOP_PAD_=67108864"})}},
      {kManyArenas,
       {Mostly(kAllocatorFree, WITH(arenas = 9)),
        IN_CAPTURE(processes[0].accounts->in_arenas = 1024 * kMiB),
        IN_HEADER(totals.peak_bytes = 100 << 20)},
       {},
       {},
       {{"count", 9}, {"size", 624 * kMiB}}},
      {kPythonArenasStay, {FreeInGlibc(&FreeMemory::in_python_arenas)}},
      {kJemallocDecayAfterFork,
       {FreeIn(AllocatorKind::kJemalloc),
        IN_HEADER(process.first_generation = 2)}},
      {kJemallocDecay, {FreeIn(AllocatorKind::kJemalloc)}},
      {kRedisPurge,
       {FreeIn(AllocatorKind::kJemalloc),
        IN_CAPTURE(processes[0].program = "redis-server")}},
      {kTcmallocRelease, {FreeIn(AllocatorKind::kTcmalloc)}},
      {kMimallocPurge, {FreeIn(AllocatorKind::kMimalloc)}},
      {kMimallocDecommit,
       {FreeIn(AllocatorKind::kMimalloc), Loaded("/lib/libmimalloc.so.2.0")}},
      {kMimallocHugePages,
       {FreeIn(AllocatorKind::kMimalloc, &FreeMemory::unused_in_huge_pages),
        Loaded("/lib/libmimalloc.so.3.6")}},
      {kSeparateLifetimes, {Mostly(kAllocatorFree)}},
      {kJvmHeap, {}, {MappedBy("?||libjvm.so")}},
      {kV8Heap, {}, {MappedBy("v8::base::OS::Allocate")}},
      {kGoHeap, {}, {MappedBy("x_cgo_mmap")}},
      {kPhpHeap, {}, {MappedBy("?||php8.2")}},
      {kPythonMappings,
       {InRuntime(kPythonId, RuntimeState::kOff)},
       {MappedBy("?||python3.11")}},
      {kRubyHeap, {}, {RubyPages()}},
      // A dead process's reserve does not pass for its heap.
      {kRubyHeap,
       {kDead},
       {RubyPages(),
        {.stack = {"ruby_setup||libruby.so.3.4"},
         .bytes = 384 * kMiB,
         .blocks = 1,
         .kind = SiteKind::kMapping}}},
      {kRubyMappings,
       {},
       {{.stack = {"?||ruby", "load|/app/a.rb:2|rb"},
         .kind = SiteKind::kMapping}}},
      {kRubyReserve,
       {},
       {{.stack = {"ruby_setup||ruby"}, .kind = SiteKind::kMapping}}},
      {kLibraryAllocator, {}, {arrow}},
      {kArrowSystemPool, {}, {arrow}},
      {kUnmap,
       {},
       {{.stack = {"Map"}, .born = kAllAlong, .kind = SiteKind::kMapping}}},
      {kLookAtMappings, {}, {MappedBy("?||phpstan")}},
      {kLookAtMappings,
       {InRuntime(kPythonId, RuntimeState::kHooked)},
       {MappedBy("?||python3.11")}},
      {kDumpMappings, {Mostly(kMappings)}},
      {kJoinThreads,
       {Mostly(kThreadStacks, WITH(unjoined_threads = 64))},
       {threads}},
      {kJoinIfEnded, {kDead}, {threads}},
      {kFewerThreads, {Mostly(kThreadStacks)}, {threads}},
      {kWrittenFiles, {Mostly(kFiles, WITH(written_in_files = 900 * kMiB))}},
      {kAllocatorTables, {Mostly(kFiles, WITH(allocator_tables = 200 * kMiB))}},
      {kLockedFiles, {Mostly(kFiles, WITH(locked_in_files = 900 * kMiB))}},
      {kFilesInTmpfs, {Mostly(kFiles, WITH(tmpfs_in_files = 900 * kMiB))}},
      {kFilesAreDropped,
       {Mostly(kFiles, WITH(perhaps_locked_in_files = 900 * kMiB))},
       {},
       {},
       {{"locked", 900 * kMiB}}},
      {kFilesAreDropped, {Mostly(kFiles)}},
      {kSharedMemory, {Mostly(kShared)}},
      {kProfilerMemory, {Mostly(kProfiler)}},
      {kUnexplainedWithoutLedger, {Mostly(kUnexplained), kNoLedgerAtAll}},
      {kUnexplainedBeforeAttach, {Mostly(kUnexplained), kWasAttached}},
      {kUnexplainedWithoutMappings,
       {Mostly(kUnexplained), IN_HEADER(host.records_regions = false)}},
      {kUnexplainedUnseen, {Mostly(kUnexplained)}},
      {kHugePagesStay, {FreeInGlibc(&FreeMemory::unused_in_huge_pages)}},
  };
}

Facts AllFacts(const Explanation& explanation) {
  std::vector<Facts> lists = Advise(explanation);
  lists.insert(lists.begin(), {GrowthOf(explanation), NotesOf(explanation)});
  Facts facts;
  for (const Facts& list : lists)
    facts.insert(facts.end(), list.begin(), list.end());
  return facts;
}

std::vector<FactId> IdsOf(const Capture& capture) {
  std::vector<FactId> ids;
  for (const Fact& fact : AllFacts(Explanation(capture)))
    ids.push_back(fact.id);
  return ids;
}

TEST(FactsTest, EachComesFromItsCauseWithAllThatItsSentenceNeeds) {
  for (const FactCase& one : FactCases()) {
    SCOPED_TRACE(NameOf(one.id));
    Capture capture = OneProcess(one.sites);
    for (const Cause& cause : one.causes) cause(capture);
    const Facts facts = AllFacts(Explanation(capture, one.query));
    const auto fact = std::ranges::find(facts, one.id, &Fact::id);
    if (fact == facts.end()) {
      ADD_FAILURE() << testing::PrintToString(SayEach(facts, {&capture}));
      continue;
    }
    for (const auto& [name, number] : one.numbers)
      EXPECT_NEAR(std::get<double>(fact->values.at(name)), number, number / 20)
          << name;
    // A value that is missing would show in capitals.
    EXPECT_THAT(Say(*fact, {&capture, "7"}),
                testing::Not(testing::ContainsRegex(
                    "[{}<]|[A-Z]:[A-Z]+\\b[^_a-z]|SITE|COUNT|KEY")));
  }
}

TEST(FactsTest, NoneLacksACase) {
  // Those of sources and of `run` come from no capture, and
  // comparison_test.cc has those that take two.
  std::set<FactId> ids;
  for (const auto& [first, last] : {std::pair(kUnreadLedgers, kHoldersGuessed),
                                    {kOnlyHeapCompared, kPeakNotCompared},
                                    {kGatePeakSuppressed, kGateUnread}}) {
    for (auto id = static_cast<int>(first); id <= static_cast<int>(last); ++id)
      ids.insert(static_cast<FactId>(id));
  }
  for (const FactCase& one : FactCases()) ids.insert(one.id);
  EXPECT_EQ(ids.size(), kFactCount);
}

TEST(FactsTest, NoneComesWithoutItsCause) {
  // The last two are as a coroutine library leaves a stack that it has moved.
  for (const MadeSite& site :
       {kSteadySite, Under({"Load", "g_switch"}, StackEnd::kBadFrame),
        Under({"Load", "g_switch", "?||jit"}, StackEnd::kNoTable)}) {
    EXPECT_THAT(IdsOf(OneProcess({site})),
                testing::ElementsAre(kNoGrowth, kRssUnrecorded, kLookAtBlocks,
                                     kDumpStacks));
  }
}

TEST(FactsTest, AStaleWordInOneStackBlamesNoModule) {
  const auto ending_at = [](const std::string& word) {
    return Under({"Load", "Work", "Run", "Boot", "Switch", "Call", word},
                 StackEnd::kNoTable);
  };
  std::vector<MadeSite> sites(50, ending_at("?||jit"));
  sites.push_back(ending_at("?"));
  sites.back().bytes += kMiB;
  EXPECT_THAT(IdsOf(OneProcess(sites)),
              testing::Not(testing::Contains(kNoUnwindTable)));
}

TEST(FactsTest, NothingIsSaidOfMinorCausesOrParts) {
  Capture capture = OneProcess(
      {{.stack = {"Start"}, .bytes = kMiB, .kind = SiteKind::kThread}});
  SetAccounts({.parts = {0, 1000 * kMiB, 0, kMiB},
               .free = {.trimmable = 900 * kMiB, .in_arena_tops = 50 * kMiB},
               .arenas = 9,
               .unjoined_threads = 64},
              capture);
  const std::vector<Facts> advice = Advise(Explanation(capture));
  ASSERT_EQ(advice.size(), 1);
  EXPECT_THAT(advice[0],
              testing::ElementsAre(testing::Field(&Fact::id, kTrim)));
}

TEST(FactsTest, AfterAnAttachOnlyWhatTheKernelBearsOutIsGrowth) {
  const auto growing = [](const std::vector<double>& mebibytes_per_second) {
    std::vector<MadeSite> sites;
    sites.reserve(mebibytes_per_second.size());
    for (const double rate : mebibytes_per_second) {
      sites.push_back({.stack = {"Site" + std::to_string(sites.size())},
                       .bytes = 100 * rate * kMiB,
                       .born = kAllAlong});
    }
    Capture capture = OneProcess(sites);
    kWasAttached(capture);
    kRisingRss(capture);
    const Explanation explanation(capture);
    std::vector<std::string> names;
    for (const Finding* finding : explanation.Growing())
      names.emplace_back(finding->lead.call().function);
    return names;
  };
  // RSS gains 1 MiB/s.
  EXPECT_THAT(growing({1}), testing::ElementsAre("Site0"));
  EXPECT_THAT(growing({0.6, 0.4}), testing::ElementsAre("Site0", "Site1"));
  EXPECT_THAT(growing({8, 1}), testing::ElementsAre("Site1"));
  EXPECT_THAT(growing({8, 0.2}), testing::IsEmpty());
  EXPECT_THAT(growing({1, 1}), testing::IsEmpty());
}

TEST(FactsTest, TheBlocksOfADeadParentAreNotCalledUntouched) {
  Capture capture = HandMade({{{kSteadySite}}, {}});
  capture.accounts.emplace().parts[kFiles] = kMiB;
  capture.processes[1].accounts = capture.accounts;
  EXPECT_THAT(IdsOf(capture), testing::Contains(kUntouched));
  capture.processes[0].live = false;
  EXPECT_THAT(IdsOf(capture), testing::Not(testing::Contains(kUntouched)));
}

TEST(FactsTest, EveryPartHasAdviceEvenWithoutAccounts) {
  const Capture capture = OneProcess({});
  const Explanation explanation(capture);
  for (const Part part : explanation.RankedParts()) {
    EXPECT_THAT(Say(AdviseOn(explanation, part, nullptr).at(0)),
                testing::Not(testing::HasSubstr("SIZE")));
  }
}

TEST(FactsTest, AdviceOnADifferenceIsOnWhatRose) {
  Capture capture = OneProcess({{{"Fell"}}, {{"Rose"}, kMiB}});
  kProfile(capture);
  capture.profile->is_difference = true;
  capture.processes[0].sites[0].live.bytes *= -1;
  EXPECT_THAT(Say(Advise(Explanation(capture)).at(0).at(0)),
              testing::HasSubstr("Rose"));
}

TEST(FactsTest, OneOfSeveralProcessesSpeaksOnlyForItself) {
  const auto pause = [](Process& process) {
    process.header.settings.interval = 0;
  };
  const Capture capture = HandMade({{{kSteadySite}}, {{}, pause}, {{}}});
  EXPECT_THAT(IdsOf(capture), testing::ElementsAre(kRssUnrecorded, kPaused,
                                                   kLookAtBlocks, kDumpStacks));
  EXPECT_THAT(NotesOf(Explanation(capture)).at(0).pids,
              testing::ElementsAre(11));
  EXPECT_THAT(
      NotesOf(Explanation(HandMade({{{}, pause}, {{}, pause}}))).at(0).pids,
      testing::IsEmpty());

  Capture partly_seen = HandMade({{{kGrowingSite}}, {{kGrowingSite}, pause}});
  partly_seen.room_bytes = kMiB;
  EXPECT_THAT(IdsOf(partly_seen),
              testing::ElementsAre(kGrowing, kRssUnrecorded, kGrowthUnseen,
                                   kPaused, kLookAtKeepers, kDumpStacks));

  Capture mixed = HandMade(
      {{{}}, {{}, [](Process& process) {
                process.header.host.allocator = AllocatorKind::kTcmalloc;
                process.accounts.emplace().parts[kAllocatorFree] = kMiB;
                process.accounts->free.in_empty_pages = kMiB;
              }}});
  mixed.accounts = mixed.processes[1].accounts;
  EXPECT_THAT(IdsOf(mixed), testing::ElementsAre(kNoGrowth, kRssUnrecorded,
                                                 kTcmallocRelease));
}

}  // namespace
}  // namespace heapsift::cli

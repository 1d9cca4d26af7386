// What the command has to say, before it has words. render/facts.cc has the
// name and the sentence of each id, and so shows which values it takes.

#ifndef HEAPSIFT_CLI_MODEL_FACT_H_
#define HEAPSIFT_CLI_MODEL_FACT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cli/model/holders.h"
#include "cli/model/stacks.h"

namespace heapsift::cli {

enum class FactId : uint8_t {
  // Growth.
  kGrowing,
  kBeingTouched,
  kHoldersOfGrowth,
  kRecycled,
  kOthersGrow,
  kGrewAndStopped,
  kNoGrowth,
  kRssGrowing,
  kHeldGrowing,
  kHeapGrowing,
  kSpread,
  kLikelySite,
  kNotInSites,
  kFasterThanRss,
  kMayReplace,
  kRoseInWatch,
  kRssSteady,
  kRssStopped,
  kRssUneven,
  kRssRoseUnseen,
  kRssPeaksUnseen,
  kNewDescendants,
  kRssOutOfDate,
  kRssUnrecorded,
  kTooYoung,
  kOthersRoseInWatch,
  kCopiedInWatch,
  kGrowthUnseen,
  kReachesCgroupLimit,
  kReachesThrottle,
  kRunsOutOfMemory,
  kUnsettledForRoom,
  kUnsettledWhenDead,
  kUnsettledForTime,
  kUnsettled,

  // The end of a dead process.
  kOomKilled,
  kOomKilledByMachine,
  kOomKillInCgroup,
  kDescendantsOomKilled,
  kLastSeenAgainstLimit,
  kOutsideSites,

  // What could not be read.
  kUnreadLedgers,
  kUnreadPages,
  kUnreadPagesOfSome,
  kSharingGuessed,
  kMemoryDenied,
  kCgroupUnseen,
  kChildrenKilled,
  kDescendantsLeftOut,
  kHoldersOverBudget,
  kHoldersNeedMemory,
  kHoldersNeedLife,
  kHoldersUnread,
  kHoldersGuessed,

  // Labels.
  kUnknownLabelKey,
  kUnknownLabelValue,
  kFiltered,
  kDivided,

  // Frames and blocks that are missing.
  kOwnAllocator,
  kEarlierAllocator,
  kUnderValgrind,
  kJavaNeedsNames,
  kJavaNeedsFramePointers,
  kNodeNeedsNames,
  kNodeNeedsInterpretedFrames,
  kStackTooDeep,
  kNoFramePointer,
  kNoUnwindTable,
  kPerlLinesUnread,
  kPhpLinesUnread,
  kLuaLinesUnread,
  kJavaDirectBuffers,
  kPythonTrouble,
  kPythonNamesMissed,
  kRubyTrouble,
  kRubyNamesMissed,
  kRubyLinesUnread,
  kRubyTransientHeap,
  kRubyPages,
  kRubyPagesLeftOut,
  kLabelsMissed,
  kFunctionsUnhooked,
  kUsesDlmopen,
  kAttached,
  kForkedFromAttached,
  kFreedUnseen,
  kMayBeFreedUnseen,

  // What the recorder lost.
  kNotProfiled,
  kNoLedger,
  kSomeWithoutLedger,
  kPaused,
  kCoarserSamples,
  kLedgerFull,
  kStacksMerged,
  kGeneratedFramesMerged,
  kMappingsUnrecorded,
  kMappingsMissed,

  // What the target can and cannot show.
  kProfileHasNoAges,
  kOnlyAllocated,
  kDifference,
  kResidenceUnknown,

  // A comparison.
  kOnlyHeapCompared,
  kRssChanged,
  kRssDisagrees,
  kBaseIsLater,
  kLinesUnmatched,
  kNamesUnmatched,
  kTakenForRenamed,
  kMayBeTurnover,
  kOnlyOneProcess,
  kLeftAtEnd,
  kPeakNotCompared,

  // The heap and the kernel.
  kPeakTime,
  kEndedBelowPeak,
  kOnceLarger,
  kUnmappedBeforeEnd,
  kFailedAllocation,
  kFailedAllocations,
  kUntouched,
  kUntouchedOrSwapped,
  kUndivided,
  kSwap,
  kHugePages,
  kHugetlb,
  kCgroup,

  // The gate of `heapsift run`.
  kGatePeakSuppressed,
  kGateSkippedCutShort,
  kGateEstimates,
  kGatePeakOfRss,
  // What it did not measure.
  kGateNotStarted,
  kGateEscaped,
  kGateUnreported,
  kGateOwnAllocator,
  kGateStillRunning,
  kGateKilled,
  kGateUnseenExit,
  kGateNoLedger,
  kGateLedgerFull,
  kGateThinned,
  kGateMissedCalls,
  kGateSampled,
  kGateUnread,

  // Advice. tests/advice/ follows each remedy on a real process.
  kLeaveValgrind,
  kShareAllocator,
  kPreloadFirst,
  kAttach,
  kAskLater,
  kTellRisingSitesApart,
  kNeedsLedger,
  kChooseOtherLabels,
  kNothingSampled,
  kNothingInProfile,
  kNothingRose,
  kLookAtBlocks,
  kLookAtKeepers,
  kLookAtRubyObjects,
  kLookAtHolder,
  kLookAtLikelyHolder,
  kFreeLost,
  kBreakCycle,
  kAskForHolder,
  kLookUnder,
  kAskWhileAlive,
  kNoSiteStandsOut,
  kDumpStacks,
  kDumpPeakStacks,
  kOpenInPprof,
  kTrim,
  kArenaTops,
  kFastBins,
  kThreadCaches,
  kTrimUseless,
  kFreeMemoryUnexamined,
  kManyArenas,
  kPythonArenasStay,
  kJemallocDecay,
  kJemallocDecayAfterFork,
  kRedisPurge,
  kTcmallocRelease,
  kMimallocPurge,
  kMimallocDecommit,
  kMimallocHugePages,
  kSeparateLifetimes,
  kJvmHeap,
  kV8Heap,
  kGoHeap,
  kPhpHeap,
  kPythonMappings,
  kRubyHeap,
  kRubyMappings,
  kRubyReserve,
  kLibraryAllocator,
  kArrowSystemPool,
  kUnmap,
  kLookAtMappings,
  kDumpMappings,
  kJoinThreads,
  kJoinIfEnded,
  kEndThreads,
  kFewerThreads,
  kWrittenFiles,
  kAllocatorTables,
  kLockedFiles,
  kFilesInTmpfs,
  kFilesAreDropped,
  kSharedMemory,
  kProfilerMemory,
  kUnexplainedWithoutLedger,
  kUnexplainedBeforeAttach,
  kUnexplainedWithoutMappings,
  kUnexplainedUnseen,
  kHugePagesStay,
};

inline constexpr size_t kFactCount =
    static_cast<size_t>(FactId::kHugePagesStay) + 1;

struct Fact {
  // Bytes by the value of a label.
  using Shares = std::map<std::string, double>;
  // A number is in bytes or seconds, or is a count. A string is a name, or the
  // system's words for an error. A call lives as long as its capture.
  using Value =
      std::variant<double, std::string, const Call*, Shares, HolderShares>;

  // Adds a value that the sentence can do without.
  Fact& AddIf(bool condition, const std::string& name, Value value) {
    if (condition) values.emplace(name, std::move(value));
    return *this;
  }

  FactId id;
  std::map<std::string, Value> values = {};
  // Of several processes, those that it is true of. Empty for all.
  std::vector<uint64_t> pids = {};
};

using Facts = std::vector<Fact>;

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_FACT_H_

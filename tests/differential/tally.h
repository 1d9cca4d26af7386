// What the comparing library counts, in a file that all the processes of one
// run map.

#ifndef TESTS_DIFFERENTIAL_TALLY_H_
#define TESTS_DIFFERENTIAL_TALLY_H_

#include <cstdint>

namespace heapsift::differential {

// Names a zero-filled file the size of a Tally.
inline constexpr char kTallyVariable[] = "DIFFERENTIAL_TALLY";

// CompareUnwinders(), which a signal handler may call in place of malloc.
inline constexpr char kCompareFunction[] = "CompareUnwinders";

enum Verdict : uint8_t {
  kAgree,
  kBothStopEarly,
  kCfiGoesFurther,
  kLibgccGoesFurther,
  kFramesDiffer,
  kLibgccFaults,
  // These two are expected on aarch64, and do not arise on x86-64.
  kLibgccStopsInStub,
  kInsideThrow,
  kVerdictCount,
};

inline constexpr const char* kVerdictNames[kVerdictCount] = {
    "same frames, to the outermost",
    "same frames, but short of the outermost",
    "cfi goes further",
    "libgcc goes further",
    "frames differ",
    "libgcc faults",
    "libgcc stops in a PLT entry or the vDSO, which have no tables",
    "same frames, until those that a throw was overwriting",
};

struct Tally {
  static constexpr uint64_t kMostExamples = 8;
  using Example = char[2048];

  uint64_t stacks[kVerdictCount];
  uint64_t frames;
  uint64_t stacks_through_signals;
  uint64_t stacks_through_plugins;
  Example examples[kVerdictCount][kMostExamples];
};

}  // namespace heapsift::differential

#endif  // TESTS_DIFFERENTIAL_TALLY_H_

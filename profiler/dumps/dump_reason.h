#ifndef HEAPSIFT_PROFILER_DUMPS_DUMP_REASON_H_
#define HEAPSIFT_PROFILER_DUMPS_DUMP_REASON_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace heapsift {

enum class DumpReason : uint8_t {
  kExit,
  kPeak,
  kSignal,
  kTime,
  kGrowth,
  kAllocated,
  kFreed,
  kApi,
  kOom
};

// As it appears in file names.
constexpr std::string_view ReasonName(DumpReason reason) {
  constexpr std::string_view kNames[] = {"exit",  "peak",   "signal",
                                         "time",  "growth", "allocated",
                                         "freed", "api",    "oom"};
  return kNames[static_cast<size_t>(reason)];
}

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_DUMPS_DUMP_REASON_H_

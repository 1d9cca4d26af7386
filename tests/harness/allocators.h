// The profiling libraries, the allocators under them, and exact totals.

#ifndef TESTS_HARNESS_ALLOCATORS_H_
#define TESTS_HARNESS_ALLOCATORS_H_

#include <string>
#include <vector>

#include "tests/harness/profiled_run.h"

namespace heapsift::test {

inline constexpr char kJemalloc[] = "libjemalloc.so.2";
inline constexpr char kMallocDebug[] = "libc_malloc_debug.so.0";
inline constexpr char kMimalloc[] = "libmimalloc.so";
inline constexpr char kTcmalloc[] = "libtcmalloc_minimal.so.4";

// The absolute path of libheapsift_tcmalloc.so.
std::string ReplacementPath();

// An environment that preloads one library, or two in this order.
Environment Preload(const std::string& first, const std::string& second = "");

// Expects the profile of a run that recorded everything to hold exactly the
// totals that its program printed through subject::PrintTotals().
void ExpectPrintedTotals(const ProfiledRun& run);

struct SiteTotals {
  std::string site;
  Values truth;
};

// Those printed lines themselves.
std::vector<SiteTotals> PrintedTotals(const ProfiledRun& run);

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_ALLOCATORS_H_

// Where the resident memory of a process, or of several, is.

#ifndef HEAPSIFT_CLI_ACCOUNTING_ACCOUNTS_H_
#define HEAPSIFT_CLI_ACCOUNTING_ACCOUNTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace heapsift::cli {

enum Part : uint8_t {
  kMallocInUse,
  kAllocatorFree,
  kMappings,
  kThreadStacks,
  kFiles,  // With the static data of programs and libraries.
  kShared,
  kProfiler,
  kUnexplained,
};
inline constexpr size_t kPartCount = kUnexplained + 1;

// All figures are in resident bytes, unless they count something else.
struct Accounts {
  Accounts& operator+=(const Accounts& other);
  double total() const;

  std::array<double, kPartCount> parts = {};
  // Of the line between the first two parts.
  double in_use_variance = 0;
  // What a part holds that has a name, but no call site. Names are untrusted.
  std::array<std::map<std::string, double>, kPartCount> named = {};

  // These three are known for glibc only.
  uint64_t arenas = 0;  // The most in one process.
  double trimmable = 0;
  double in_fast_bins = 0;  // Free, but not merged with its neighbours.

  // Of kFiles: static data and private copies, which cannot be dropped.
  double written_in_files = 0;
  double allocator_tables = 0;  // The same, but not the program's doing.
  uint64_t unjoined_threads = 0;
};

// What was measured of one of a snapshot's sites.
struct SiteUse {
  double resident = 0;
  uint64_t unjoined_threads = 0;
  // What it mapped as a file is in a tmpfs, or the like.
  bool maps_shared_memory = false;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_ACCOUNTING_ACCOUNTS_H_

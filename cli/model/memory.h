// Where the resident memory of a process is, and who owns each address.

#ifndef HEAPSIFT_CLI_MODEL_MEMORY_H_
#define HEAPSIFT_CLI_MODEL_MEMORY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/model/ranges.h"

namespace heapsift::cli {

// A line of /proc/PID/maps.
struct Area {
  enum Kind : uint8_t {
    kAnonymous,
    kBreak,      // [heap]
    kMainStack,  // [stack]
    kFile,
    kSharedMemory,
  };

  Range range;
  Kind kind = kAnonymous;
  bool accessible = true;
  bool writable = true;
  bool executable = false;
  bool shared = false;
  bool skipped = false;  // It is too large for its pages to be looked at.
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t offset = 0;
  std::string name = {};  // Untrusted, and without " (deleted)".
};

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

// Addresses that have one owner.
struct Extent {
  Range range;
  // Empty for the allocator's own memory, in which blocks in use lie among free
  // ones. A block that has a mapping to itself is kMallocInUse.
  std::optional<Part> part;
  double resident = 0;
  // The position in its process of the site that mapped it, or started its
  // thread.
  std::optional<uint32_t> site = {};
  std::string name = {};  // Untrusted.
};

// The owner of each mapped address.
class AddressMap {
 public:
  AddressMap() = default;
  // No two may overlap.
  explicit AddressMap(std::vector<Extent> extents);

  // By address.
  const std::vector<Extent>& extents() const { return extents_; }
  // Null if `address` is not mapped.
  const Extent* Find(uint64_t address) const;

 private:
  std::vector<Extent> extents_;
};

// The allocator's free memory, by what keeps it resident. What none of these
// covers shares its pages with blocks in use.
struct FreeMemory {
  void Add(const FreeMemory& other, double factor = 1);
  double total() const;

  // In glibc's heaps. The first is what malloc_trim would return.
  double trimmable = 0;
  double in_arena_tops = 0;     // Of secondary arenas, which that leaves alone.
  double behind_fast_bins = 0;  // It would only add these to such a top.
  double behind_thread_caches = 0;

  // Of another allocator. For the second, the samples are too few to be sure.
  double in_empty_pages = 0;
  double perhaps_in_empty_pages = 0;

  double unused_in_huge_pages = 0;
  double in_python_arenas = 0;
  double unexamined = 0;
};

// All figures are in resident bytes, unless they count something else.
struct Accounts {
  Accounts& operator+=(const Accounts& other);
  double total() const;

  std::array<double, kPartCount> parts = {};
  // Of the line between the first two parts.
  double in_use_variance = 0;
  // Of the first part, what may as well be free: nothing could tell.
  double undivided = 0;
  double before_attach = 0;  // Of the first part too.
  // What a part holds that has a name, but no call site. Names are untrusted.
  std::array<std::map<std::string, double>, kPartCount> named = {};

  FreeMemory free = {};
  // These two are known for glibc only.
  uint64_t arenas = 0;  // The most in one process.
  double in_arenas = 0;
  // The entries of a process's first environment that tune an allocator. They
  // are untrusted, and a sum has none.
  std::vector<std::string> allocator_settings = {};

  // Of kFiles, what cannot be dropped. The first is static data and private
  // copies.
  double written_in_files = 0;
  double allocator_tables = 0;  // The same, but not the program's doing.
  double tmpfs_in_files = 0;
  double locked_in_files = 0;          // At least.
  double perhaps_locked_in_files = 0;  // At most.
  uint64_t unjoined_threads = 0;

  // Anonymous pages that another process has too. A sum has each of them once
  // for every process.
  double shared_since_fork = 0;
  double swapped = 0;
  double in_huge_pages = 0;  // Transparent ones; 0 before Linux 6.7.
  double in_hugetlb = 0;     // Not in RSS. The most in one process.
};

// What was measured of one site.
struct SiteUse {
  double resident = 0;
  uint64_t unjoined_threads = 0;
  // What it mapped as a file is in a tmpfs, or the like.
  bool maps_shared_memory = false;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_MODEL_MEMORY_H_

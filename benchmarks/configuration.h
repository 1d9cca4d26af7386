// The allocators and profilers that are compared.

#ifndef HEAPSIFT_BENCHMARKS_CONFIGURATION_H_
#define HEAPSIFT_BENCHMARKS_CONFIGURATION_H_

#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace heapsift {

enum class Role {
  kUnprofiled,
  kOurs,
  kPeer,
  // Follows frame pointers, which the workloads lack. It may even crash.
  kPeerThatLosesCallers,
};

struct Configuration {
  std::string name;  // Unique within a section.
  Role role = Role::kUnprofiled;
  test::Environment environment = {};
  std::vector<std::string> wrapper = {};  // Goes before the program's argv.
  bool attaches = false;  // To the program, once it has started.
  // One of ours writes an exit profile, to prove that it was profiling. With
  // this it does not, and the program's heap must be worth a ledger.
  bool is_at_defaults = false;
};

// glibc's, unless the program links another.
Configuration OwnAllocator();
Configuration Tcmalloc();
Configuration Jemalloc();

// In front of `allocator`, a preload that only passes each call on.
Configuration Forwarding(const Configuration& allocator);

Configuration Shim();
Configuration Attached();
Configuration Replacement();
Configuration ShimOverJemalloc();

Configuration GperftoolsSampling(const std::string& unwinder);
// `library` is another release's libtcmalloc.so.4, and `release` names it.
Configuration OtherGperftoolsSampling(const std::string& unwinder,
                                      const std::string& release,
                                      const std::string& library);
Configuration JemallocSampling();

// These record every allocation.
Configuration ReplacementHeapProfile();
Configuration GperftoolsHeapProfile();
Configuration Heaptrack();

Configuration AtDefaults(Configuration configuration);
Configuration WithVariables(Configuration configuration,
                            const test::Environment& variables);

// One of ours, with the library of the same name from `directory`.
Configuration FromOtherBuild(Configuration configuration,
                             const std::string& directory);

struct Comparison {
  Configuration subject;
  Configuration baseline;
};

// Sampling against not sampling: release 2.18 if that `library` is given, and
// otherwise the system's.
Comparison GperftoolsWithCompleteStacks(const std::string& library);

// Each of our libraries against its allocator unprofiled or, if there are
// `variables`, with them against without.
std::vector<Comparison> OurComparisons(const test::Environment& variables);

// Those, after a configuration against itself, which shows the noise.
std::vector<Comparison> ControlAndOurComparisons(
    const test::Environment& variables);

// Each configuration once, with a baseline next to its first subject.
std::vector<Configuration> ConfigurationsOf(
    const std::vector<Comparison>& comparisons);

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_CONFIGURATION_H_

// One run of a program under one configuration.

#ifndef HEAPSIFT_BENCHMARKS_TRIAL_H_
#define HEAPSIFT_BENCHMARKS_TRIAL_H_

#include <string>
#include <vector>

#include "benchmarks/configuration.h"
#include "tests/harness/process.h"

namespace heapsift {

struct Usage {
  double cpu_seconds = 0;
  double peak_rss_mib = 0;  // Of the largest process.
};

// Waits for the process to end. Includes the children that it waited for.
Usage UsageOf(const test::Process& process);

// On tmpfs like the default, but with no other process's ledger in it.
class LedgerDirectory {
 public:
  LedgerDirectory();
  LedgerDirectory(const LedgerDirectory&) = delete;
  LedgerDirectory& operator=(const LedgerDirectory&) = delete;
  ~LedgerDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_ = "/dev/shm/compare-ledgers.XXXXXX";
};

struct Trial {
  test::Outcome outcome;
  Usage usage;
};

test::Command CommandFor(const Configuration& configuration,
                         const std::vector<std::string>& argv,
                         const std::string& directory);

// Throws if the program failed or a library could not be preloaded.
void CheckOutcome(const Configuration& configuration,
                  const test::Outcome& outcome);

// These run in a scratch directory. They check the outcome, and that a library
// of ours left a profile or a ledger: one that does not sample would look fast.
Trial RunProgram(const Configuration& configuration,
                 const std::vector<std::string>& argv);
// Measures the server alone, while redis-benchmark runs with `arguments`.
Trial RunRedis(const Configuration& configuration,
               const std::vector<std::string>& arguments);
// Measures the server alone, with two workers of four threads, from its start
// until it has answered so many requests for / and stopped.
Trial RunPuma(const Configuration& configuration, const std::string& rackup,
              int requests);

// The first line of `output` that is all numbers; throws if there is none.
std::vector<double> NumbersIn(const std::string& output);

}  // namespace heapsift

#endif  // HEAPSIFT_BENCHMARKS_TRIAL_H_

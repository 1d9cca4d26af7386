// The kernel's figures of a process over time: those in its ledger, and those
// that the command reads itself. The library takes no reading while a process
// only touches memory that it already has.

#ifndef HEAPSIFT_CLI_SOURCES_READINGS_H_
#define HEAPSIFT_CLI_SOURCES_READINGS_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cli/model/capture.h"

namespace heapsift::cli {

// In order.
std::vector<KernelReading> RecordedReadings(const Snapshot& snapshot);

// Now, on the process's own clock. Empty if it has ended.
std::optional<KernelReading> ReadKernel(uint64_t pid);

// Carries what the command has seen of a target from one capture to the next.
class Watcher {
 public:
  // Keeps the newest readings of `capture`, and its pages if it has them.
  void Remember(const Capture& capture);
  // The same, and then reads its processes' RSS for a second, or for a few if
  // that rises.
  void Watch(const Capture& capture);
  // Adds all that to a later capture.
  void Complete(Capture& capture) const;

 private:
  using ProcessKey = std::pair<uint64_t, int64_t>;  // A pid, and its start.
  struct Sizes {
    double requested = 0;
    double resident = 0;
  };
  struct Look {
    int64_t monotonic_nanos = 0;
    double resident = 0;
    std::optional<std::array<double, kPartCount>> parts;
    double shared_since_fork = 0;
    std::map<std::pair<uint64_t, uint64_t>, Sizes> sites;  // By pid and id.
  };

  static ProcessKey KeyOf(const Process& process) {
    return {process.pid, process.header.process.start_nanos};
  }
  static Look LookAt(const Capture& capture);
  void Keep(const Process& process, const KernelReading& reading);

  std::map<ProcessKey, std::vector<KernelReading>> readings_;
  std::optional<Look> last_look_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_READINGS_H_

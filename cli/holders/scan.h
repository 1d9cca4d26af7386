// Scans a running process for the holders of its samples, as often as it takes
// and its budget allows. It stops nothing.

#ifndef HEAPSIFT_CLI_HOLDERS_SCAN_H_
#define HEAPSIFT_CLI_HOLDERS_SCAN_H_

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/holders/host_program.h"
#include "cli/model/holders.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift::cli {

struct ScanBudget {
  using Clock = std::chrono::steady_clock;

  // It fails with ResourceExhausted past the first, and with DeadlineExceeded
  // past the second.
  absl::Status Check(size_t bytes) const;

  size_t most_bytes = SIZE_MAX;  // Of our own memory.
  Clock::time_point deadline = Clock::time_point::max();
  // Hears of the number of the scan, from 1, and of the share that is done.
  std::function<void(int, double)> progress = [](int, double) {};
};

struct ScanTarget {
  pid_t pid = 0;
  // With its samples and regions.
  std::function<absl::Status(Snapshot&)> take_snapshot;
  // Null if they cannot be found.
  std::function<std::shared_ptr<ModuleFiles>(const LoadedModule&)> open_files;
  bool uses_dwarf = true;
};

struct ScannedSample {
  uint64_t site_id = 0;
  Snapshot::Sample sample;
  Holder holder;
};

// Fails only if not even one scan can be finished.
absl::StatusOr<std::vector<ScannedSample>> ScanForHolders(
    const ScanTarget& target, const ScanBudget& budget);

// The parts of one scan, which that of the gate shares.

// PermissionDenied if the memory cannot be read.
absl::StatusOr<ProcessImage> ImageWithMemory(pid_t pid);
// Since its image was read. What has been read of it is then incomplete.
bool HasEnded(const ProcessImage& image, const HostProgram& program);
// Its samples come by address, and its regions are resolved.
absl::Status TakeSortedSnapshot(const ScanTarget& target, Snapshot& snapshot);
std::vector<Range> RangesOfSamples(const Snapshot& snapshot);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_HOLDERS_SCAN_H_

#include "cli/holders/scan.h"

#include <algorithm>
#include <utility>

#include "cli/holders/trace.h"
#include "cli/holders/verdicts.h"
#include "cli/layout/catch_up.h"
#include "cli/layout/regions.h"
#include "cli/system/kernel_roots.h"

namespace heapsift::cli {
namespace {

class Scanner {
 public:
  Scanner(const ScanTarget& target, const ScanBudget& budget,
          const Snapshot& first)
      : target_(target),
        budget_(budget),
        first_(first),
        samples_(RangesOfSamples(first)),
        verdicts_({first.samples.data(), first.samples.size()}),
        program_({target.open_files, [this](size_t bytes) {
                    return target_.uses_dwarf && AllowsDwarf(bytes);
                  }}) {}

  absl::StatusOr<std::vector<Holder>> Run() {
    using Clock = ScanBudget::Clock;
    Clock::time_point start = Clock::now();
    if (absl::Status status = ScanOnce(); !status.ok()) return status;
    while (verdicts_.WantAnotherScan()) {
      const Clock::duration last =
          Clock::now() - std::exchange(start, Clock::now());
      if (start + last / 2 > budget_.deadline || !ScanOnce().ok()) break;
    }
    return verdicts_.Conclude(threads_, has_unread_memory_);
  }

 private:
  // Names matter less than an answer, so they get half of what is left.
  bool AllowsDwarf(size_t bytes) {
    const ScanBudget::Clock::time_point now = ScanBudget::Clock::now();
    if (!dwarf_deadline_) dwarf_deadline_ = now + (budget_.deadline - now) / 2;
    return now < *dwarf_deadline_ && bytes < budget_.most_bytes &&
           budget_.Check(bytes_ + 2 * (program_.bytes() + bytes)).ok();
  }

  absl::Status Report(double share, size_t bytes) {
    bytes_ = bytes + samples_.size() * kBytesForEachSample;
    budget_.progress(scans_, share);
    return budget_.Check(bytes_ + program_.bytes());
  }

  std::vector<bool> StillInUse(const Snapshot& later) const {
    std::vector<bool> is_in_use;
    for (const Snapshot::Sample& sample : first_.samples) {
      const auto* same = std::ranges::lower_bound(
          later.samples, sample.address, {}, &Snapshot::Sample::address);
      // A block that realloc has resized in place is still the same. A pick of
      // the survey may share its address.
      bool is_found = false;
      for (; same != later.samples.end() && same->address == sample.address;
           ++same)
        is_found |= same->first_birth_monotonic_nanos() ==
                    sample.first_birth_monotonic_nanos();
      is_in_use.push_back(is_found);
    }
    return is_in_use;
  }

  absl::Status ScanOnce() {
    ++scans_;
    const absl::StatusOr<ProcessImage> image = ImageWithMemory(target_.pid);
    if (!image.ok()) return image.status();
    Snapshot snapshot;
    if (absl::Status status = TakeSortedSnapshot(target_, snapshot);
        !status.ok())
      return status;
    program_.Update(*image, snapshot);
    const std::optional<PythonHost> python =
        PythonHost::Find(program_, snapshot.header);
    const std::vector<ThreadState> threads = ReadThreads(target_.pid);
    GraphRequest request = {*image, snapshot, program_.modules(), threads,
                            samples_};
    if (python) request.marks = {python->list_type, python->tuple_type};
    // Both are dear, and matter only to what seems lost.
    if (scans_ > 1) request.sought = verdicts_.Heads();
    const std::optional<std::vector<uint64_t>> epoll_data =
        scans_ > 1 ? ReadEpollData(target_.pid) : std::vector<uint64_t>();

    const auto report_reading = [&](double share, size_t bytes) {
      return Report(share / 2, bytes);
    };
    absl::StatusOr<HeapGraph> graph = ReadHeapGraph(request, report_reading);
    if (!graph.ok()) return graph.status();
    if (absl::Status status = CatchUp(*image, *graph, report_reading);
        !status.ok())
      return status;
    Snapshot later;
    if (absl::Status status = TakeSortedSnapshot(target_, later); !status.ok())
      return status;
    const absl::StatusOr<std::vector<Sighting>> sightings =
        Trace({*graph, program_, python, threads,
               epoll_data.value_or(std::vector<uint64_t>()), samples_},
              [&](double share, size_t bytes) {
                return Report((1 + share) / 2, bytes);
              });
    if (!sightings.ok()) return sightings.status();
    if (HasEnded(*image, program_)) return absl::NotFoundError("it has ended");
    if (graph->has_changed) verdicts_.NoteBusy();
    verdicts_.NoteUnaligned(graph->found_unaligned);
    verdicts_.Add(*sightings, StillInUse(later));
    threads_ = std::max(threads_, threads.size());
    has_unread_memory_ |= graph->has_unread_memory || !epoll_data;
    return absl::OkStatus();
  }

  // Its copies in the snapshots, and its sightings.
  static constexpr size_t kBytesForEachSample = 800;

  const ScanTarget& target_;
  const ScanBudget& budget_;
  const Snapshot& first_;
  const std::vector<Range> samples_;
  Verdicts verdicts_;
  HostProgram program_;
  std::optional<ScanBudget::Clock::time_point> dwarf_deadline_;
  int scans_ = 0;
  size_t bytes_ = 0;
  size_t threads_ = 1;
  bool has_unread_memory_ = false;
};

}  // namespace

absl::Status ScanBudget::Check(size_t bytes) const {
  if (bytes > most_bytes) return absl::ResourceExhaustedError("out of memory");
  return Clock::now() > deadline ? absl::DeadlineExceededError("out of time")
                                 : absl::OkStatus();
}

absl::StatusOr<ProcessImage> ImageWithMemory(pid_t pid) {
  absl::StatusOr<ProcessImage> image = ReadProcessImage(pid);
  if (image.ok() && image->memory == nullptr)
    return absl::PermissionDeniedError("its memory cannot be read");
  return image;
}

bool HasEnded(const ProcessImage& image, const HostProgram& program) {
  uint64_t word = 0;
  return std::ranges::none_of(program.modules(), [&](const LoadedModule& one) {
    return image.memory->Read(one.range.start, &word, sizeof word);
  });
}

absl::Status TakeSortedSnapshot(const ScanTarget& target, Snapshot& snapshot) {
  absl::Status status = target.take_snapshot(snapshot);
  ResolveRegions(snapshot);
  std::ranges::sort(snapshot.samples, {}, &Snapshot::Sample::address);
  return status;
}

std::vector<Range> RangesOfSamples(const Snapshot& snapshot) {
  std::vector<Range> ranges;
  ranges.reserve(snapshot.samples.size());
  for (const Snapshot::Sample& sample : snapshot.samples)
    ranges.push_back(Range::Of(sample.address, sample.size));
  return ranges;
}

absl::StatusOr<std::vector<ScannedSample>> ScanForHolders(
    const ScanTarget& target, const ScanBudget& budget) {
  Snapshot first;
  if (absl::Status status = TakeSortedSnapshot(target, first); !status.ok())
    return status;
  absl::StatusOr<std::vector<Holder>> holders =
      Scanner(target, budget, first).Run();
  if (!holders.ok()) return holders.status();
  std::vector<ScannedSample> samples;
  for (size_t i = 0; i < holders->size(); ++i) {
    samples.push_back({first.sites[first.samples[i].site].id, first.samples[i],
                       std::move((*holders)[i])});
  }
  return samples;
}

}  // namespace heapsift::cli

#include "cli/holders/exit_scan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/file.h"
#include "cli/holders/lost_blocks.h"
#include "cli/layout/catch_up.h"
#include "cli/layout/heap_graph.h"
#include "cli/symbols/callers.h"
#include "cli/symbols/origins.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

enum class Fate : uint8_t { kHeld, kRuntimes, kDirect, kIndirect };

// The file's name of the module that called the allocator; empty if unknown.
std::string_view ModuleOfLeaf(const Snapshot& snapshot,
                              const Snapshot::Site& site) {
  const absl::Span<const Frame> frames =
      snapshot.Frames(snapshot.stacks[site.stack]);
  const auto* module =
      frames.empty()
          ? snapshot.modules.end()
          : std::ranges::find(snapshot.modules, FrameModule(frames[0]),
                              &Snapshot::Module::id);
  return module != snapshot.modules.end() ? BaseName(snapshot.Path(*module))
                                          : "";
}

// These keep their blocks where no root is: the loader in the stacks of ended
// threads, and an allocator in its own data.
bool IsKeptOutOfSight(std::string_view module) {
  return IsAllocatorsLibrary(module) ||
         RuntimeOfModule(AbslView(module)) == Runtime::kLoader;
}

// One pass over a process.
class ExitMarker {
 public:
  ExitMarker(const ExitScan& scan, const ProcessImage& image,
             const Snapshot& snapshot, HostProgram& program)
      : scan_(scan), image_(image), snapshot_(snapshot), program_(program) {}

  // One for each sample.
  absl::StatusOr<std::vector<Fate>> Run();
  size_t threads() const { return threads_.size(); }

 private:
  Registers LeaveExit(Registers registers);
  void FindThreads();
  void Reach(uint64_t target, Fate fate);
  void ReachFrom(const Root& root, Fate fate);
  std::optional<Fate> FateOfWordAt(uint64_t address);
  void ReachLateTargets();
  void MarkAll();

  const ExitScan& scan_;
  const ProcessImage& image_;
  const Snapshot& snapshot_;
  HostProgram& program_;
  std::vector<ThreadState> threads_;
  uint64_t own_stack_pointer_ = 0;
  HeapGraph graph_;
  std::vector<std::optional<Fate>> marks_;  // By block.
  std::vector<BlockId> waiting_;
};

// Returns the innermost frame that is neither ours nor libc's, or that cannot
// be stepped from.
Registers ExitMarker::LeaveExit(Registers registers) {
  constexpr int kMostFrames = 64;
  HostWords words(image_);
  for (int depth = 0; depth < kMostFrames; ++depth) {
    const LoadedModule* module = program_.ModuleAt(registers.address());
    if (module == nullptr || (!IsProfilersLibrary(BaseName(module->path)) &&
                              program_.RuntimeOf(*module) != Runtime::kLibc))
      break;
    const std::shared_ptr<ModuleFiles> files = scan_.target.open_files(*module);
    const std::optional<Registers> caller =
        files == nullptr
            ? std::nullopt
            : CallerOf(registers, *files, module->record.bias,
                       [&](uint64_t address) { return words.At(address); });
    if (!caller) break;
    registers = *caller;
  }
  return registers;
}

void ExitMarker::FindThreads() {
  Registers registers = {};
  std::array<uint64_t, sizeof registers / kPointerSize> words = {};
  image_.memory->Read(scan_.registers, words.data(), sizeof words);
  std::memcpy(&registers, words.data(), offsetof(Registers, pc_is_exact));
  registers.pc_is_exact = true;
  // It may not have begun to wait yet.
  constexpr int kMostTries = 100;
  constexpr uint64_t kDeepestWait = 16 << 10;
  const auto is_waiter = [&](const ThreadState& thread) {
    return registers.sp() - thread.stack_pointer < kDeepestWait;
  };
  for (int tries = 1;; ++tries) {
    threads_ = ReadThreads(scan_.target.pid);
    if (threads_.size() <= 1 || std::ranges::any_of(threads_, is_waiter) ||
        tries == kMostTries)
      break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (threads_.size() == 1) threads_.clear();
  std::erase_if(threads_, is_waiter);
  const Registers outer = LeaveExit(registers);
  own_stack_pointer_ = outer.sp();
  ThreadState& own =
      threads_.emplace_back(ThreadState{.stack_pointer = outer.sp()});
  for (size_t number = 0; number < kRegisterCount; ++number) {
    if (outer.Has(number)) own.arguments.push_back(outer.value[number]);
  }
}

void ExitMarker::Reach(uint64_t target, Fate fate) {
  const auto mark = [&](uint64_t, uint64_t address) {
    const BlockId block = graph_.blocks.Find(address);
    if (block == kNoBlock || marks_[block]) return;
    marks_[block] = fate;
    waiting_.push_back(block);
  };
  mark(0, target);
  while (!waiting_.empty()) {
    const BlockId block = waiting_.back();
    waiting_.pop_back();
    graph_.pointers.ForEachIn(graph_.blocks[block], mark);
  }
}

// Follows those of its pointers that lead to `fate`.
void ExitMarker::ReachFrom(const Root& root, Fate fate) {
  const LoadedModule* module =
      root.kind == Root::kStatics ? &program_.modules()[root.module] : nullptr;
  const Runtime runtime =
      module != nullptr ? program_.RuntimeOf(*module) : Runtime::kNone;
  const auto follow = [&](uint64_t address, uint64_t target) {
    const BlockId block = graph_.blocks.Find(target);
    if (block == kNoBlock || marks_[block] ||
        (runtime == Runtime::kLibc && graph_.IsGlibcHeader(block, target)))
      return;
    // libc's thread-locals and its record of a thread lie among the program's.
    const auto* sample =
        std::ranges::lower_bound(snapshot_.samples, graph_.blocks[block].start,
                                 {}, &Snapshot::Sample::address);
    const bool is_runtimes =
        module == nullptr
            ? sample != snapshot_.samples.end() &&
                  graph_.blocks[block].Holds(sample->address) &&
                  IsAllocatedByRuntime(snapshot_, snapshot_.sites[sample->site])
            : IsNativeRuntime(runtime) || (module->record.is_executable &&
                                           program_.SymbolsOf(*module).IsCopied(
                                               address - module->record.bias));
    if (fate == Fate::kRuntimes || !is_runtimes) Reach(target, fate);
  };
  graph_.pointers.ForEachIn(root.range, follow);
  graph_.later.ForEachIn(root.range, follow);
}

// Empty if the word holds nothing. What changes in libc are its bins.
std::optional<Fate> ExitMarker::FateOfWordAt(uint64_t address) {
  if (const BlockId owner = graph_.blocks.Find(address); owner != kNoBlock)
    return marks_[owner];
  const LoadedModule* module = program_.ModuleAt(address);
  if (module != nullptr && program_.RuntimeOf(*module) == Runtime::kLibc)
    return std::nullopt;
  return Fate::kHeld;
}

// Those nearest to the roots come first.
void ExitMarker::ReachLateTargets() {
  for (const HeapGraph::LateTargets& late : graph_.late_targets) {
    const std::optional<Fate> fate = FateOfWordAt(late.address);
    if (!fate) continue;
    for (const BlockId block : late.blocks)
      Reach(graph_.blocks[block].start, *fate);
  }
}

void ExitMarker::MarkAll() {
  marks_.resize(graph_.blocks.size());
  for (const Fate fate : {Fate::kHeld, Fate::kRuntimes}) {
    for (const Root& root : graph_.roots) {
      // The waiting thread's registers are known, and need no copies.
      if (root.kind != Root::kEndedStack &&
          (root.kind != Root::kDeadStack ||
           root.range.end != own_stack_pointer_))
        ReachFrom(root, fate);
    }
  }
  for (const ThreadState& thread : threads_) {
    Reach(thread.stack_pointer, Fate::kHeld);
    for (const uint64_t value : thread.arguments) Reach(value, Fate::kHeld);
  }
  std::vector<bool> is_out_of_sight;
  for (const Snapshot::Site& site : snapshot_.sites)
    is_out_of_sight.push_back(IsKeptOutOfSight(ModuleOfLeaf(snapshot_, site)));
  // What a parent's other threads pointed to, a child cannot know.
  for (const Snapshot::Sample& sample : snapshot_.samples) {
    if (sample.generation < snapshot_.header.process.first_generation ||
        scan_.suppressed_sites.contains(snapshot_.sites[sample.site].id))
      Reach(sample.address, Fate::kHeld);
    if (is_out_of_sight[sample.site]) Reach(sample.address, Fate::kRuntimes);
  }
  ReachLateTargets();
}

absl::StatusOr<std::vector<Fate>> ExitMarker::Run() {
  FindThreads();
  const std::vector<Range> samples = RangesOfSamples(snapshot_);
  const auto check = [&](double, size_t bytes) {
    return scan_.budget.Check(2 * bytes);
  };
  absl::StatusOr<HeapGraph> graph =
      ReadHeapGraph({image_, snapshot_, program_.modules(), threads_, samples,
                     HasEveryBlock(snapshot_.header)},
                    check);
  if (!graph.ok()) return graph.status();
  graph_ = *std::move(graph);
  if (graph_.has_unread_memory)
    return absl::UnavailableError(
        "some of its memory is swapped out, in hugetlb pages or too sparse");
  // They would point to every block.
  if (!graph_.knows_profilers_memory)
    return absl::UnavailableError("the profiler's own tables were not found");
  std::vector<Fate> fates(samples.size(), Fate::kHeld);
  if (graph_.bounds == HeapGraph::kGuessed) return fates;
  if (threads() > 1) {
    if (absl::Status status = CatchUp(image_, graph_, check); !status.ok())
      return status;
  }
  MarkAll();
  LostBlocks lost(graph_,
                  [&](BlockId block) { return marks_[block].has_value(); });
  for (size_t i = 0; i < samples.size(); ++i) {
    const BlockId block = graph_.blocks.Find(samples[i].start);
    if (block == kNoBlock) continue;
    fates[i] = marks_[block].value_or(
        lost.HeadOf(block) == block ? Fate::kDirect : Fate::kIndirect);
    if (graph_.is_outrun && fates[i] >= Fate::kDirect)
      return absl::UnavailableError("its other threads kept changing its heap");
  }
  return fates;
}

SitesAtExit SumBySite(const Snapshot& snapshot,
                      const std::vector<Fate>& fates) {
  struct Weights {
    Weight in_use, direct, indirect;
  };
  std::vector<Weights> weights(snapshot.sites.size());
  for (size_t i = 0; i < fates.size(); ++i) {
    const Snapshot::Sample& sample = snapshot.samples[i];
    if (sample.generation < snapshot.header.process.first_generation) continue;
    const auto add = [&](Weight& sum) {
      sum.objects += sample.weight.objects;
      sum.bytes += sample.weight.bytes;
    };
    Weights& site = weights[sample.site];
    if (fates[i] != Fate::kRuntimes) add(site.in_use);
    if (fates[i] == Fate::kDirect) add(site.direct);
    if (fates[i] == Fate::kIndirect) add(site.indirect);
  }
  SitesAtExit sites;
  for (size_t i = 0; i < weights.size(); ++i) {
    const uint64_t id = snapshot.sites[i].id;
    if (weights[i].in_use.objects == 0) continue;
    sites[id] = {RoundForSite(weights[i].in_use, id),
                 RoundForSite(weights[i].direct, id),
                 RoundForSite(weights[i].indirect, id)};
  }
  return sites;
}

}  // namespace

bool HasEveryBlock(const LedgerHeader& header) {
  return header.settings.coarser_interval() == 1 &&
         header.settings.paused_nanos == 0 && header.missing_bytes == 0 &&
         header.losses.thinnings == 0 && header.losses.missed_samples == 0;
}

bool IsAllocatedByRuntime(const Snapshot& snapshot,
                          const Snapshot::Site& site) {
  const std::string_view module = ModuleOfLeaf(snapshot, site);
  return IsKeptOutOfSight(module) ||
         IsNativeRuntime(RuntimeOfModule(AbslView(module)));
}

// Other threads run until they allocate, so with those a block is lost only if
// it stays so.
absl::StatusOr<SitesAtExit> ScanAtExit(const ExitScan& scan) {
  constexpr int kScansAmongThreads = 3;
  HostProgram program({.open = scan.target.open_files});
  using Identity = std::pair<uint64_t, int64_t>;
  std::optional<std::vector<Identity>> lost_so_far;  // In order.
  for (int scans = 1;; ++scans) {
    Snapshot snapshot;
    if (absl::Status status = TakeSortedSnapshot(scan.target, snapshot);
        !status.ok())
      return status;
    const absl::StatusOr<ProcessImage> image = ImageWithMemory(scan.target.pid);
    if (!image.ok()) return image.status();
    program.Update(*image, snapshot);
    ExitMarker marker(scan, *image, snapshot, program);
    absl::StatusOr<std::vector<Fate>> fates = marker.Run();
    if (!fates.ok()) return fates.status();
    if (HasEnded(*image, program)) return absl::NotFoundError("it was killed");
    std::vector<Identity> lost;
    for (size_t i = 0; i < fates->size(); ++i) {
      const Identity block(snapshot.samples[i].address,
                           snapshot.samples[i].birth_monotonic_nanos);
      if ((*fates)[i] < Fate::kDirect) continue;
      if (lost_so_far && !std::ranges::binary_search(*lost_so_far, block)) {
        (*fates)[i] = Fate::kHeld;
      } else {
        lost.push_back(block);
      }
    }
    if (lost.empty() || (scans == 1 && marker.threads() == 1) ||
        scans == kScansAmongThreads)
      return SumBySite(snapshot, *fates);
    lost_so_far = std::move(lost);
  }
}

}  // namespace heapsift::cli

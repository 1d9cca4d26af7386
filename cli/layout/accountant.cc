#include "cli/layout/accountant.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "base/align.h"
#include "base/file.h"
#include "base/system.h"
#include "cli/layout/blocks_in_use.h"
#include "cli/layout/empty_pages.h"
#include "cli/layout/glibc_chunk.h"
#include "cli/layout/glibc_heap.h"
#include "cli/layout/glibc_walk.h"
#include "cli/layout/kept_files.h"
#include "cli/layout/loaded_modules.h"
#include "cli/layout/python_arenas.h"
#include "cli/layout/thread_stacks.h"
#include "cli/model/capture.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

using Region = Snapshot::Region;
using Slot = v2::RegionSlot;

bool IsProfilers(const Area& area) {
  const std::string_view name = BaseName(area.name);
  return IsProfilersLibrary(name) || IsLedgerName(name);
}

// The samples, each with the address that tells where its blocks lie. One that
// was moved comes twice: for itself, and for the others at its home.
std::vector<Snapshot::Sample> PlacedSamples(const Snapshot& snapshot) {
  std::vector<Snapshot::Sample> placed;
  placed.reserve(snapshot.samples.size());
  for (Snapshot::Sample sample : snapshot.samples) {
    if (sample.home != 0 && sample.weight.objects > Weight::kOne) {
      Snapshot::Sample& others = placed.emplace_back(sample);
      sample.weight = {Weight::kOne, Weight::kOne * sample.size};
      others.address = sample.home;
      others.weight.objects -= sample.weight.objects;
      others.weight.bytes -= sample.weight.bytes;
    }
    placed.push_back(sample);
  }
  return placed;
}

class Accountant {
 public:
  Accountant(const ProcessImage& image, const Snapshot& snapshot,
             CountedPages* counted, const Survey* survey)
      : image_(image),
        snapshot_(snapshot),
        survey_(survey),
        pages_(image, counted),
        words_(image),
        placed_(PlacedSamples(snapshot)) {
    result_.sites.resize(snapshot.sites.size());
    for (const Snapshot::Sample& sample : placed_) {
      blocks_.push_back(sample.address);
      result_.sites[sample.site].resident +=
          BlocksOf(sample) *
          pages_.BytesIn(Range::Of(sample.address, sample.size));
    }
    for (size_t i = 0; survey != nullptr && i < survey->picks.size(); ++i)
      blocks_.push_back(survey->picks[i].address);
    std::ranges::sort(blocks_);
    if (!HasEveryAddress(snapshot.header)) AssumeUnplacedAreResident();
  }

  Owners FindOwners() && {
    const bool found_tables = ClaimAll();
    return {AddressMap(std::move(extents_)),  std::move(heaps_),
            std::move(result_.regions),       found_tables,
            HasOlderBlocks(snapshot_.header), std::move(older_pools_)};
  }

  Measurement Run() && {
    const bool found_tables = ClaimAll();
    result_.map = AddressMap(std::move(extents_));
    SumParts(found_tables);
    DivideAllocators();
    FindKeptFiles(image_, accounts());
    accounts().allocator_settings = image_.allocator_settings;
    accounts().shared_since_fork = pages_.bytes_shared_since_fork();
    accounts().swapped = static_cast<double>(image_.swapped_bytes);
    accounts().in_huge_pages = static_cast<double>(image_.huge_page_bytes);
    accounts().in_hugetlb = static_cast<double>(image_.hugetlb_bytes);
    return std::move(result_);
  }

 private:
  Accounts& accounts() { return result_.accounts; }
  bool MayUseGlibc() const {
    const AllocatorKind allocator = snapshot_.header.host.allocator;
    return !on_musl_ && (allocator == AllocatorKind::kGlibc ||
                         allocator == AllocatorKind::kGlibcDebug ||
                         allocator == AllocatorKind::kOther);
  }
  // With it, glibc has smaller heaps, and does not use the break.
  bool HasHugetlbTunable() const {
    return std::ranges::any_of(
        image_.allocator_settings, [](const std::string& setting) {
          return setting.find("glibc.malloc.hugetlb=2") != std::string::npos;
        });
  }
  bool HoldsSample(Range range) const {
    const auto block = std::ranges::lower_bound(blocks_, range.start);
    return block != blocks_.end() && *block < range.end;
  }

  // Only a large block matters enough to read everything again.
  void NoteMoveIf(absl::FunctionRef<bool(Range)> has_moved) {
    result_.was_moving |= std::ranges::any_of(
        snapshot_.samples, [&](const Snapshot::Sample& sample) {
          return sample.address != 0 &&
                 sample.size > image_.anonymous_bytes / 10 &&
                 has_moved(Range::Of(sample.address, sample.size));
        });
  }

  // These take what is still unclaimed of `range`.
  double Claim(Range range, Part part, const std::string& name = "",
               std::optional<uint32_t> site = {});
  void GiveToAllocator(Range range);

  // Returns false if the profiler has tables that were not found.
  bool ClaimAll();
  void AssumeUnplacedAreResident();
  void SortAreas();
  void ClaimRecordedThreads();
  void ClaimGlibcHeap(const GlibcHeap& heap);
  void ClaimCheckedGlibcMemory();
  void ClaimRecordedMappings();
  void ClaimOtherStacks();
  void ClaimBreak();
  void ClaimMappedChunksIn(Range range);
  void ClaimMainArenaPieces();
  void ClaimOlderMemory();
  void ClaimAroundSamples();
  bool ClaimProfilersTables();
  void ClaimRest();
  void SumParts(bool found_tables);
  std::vector<uint64_t> ChunksInUse() const;
  void DivideAllocators();

  const ProcessImage& image_;
  const Snapshot& snapshot_;
  const Survey* const survey_;  // It may be null.
  const ResidentPages pages_;
  HostWords words_;
  const std::vector<Snapshot::Sample> placed_;
  bool on_musl_ = false;
  std::vector<uint64_t> blocks_;  // Of those and of the survey's, in order.

  RangeSet unclaimed_;    // Of the anonymous memory.
  RangeSet backed_;       // By a file or by shared memory.
  RangeSet shared_;       // Part of that.
  RangeSet of_dev_zero_;  // Anonymous, though mapped from a descriptor.
  RangeSet allocators_;
  RangeSet older_pools_;  // Part of that.
  std::vector<GlibcHeap> heaps_;
  std::vector<Extent> extents_;
  Measurement result_;
};

double Accountant::Claim(Range range, Part part, const std::string& name,
                         std::optional<uint32_t> site) {
  double bytes = 0;
  for (const Range taken : unclaimed_.Take(range)) {
    extents_.push_back({taken, part, pages_.BytesIn(taken), site, name});
    bytes += extents_.back().resident;
  }
  return bytes;
}

void Accountant::GiveToAllocator(Range range) {
  for (const Range taken : unclaimed_.Take(range)) {
    extents_.push_back({taken, std::nullopt, pages_.BytesIn(taken)});
    allocators_.Add(taken);
  }
}

bool Accountant::ClaimAll() {
  SortAreas();
  // Between the reads of the ledger and of the map.
  NoteMoveIf([&](Range block) { return !unclaimed_.Outside(block).empty(); });
  ClaimRecordedThreads();
  if (MayUseGlibc()) ClaimCheckedGlibcMemory();
  ClaimRecordedMappings();
  ClaimOtherStacks();
  ClaimBreak();
  if (HasOlderBlocks(snapshot_.header)) ClaimOlderMemory();
  if (MayUseGlibc()) ClaimMappedChunksIn({0, UINT64_MAX});
  if (MayUseGlibc() && HasHugetlbTunable()) ClaimMainArenaPieces();
  ClaimAroundSamples();
  // Or after that, and before the reads of its pages or of its header.
  NoteMoveIf([&](Range block) {
    return !unclaimed_.Around(block.start).empty() ||
           pages_.unlocated_bytes() > static_cast<double>(block.size()) / 2;
  });
  const bool found_tables = ClaimProfilersTables();
  ClaimRest();
  return found_tables;
}

void Accountant::AssumeUnplacedAreResident() {
  std::vector<double> placed(snapshot_.sites.size());
  for (const Snapshot::Sample& sample : snapshot_.samples) {
    if (sample.address != 0)
      placed[sample.site] +=
          BlocksOf(sample) * static_cast<double>(sample.size);
  }
  for (size_t i = 0; i < placed.size(); ++i) {
    const Snapshot::Site& site = snapshot_.sites[i];
    if (site.kind != SiteKind::kMalloc) continue;
    result_.sites[i].resident +=
        std::max(static_cast<double>(site.live.bytes) - placed[i], 0.0);
  }
}

void Accountant::SortAreas() {
  for (const Area& area : image_.areas) {
    unclaimed_.Add(area.range);
    on_musl_ |= BaseName(area.name).starts_with("ld-musl-") ||
                area.name.ends_with("-musl/libc.so");
    if (area.kind == Area::kMainStack) {
      Claim(area.range, kThreadStacks, "the main thread");
    } else if (area.kind == Area::kFile || area.kind == Area::kSharedMemory) {
      backed_.Add(area.range);
      if (area.kind == Area::kSharedMemory) shared_.Add(area.range);
      const Part part = area.kind == Area::kFile ? kFiles : kShared;
      Claim(area.range, IsProfilers(area) ? kProfiler : part, area.name);
    } else if (area.name == "/dev/zero") {
      of_dev_zero_.Add(area.range);
    }
  }
}

void Accountant::ClaimRecordedThreads() {
  uint64_t joinable = 0;
  for (const Region& thread : snapshot_.regions) {
    if (!thread.Is(Slot::kThread)) continue;
    const Range stack = StackOfThread(image_, words_, thread.address);
    // A borrowed stack counts where it was borrowed from.
    const bool is_borrowed = thread.Is(Slot::kBorrowedStack);
    if (stack.empty() && !is_borrowed) continue;
    SiteUse& site = result_.sites[thread.site];
    const bool has_ended = HasEndedUnjoined(words_, thread.address, on_musl_);
    // No thread survives a fork. libc keeps such stacks for reuse, as it does
    // those of detached threads.
    if (thread.generation < snapshot_.header.process.first_generation ||
        (has_ended && thread.Is(Slot::kDetached))) {
      continue;
    }
    if (!is_borrowed)
      site.resident += Claim(stack, kThreadStacks, "", thread.site);
    result_.regions.push_back(thread);
    joinable += thread.Is(Slot::kDetached) ? 0 : 1;
    site.unjoined_threads += has_ended ? 1 : 0;
    accounts().unjoined_threads += has_ended ? 1 : 0;
  }
  if (!words_.permitted() && joinable > image_.running_threads) {
    accounts().unjoined_threads = joinable - (image_.running_threads - 1);
  }
}

// With the inaccessible part that it has not used yet. Its header does not say
// how large that is.
void Accountant::ClaimGlibcHeap(const GlibcHeap& heap) {
  heaps_.push_back(heap);
  GiveToAllocator(heap.writable);
  const auto next = std::ranges::partition_point(
      image_.areas,
      [&](const Area& area) { return area.range.end <= heap.writable.end; });
  if (next != image_.areas.end() && !next->accessible) {
    GiveToAllocator(next->range.Within(
        {heap.writable.end, RoundUp(heap.writable.end, kGlibcHeapSize)}));
  }
}

void Accountant::ClaimCheckedGlibcMemory() {
  uint64_t looked_below = 0;
  for (const PageRun& run : image_.runs) {
    for (uint64_t start = RoundUp(std::max(run.range.start, looked_below),
                                  kSmallGlibcHeapSize);
         start < run.range.end; start += kSmallGlibcHeapSize) {
      looked_below = start + 1;
      if (const std::optional<GlibcHeap> heap = GlibcHeapAt(words_, start))
        ClaimGlibcHeap(*heap);
    }
  }
  for (const uint64_t block : blocks_) {
    const uint64_t start = block - kGlibcChunkHeader;
    if (start % image_.page_size != 0) continue;
    const Range chunk = MappedChunkAt(words_, start, image_.page_size);
    // It may have grown since the map was read, but not over another sample.
    if (chunk.end <= unclaimed_.Around(start).end ||
        !HoldsSample({block + 1, chunk.end}))
      Claim(chunk.Within(unclaimed_.Around(start)), kMallocInUse);
  }
}

void Accountant::ClaimRecordedMappings() {
  for (Region mapping : snapshot_.regions) {
    if (mapping.Is(Slot::kThread)) continue;
    const Range range = Range::Of(mapping.address, mapping.size);
    const auto confirm = [&](Range part, double resident) {
      mapping.address = part.start;
      mapping.size = part.size();
      result_.regions.push_back(mapping);
      result_.sites[mapping.site].resident += resident;
    };
    if (mapping.Is(Slot::kOfFile) || mapping.Is(Slot::kShared)) {
      for (const Range part : backed_.Inside(range)) {
        confirm(part, pages_.BytesIn(part));
        result_.sites[mapping.site].maps_shared_memory |=
            !shared_.Around(part.start).empty();
      }
    }
    if (mapping.Is(Slot::kShared)) continue;
    // It was unmapped unseen, and glibc has been given the addresses since.
    if (MayUseGlibc() && !mapping.Is(Slot::kOfAllocator) && HoldsSample(range))
      ClaimMappedChunksIn(range);
    // A private mapping of /dev/zero is anonymous, for all its descriptor.
    const bool had_descriptor = mapping.Is(Slot::kOfFile);
    mapping.flags &= ~Slot::kOfFile;
    for (const Range part : unclaimed_.Inside(range)) {
      if (mapping.Is(Slot::kOfAllocator) || HoldsSample(part)) {
        GiveToAllocator(part);
      } else if (!had_descriptor) {
        confirm(part, Claim(part, kMappings, "", mapping.site));
      } else {
        for (const Range zeroes : of_dev_zero_.Inside(part))
          confirm(zeroes, Claim(zeroes, kMappings, "", mapping.site));
      }
    }
  }
}

void Accountant::ClaimOtherStacks() {
  for (size_t area = 0; area < image_.areas.size(); ++area) {
    const Range range = image_.areas[area].range;
    if (unclaimed_.Around(range.start).empty() || HoldsSample(range)) continue;
    Claim(StackInArea(image_, words_, area), kThreadStacks,
          "threads that were not recorded, and stacks kept for reuse");
  }
}

// The program's own calls to sbrk have been taken out, and may have cut it up.
void Accountant::ClaimBreak() {
  RangeSet whole;
  for (const Area& area : image_.areas) {
    if (area.kind == Area::kBreak) whole.Add(area.range);
  }
  for (const Range range : whole.All()) {
    for (const Range part : unclaimed_.Inside(range)) {
      GiveToAllocator(part);
      if (MayUseGlibc() && words_.permitted()) {
        heaps_.push_back({{RoundUp(part.start, kGlibcChunkHeader), part.end}});
      }
    }
  }
}

// They lie one after another, among our own tables and the unknown.
void Accountant::ClaimMappedChunksIn(Range range) {
  constexpr uint64_t kMostMissesInARow = 1024;
  // Among older mappings, which no record has taken out, they may lie anywhere.
  constexpr uint64_t kMostReadsAmongOlder = 128 << 10;
  const uint64_t last_read = HasOlderBlocks(snapshot_.header)
                                 ? words_.reads() + kMostReadsAmongOlder
                                 : 0;
  uint64_t misses = 0;
  uint64_t at = 0;
  uint64_t last_end = 0;  // Of the unclaimed range that the misses were in.
  for (const PageRun& run : RunsIn(image_, range)) {
    for (const Range part : unclaimed_.Inside(run.range.Within(range))) {
      // Its first page need not be resident.
      const uint64_t end = unclaimed_.Around(part.start).end;
      if (std::exchange(last_end, end) != end) misses = 0;
      for (at = std::max(at, part.start);
           at < part.end &&
           (misses < kMostMissesInARow || words_.reads() < last_read);) {
        const Range chunk = MappedChunkAt(words_, at, image_.page_size);
        const bool found =
            !chunk.empty() && chunk.end <= unclaimed_.Around(at).end;
        if (found) Claim(chunk, kMallocInUse);
        misses = found ? 0 : misses + 1;
        at = found ? chunk.end : at + image_.page_size;
      }
    }
  }
}

// Each must be walked to its end, so the samples have to do for a vast heap.
void Accountant::ClaimMainArenaPieces() {
  constexpr uint64_t kMostReads = 64 << 10;
  const uint64_t last_read = words_.reads() + kMostReads;
  for (Range room : unclaimed_.All()) {
    for (const PageRun& run : RunsIn(image_, room)) {
      // The first page of a piece is resident, but the last may not be.
      room.start = std::max(room.start, run.range.start);
      while (room.start < run.range.end && words_.reads() < last_read) {
        const std::optional<GlibcHeap> piece = MainArenaPieceAt(words_, room);
        if (!piece) break;
        heaps_.push_back(*piece);
        GiveToAllocator(piece->chunks);
        room.start = piece->chunks.end;
      }
    }
  }
}

// What an allocator mapped before there was a ledger.
void Accountant::ClaimOlderMemory() {
  older_pools_ = FindPythonPools(image_, snapshot_.header, unclaimed_, words_);
  for (const Range pools : older_pools_.All()) GiveToAllocator(pools);
  // Or the mappings beside those would be taken for the allocator's too.
  std::erase_if(blocks_, [&](uint64_t block) {
    return !older_pools_.Around(block).empty();
  });
}

// For an allocator whose calls we do not see, and whose memory we cannot check.
void Accountant::ClaimAroundSamples() {
  const bool was_checked = !heaps_.empty();
  const uint64_t heap_size =
      HasHugetlbTunable() ? kSmallGlibcHeapSize : kGlibcHeapSize;
  for (size_t i = 0; i < image_.areas.size(); ++i) {
    const Area& area = image_.areas[i];
    // The part of a heap that glibc has not used yet is inaccessible.
    const bool looks_like_heap =
        MayUseGlibc() &&
        (snapshot_.header.is_of_ledger() || !words_.permitted()) &&
        area.range.start % heap_size == 0 && i + 1 < image_.areas.size() &&
        !image_.areas[i + 1].accessible &&
        image_.areas[i + 1].range.end % heap_size == 0;
    for (const Range part : unclaimed_.Inside(area.range)) {
      // Where glibc's heaps were found, a stray sample has just been freed.
      const auto samples = std::ranges::lower_bound(blocks_, part.end) -
                           std::ranges::lower_bound(blocks_, part.start);
      if (samples > (was_checked ? 3 : 0) ||
          (looks_like_heap && !was_checked)) {
        GiveToAllocator(part);
      }
    }
  }
}

// The library asks for a place at a fixed distance from itself.
bool Accountant::ClaimProfilersTables() {
  const auto library = std::ranges::find_if(image_.areas, [](const Area& area) {
    return area.executable && IsProfilers(area);
  });
  if (library == image_.areas.end()) return !snapshot_.header.is_of_ledger();
  if (library->range.start < 2 * kLastingMemoryBelowLibrary) return false;
  constexpr uint64_t kSlack = 16 << 20;
  const Range place =
      Range::Of(library->range.start - kLastingMemoryBelowLibrary - kSlack,
                2 * (std::min<uint64_t>(snapshot_.header.settings.max_memory,
                                        kLastingMemoryBelowLibrary / 4) +
                     kSlack));
  return Claim(place, kProfiler) > 0;
}

void Accountant::ClaimRest() {
  // Zeroed static data follows the writable part of a file that holds code.
  std::set<std::pair<uint64_t, uint64_t>> with_code;
  for (const Area& area : image_.areas) {
    if (area.executable) with_code.emplace(area.device, area.inode);
  }
  for (size_t i = 1; i < image_.areas.size(); ++i) {
    const Area& file = image_.areas[i - 1];
    const Range next = image_.areas[i].range;
    if (file.kind == Area::kFile && file.writable &&
        file.range.end == next.start &&
        with_code.contains({file.device, file.inode})) {
      const double bytes =
          Claim(next.Within(unclaimed_.Around(next.start)),
                IsProfilers(file) ? kProfiler : kFiles, file.name);
      // tcmalloc has a table of 2 MiB that is not the program's to shrink.
      if (IsAllocatorsLibrary(BaseName(file.name))) {
        accounts().allocator_tables += bytes;
      } else if (!IsProfilers(file)) {
        accounts().written_in_files += bytes;
      }
    }
  }
  for (const PageRun& run : image_.runs) {
    if (run.owner != PageRun::kFile &&
        image_.areas[run.area].kind == Area::kFile) {
      accounts().written_in_files += pages_.BytesIn(run.range);
    }
  }
  for (const Area& area : image_.areas) {
    Claim(area.range, kUnexplained,
          !area.name.empty()
              ? area.name
              : absl::StrFormat("anonymous memory at %x-%x", area.range.start,
                                area.range.end));
  }
}

// All but the allocator's memory, which its blocks divide.
void Accountant::SumParts(bool found_tables) {
  for (const Extent& extent : result_.map.extents()) {
    if (!extent.part) continue;
    accounts().parts[*extent.part] += extent.resident;
    if (!extent.name.empty() && extent.resident > 0)
      accounts().named[*extent.part][extent.name] += extent.resident;
  }
  double& unexplained = accounts().parts[kUnexplained];
  // Otherwise our tables are somewhere in that: the ledger's records again,
  // their indexes, and room to unwind in.
  const double tables =
      found_tables ? 0
                   : std::min(unexplained,
                              1.5 * static_cast<double>(snapshot_.header.end) +
                                  (128 << 10));
  accounts().parts[kProfiler] += tables;
  unexplained += pages_.unlocated_bytes() - tables;
}

// In order. A moved sample's home is not among them, since it may be free.
std::vector<uint64_t> Accountant::ChunksInUse() const {
  std::vector<uint64_t> chunks;
  const auto add = [&](uint64_t block) {
    // A pool's blocks, which may have odd addresses, are no chunks.
    if (block % kGlibcChunkHeader == 0 && older_pools_.Around(block).empty())
      chunks.push_back(block);
  };
  for (const Snapshot::Sample& sample : snapshot_.samples) add(sample.address);
  for (size_t i = 0; survey_ != nullptr && i < survey_->picks.size(); ++i)
    add(survey_->picks[i].address);
  std::ranges::sort(chunks);
  return chunks;
}

void Accountant::DivideAllocators() {
  AllocatorMemory memory;
  memory.threads = image_.running_threads;
  memory.of_malloc = allocators_;
  memory.python_arenas = FindPythonArenas(snapshot_, allocators_, words_);
  for (const Range pools : older_pools_.All()) memory.python_arenas.Add(pools);
  memory.survey = survey_;
  for (const Range arena : memory.python_arenas.All())
    memory.of_malloc.Take(arena);
  memory.samples = placed_;
  memory.walk =
      WalkGlibcHeaps(heaps_, ChunksInUse(), pages_, image_.page_size, words_);
  memory.unused_in_huge_pages =
      UnusedInHugePages(image_, memory.of_malloc, words_);
  DivideAllocatorMemory(snapshot_, memory, pages_, accounts());
  std::set<uint64_t> arenas;
  for (const GlibcHeap& heap : heaps_) arenas.insert(heap.arena);
  accounts().arenas = arenas.size();
  accounts().in_arenas = memory.walk.total;
}

}  // namespace

Owners FindOwners(const ProcessImage& image, const Snapshot& snapshot) {
  return Accountant(image, snapshot, nullptr, nullptr).FindOwners();
}

Measurement Account(const ProcessImage& image, const Snapshot& snapshot,
                    CountedPages* counted, const Survey* survey) {
  return Accountant(image, snapshot, counted, survey).Run();
}

}  // namespace heapsift::cli

#include "cli/layout/roots.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/file.h"
#include "cli/layout/pointer_map.h"
#include "cli/layout/thread_stacks.h"
#include "profiler/format/ledger_protocol.h"

namespace heapsift::cli {
namespace {

class RootFinder {
 public:
  RootFinder(const ProcessImage& image, const Owners& owners)
      : image_(image), owners_(owners), words_(image) {}

  void AddModules(std::span<const LoadedModule> modules) {
    for (uint32_t i = 0; i < modules.size(); ++i) {
      const std::string_view name = BaseName(modules[i].path);
      if (!IsProfilersLibrary(name) && !IsAllocatorsLibrary(name))
        Add({Root::kStatics, modules[i].statics, i});
      for (const Range part : modules[i].parts) taken_.Add(part);
    }
  }

  void AddStacks(std::span<const ThreadState> threads) {
    // A thread that runs, or is on a fiber, may own any of the other stacks.
    bool are_all_placed = true;
    for (const ThreadState& thread : threads) {
      const Extent* stack = owners_.map.Find(thread.stack_pointer);
      if (stack == nullptr || stack->part != kThreadStacks) {
        are_all_placed = false;
        continue;
      }
      Root root = {Root::kStack,
                   {thread.stack_pointer, stack->range.end},
                   0,
                   thread.is_main,
                   thread.name};
      Add(root);
      root.kind = Root::kDeadStack;
      root.range = {stack->range.start, thread.stack_pointer};
      Add(root);
    }
    // Its result waits there for a join. A descriptor may be shorter than the
    // longest, and the next mapping may be heap.
    for (const Snapshot::Region& thread : owners_.regions) {
      const Extent* stack = owners_.map.Find(thread.address);
      if (thread.Is(v2::RegionSlot::kThread) && stack != nullptr &&
          !thread.Is(v2::RegionSlot::kBorrowedStack))
        Add({Root::kStack, Range::Of(thread.address, kLongestDescriptor)
                               .Within(stack->range)});
    }
    for (const Area& area : image_.areas) {
      if (area.kind == Area::kMainStack)
        Add({Root::kStack, area.range, 0, /*is_main=*/true});
    }
    for (const Extent& extent : owners_.map.extents()) {
      if (extent.part == kThreadStacks)
        Add({are_all_placed ? Root::kEndedStack : Root::kStack, extent.range});
    }
  }

  void AddTheRest(bool allocator_is_mapped) {
    for (const Extent& extent : owners_.map.extents()) {
      if (!extent.part) {
        if (allocator_is_mapped) Add({Root::kUncertain, extent.range});
      } else if (extent.part == kUnexplained && !owners_.has_profilers_tables) {
        Add({Root::kUncertain, extent.range});
      } else if (extent.part != kMallocInUse && !IsProfilersData(extent)) {
        AddMapping(extent);
      }
    }
  }

  std::vector<Root> Finish() && { return std::move(roots_); }

 private:
  // What follows the library's static data may have been merged with that.
  static bool IsProfilersData(const Extent& extent) {
    return extent.part == kProfiler &&
           !IsProfilersLibrary(BaseName(extent.name));
  }

  void Add(Root root) {
    const Range whole = root.range;
    for (const Range part : taken_.Outside(whole)) {
      root.range = part;
      if (!RunsIn(image_, part).empty()) roots_.push_back(root);
    }
    taken_.Add(whole);
  }

  // On x86-64, the descriptor of a thread starts with its own address, and has
  // that again as its third word. The loader maps the main thread's.
  bool HoldsDescriptor(Range range) {
    constexpr uint64_t kAlignment = 64;
    constexpr uint64_t kLargest = 1 << 20;
    for (uint64_t at = range.start; at < range.end && range.size() <= kLargest;
         at += kAlignment) {
      if (words_.At(at) == at && words_.At(at + 2 * kPointerSize) == at)
        return true;
    }
    return false;
  }

  void AddMapping(const Extent& extent) {
    const bool is_unrecorded = !extent.site && extent.part != kShared;
    if (is_unrecorded && !taken_.Outside(extent.range).empty() &&
        HoldsDescriptor(extent.range)) {
      Add({Root::kThreadLocal, extent.range});
    } else if (extent.part == kUnexplained && owners_.has_older_memory) {
      Add({Root::kUncertain, extent.range});
    } else {
      Add({Root::kMapping, extent.range, 0, false,
           extent.part == kShared ? extent.name : ""});
    }
  }

  const ProcessImage& image_;
  const Owners& owners_;
  HostWords words_;
  RangeSet taken_;
  std::vector<Root> roots_;
};

}  // namespace

std::vector<Root> FindRoots(const ProcessImage& image, const Owners& owners,
                            std::span<const LoadedModule> modules,
                            std::span<const ThreadState> threads,
                            bool allocator_is_mapped) {
  RootFinder finder(image, owners);
  finder.AddModules(modules);
  finder.AddStacks(threads);
  finder.AddTheRest(allocator_is_mapped);
  return std::move(finder).Finish();
}

}  // namespace heapsift::cli

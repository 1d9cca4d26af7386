#include "runtimes/python/allocator.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <string_view>
#include <utility>

#include "base/align.h"
#include "base/dynamic_symbols.h"
#include "base/environment.h"
#include "malloc_hooks/slow_path.h"
#include "profiler/process/busy.h"
#include "profiler/process/options.h"
#include "profiler/recorder/creeping_block.h"
#include "profiler/recorder/interpreters.h"
#include "unwind/process/object_locator.h"

namespace heapsift {
namespace {

// PyMemAllocatorEx.
struct PythonAllocator {
  void* context;
  void* (*malloc)(void* context, size_t size);
  void* (*calloc)(void* context, size_t count, size_t size);
  void* (*realloc)(void* context, void* block, size_t size);
  void (*free)(void* context, void* block);
};

// PYMEM_DOMAIN_MEM and PYMEM_DOMAIN_OBJ. They have the same functions, and only
// their contexts differ, which we pass on.
constexpr int kObjectDomain = 2;
constexpr int kDomains[] = {1, kObjectDomain};
using AllocatorAccess = void(int domain, PythonAllocator* allocator);
constinit AllocatorAccess* get_allocator = nullptr;
constinit AllocatorAccess* set_allocator = nullptr;
constinit PythonAllocator pymalloc = {};
// Others go on to malloc, and are sampled there.
constinit size_t largest_small_size = 0;
// Otherwise they stay in their arenas, and free is hooked too.
constinit bool moves_samples = false;

constinit std::atomic<bool> has_seen_arena = false;
constinit std::atomic<bool> has_seen_frames = false;
constinit std::atomic<uint64_t> arena_bytes_since_heard = 0;

bool IsSmall(size_t size) { return size - 1 < largest_small_size; }

// pymalloc may pass a small request on to malloc too, as it does when a large
// block shrinks. That must not be a second chance of being sampled.
template <typename Allocate>
[[gnu::always_inline]] inline void* WithoutSampling(Allocate allocate) {
  const Sampler saved = std::exchange(thread_sampler, Sampler::FarFromSample());
  void* block = allocate();
  thread_sampler = saved;
  return block;
}

// Returns whether that went on to our malloc or realloc. If it fails, `block`
// stays as it is.
bool ResizeUnsampled(void* context, void*& block, size_t size) {
  const BusyScope busy(BusyScope::kAllocator);
  bool was_charged = false;
  void* resized = WithoutSampling([&] {
    const uint64_t before = thread_sampler.countdown();
    void* result = pymalloc.realloc(context, block, size);
    was_charged = thread_sampler.countdown() != before;
    return result;
  });
  if (resized == nullptr) return false;
  block = resized;
  return was_charged || BusyScope::HasTurnedCallAway();
}

// pymalloc gives a large request to malloc, and never takes a block back from
// there. Going through it keeps its own count of blocks right.
[[gnu::noinline]] void* MoveAndRecord(void* context, void* block, size_t size,
                                      uint64_t interval) {
  const int saved_errno = errno;
  const uintptr_t home = UntaggedAddress(block);
  const bool is_moved = ResizeUnsampled(context, block, largest_small_size + 1);
  ResizeUnsampled(context, block, size);
  errno = saved_errno;
  if (is_moved) {
    RecordAllocation(block, size, interval, home);
  } else {
    // We would not see its free.
    own_tables.fields().CountMissedSamples(1);
  }
  return block;
}

template <typename Allocate>
[[gnu::always_inline]] inline void* ServeSmall(void* context, size_t size,
                                               void* old_block,
                                               Allocate allocate) {
  if (arena_bytes_since_heard.load(std::memory_order_relaxed) != 0) {
    arena_bytes_since_heard.store(0);
    ReportState(kPythonId, RuntimeState::kHooked);
  }
  return AllocateAndSample(
      {.size = size, .old_block = old_block, .may_be_invalid = true}, allocate,
      [context](void* block, size_t bytes, uint64_t interval) {
        return moves_samples ? MoveAndRecord(context, block, bytes, interval)
                             : RecordInPlace()(block, bytes, interval);
      });
}

[[gnu::noinline]] void* MallocSlow(void* context, size_t size) {
  return ServeSmall(context, size, nullptr,
                    [&] { return pymalloc.malloc(context, size); });
}

void* Malloc(void* context, size_t size) {
  if (IsSmall(size) && CountdownExpires(size)) [[unlikely]] {
    return MallocSlow(context, size);
  }
  return pymalloc.malloc(context, size);
}

[[gnu::noinline]] void* CallocSlow(void* context, size_t count, size_t size) {
  return ServeSmall(context, count * size, nullptr,
                    [&] { return pymalloc.calloc(context, count, size); });
}

void* Calloc(void* context, size_t count, size_t size) {
  const size_t total = ArraySize(count, size);
  if (IsSmall(total) && CountdownExpires(total)) [[unlikely]] {
    return CallocSlow(context, count, size);
  }
  return pymalloc.calloc(context, count, size);
}

[[gnu::noinline]] void* ReallocSlow(void* context, void* block, size_t size) {
  const auto reallocate = [&] {
    return pymalloc.realloc(context, block, size);
  };
  if (IsSmall(size)) {
    return ServeSmall(context, size, block, [&] {
      const BusyScope busy(BusyScope::kAllocator);
      return WithoutSampling(reallocate);
    });
  }
  // pymalloc frees a small block without telling us. realloc sees to a large
  // one.
  if (CreepingBlock::LatestSlot(block) != nullptr) return reallocate();
  const bool was_latest = IsLatestAllocation(block);
  const PendingFree old_block(block, largest_small_size);
  void* moved = reallocate();
  old_block.Finish(moved != nullptr, was_latest);
  return moved;
}

[[gnu::noinline]] void* ReallocSmall(void* context, void* block, size_t size) {
  return WithoutSampling(
      [&] { return pymalloc.realloc(context, block, size); });
}

void* Realloc(void* context, void* block, size_t size) {
  if ((IsSmall(size) && CountdownExpires(size)) || MayBeSampled(block))
      [[unlikely]] {
    return ReallocSlow(context, block, size);
  }
  // A new list's first item comes this way, with no block.
  return IsSmall(size) && block != nullptr
             ? ReallocSmall(context, block, size)
             : pymalloc.realloc(context, block, size);
}

[[gnu::noinline]] void FreeSlow(void* context, void* block) {
  RecordFree(block);
  pymalloc.free(context, block);
}

void Free(void* context, void* block) {
  if (MayBeSampled(block)) [[unlikely]] {
    return FreeSlow(context, block);
  }
  pymalloc.free(context, block);
}

// From 3.12, the calls here and in InstallHook take a lock of Python's. Python
// holds it only to copy its table of functions, and never while it allocates.
std::string_view AllocatorName(const link_map* python) {
  const char* (*name_allocator)() = nullptr;
  Definition{python,
             DynamicSymbols(python).Find("_PyMem_GetCurrentAllocatorName")}
      .BindTo(name_allocator);
  const char* name = name_allocator != nullptr ? name_allocator() : nullptr;
  return name != nullptr ? name : "";
}

// PyMethodDef.
struct PythonMethod {
  const char* name;
  void* (*function)(void* module, void* arguments);
  uint64_t flags;
};

constinit decltype(PythonMethod::function) print_statistics = nullptr;

// sys._debugmallocstats says nothing of pymalloc unless it finds that in place.
// It allocates no object, and all the while holds the GIL.
void* PrintStatisticsUnhooked(void* module, void* arguments) {
  PythonAllocator current = {};
  get_allocator(kObjectDomain, &current);
  PythonAllocator plain = current;
  if (current.malloc == Malloc) plain.malloc = pymalloc.malloc;
  set_allocator(kObjectDomain, &plain);
  void* result = print_statistics(module, arguments);
  set_allocator(kObjectDomain, &current);
  return result;
}

// The module sys may not exist yet, but its table of methods is static data.
void KeepStatisticsWorking(const link_map* python) {
  constexpr std::string_view kName("_debugmallocstats\0", 18);
  constexpr uint64_t kTakesNoArguments = 4;
  const absl::Span<const Elf64_Phdr> headers = ProgramHeadersOf(python);
  const auto is_name = [&](const char* text) {
    const uint64_t at = reinterpret_cast<uint64_t>(text) - python->l_addr;
    return std::ranges::any_of(headers, [&](const Elf64_Phdr& header) {
      return header.p_type == PT_LOAD && (header.p_flags & PF_R) != 0 &&
             at >= header.p_vaddr && at - header.p_vaddr < header.p_memsz &&
             at + kName.size() <= header.p_vaddr + header.p_memsz &&
             std::string_view(text, kName.size()) == kName;
    });
  };
  for (const Elf64_Phdr& header : headers) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0) continue;
    const uint64_t start = python->l_addr + header.p_vaddr;
    for (uint64_t at = RoundUp(start, sizeof(void*));
         at + sizeof(PythonMethod) <= start + header.p_filesz;
         at += sizeof(void*)) {
      auto* method = reinterpret_cast<PythonMethod*>(at);
      if (method->flags != kTakesNoArguments || !is_name(method->name))
        continue;
      print_statistics =
          std::exchange(method->function, PrintStatisticsUnhooked);
      return;
    }
  }
}

RuntimeState InstallHook(const link_map* python) {
  const DynamicSymbols symbols(python);
  Definition{python, symbols.Find("PyMem_GetAllocator")}.BindTo(get_allocator);
  Definition{python, symbols.Find("PyMem_SetAllocator")}.BindTo(set_allocator);
  const std::string_view name = AllocatorName(python);
  if (get_allocator == nullptr || set_allocator == nullptr ||
      !name.starts_with("pymalloc"))
    return RuntimeState::kOwnAllocator;
  // The debug allocator adds three words to each block.
  const bool is_debug = name.ends_with("_debug");
  largest_small_size = is_debug ? 512 - 3 * sizeof(size_t) : 512;
  // Its blocks do not start where malloc's do. And unless few objects move, the
  // heap would no longer be laid out as it is without us.
  moves_samples =
      !is_debug && own_tables.interval() >= 128 * largest_small_size;
  for (const int domain : kDomains) {
    get_allocator(domain, &pymalloc);
    PythonAllocator hook = pymalloc;
    hook.realloc = Realloc;
    if (!moves_samples) hook.free = Free;
    // Another thread may have the GIL. Any mixture of our functions and
    // Python's works, if ours free before they allocate.
    if (WasAttached()) set_allocator(domain, &hook);
    hook.malloc = Malloc;
    hook.calloc = Calloc;
    set_allocator(domain, &hook);
  }
  KeepStatisticsWorking(python);
  return RuntimeState::kHooked;
}

RuntimeState HookIfWanted(const link_map* python) {
  // Those statistics come at each new arena, and a hook would silence them.
  const char* statistics = VariableValue("PYTHONMALLOCSTATS");
  return ProfilerOptions().runtimes[kPythonId] == RuntimeScope::kAll &&
                 (statistics == nullptr || *statistics == '\0')
             ? InstallHook(python)
             : RuntimeState::kFramesOnly;
}

// Arenas fill only with blocks, of which we would have sampled some.
void WatchForDisplacement(size_t arena_size) {
  const uint64_t interval =
      std::max(own_tables.interval(), own_tables.widened_interval());
  if (own_tables.interval() != 0 && (arena_bytes_since_heard += arena_size) >
                                        32 * interval + 4 * arena_size) {
    ReportState(kPythonId, RuntimeState::kDisplaced);
  }
}

}  // namespace

void HookRunningPython(const link_map* python) {
  int (*is_initialized)() = nullptr;
  Definition{python, DynamicSymbols(python).Find("Py_IsInitialized")}.BindTo(
      is_initialized);
  // Until then it may still choose its allocator, and will map more arenas.
  if (is_initialized == nullptr || is_initialized() == 0 ||
      AllocatorName(python).starts_with("malloc"))
    return;
  has_seen_arena.store(true);
  ReportState(kPythonId, HookIfWanted(python));
}

bool NotePythonMapping(const link_map* python, const PythonLayout& layout,
                       size_t size) {
  // mimalloc maps no arena.
  if (size == kPythonFrameChunk && !has_seen_arena &&
      !has_seen_frames.exchange(true) &&
      AllocatorName(python).starts_with("mimalloc")) {
    ReportState(kPythonId, RuntimeState::kOwnAllocator);
  }
  if (!IsSizeOfPythonArena(size, layout.minor) ||
      CurrentState(kPythonId) == RuntimeState::kOwnAllocator)
    return false;
  if (!has_seen_arena.exchange(true))
    ReportState(kPythonId, HookIfWanted(python));
  if (CurrentState(kPythonId) == RuntimeState::kHooked)
    WatchForDisplacement(size);
  return CurrentState(kPythonId) == RuntimeState::kHooked;
}

}  // namespace heapsift

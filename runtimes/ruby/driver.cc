// Recognises CRuby by what it exports, and decides when its frames may be read.
//
// The frames come through checked reads. Ruby's own rb_profile_frames trusts a
// pc that its JIT may not have stored, and objects that may just have moved.
//
// Two of its functions are called all the same, since what they read lies at
// offsets that differ with the CPU and the patch level. From 3.1 to 4.0 each is
// a few loads, with no lock, allocation or store:
//
// - ruby_thread_has_gvl_p (thread.c) compares a field of the thread that a
//   thread-local variable points to with null.
// - rb_gc_count (gc.c) loads a counter of the VM's object space.
//
// Neither checks its pointers, which are null during boot and stale after a
// thread's or the VM's end. So we first find, by checked reads, an execution
// context whose jump buffer lies above us on this very stack. The thread is
// then in the middle of running that context, and it and the VM are alive.

#include "runtimes/ruby/driver.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string_view>

#include "base/dynamic_symbols.h"
#include "profiler/stacks/thread_locals.h"
#include "runtimes/ruby/frames.h"
#include "unwind/dwarf/eh_frame.h"
#include "unwind/process/modules.h"

namespace heapsift {
namespace {

constexpr std::string_view kHasLock = "ruby_thread_has_gvl_p";

constinit const RubyLayout* layout = nullptr;
constinit ThreadLocals locals;
int (*has_lock)() = nullptr;
size_t (*count_collections)() = nullptr;

// Since 3.3, Ruby exports neither of these, so they are learned.
//
// Where among its thread-local variables the running context is, plus one.
constinit std::atomic<uint64_t> context_offset = 0;
// vm_exec_core, in its module.
struct alignas(uint64_t) Extent {
  uint32_t offset;
  uint32_t size;
};
constinit std::atomic<Extent> evaluator = Extent{0, 0};

RuntimeBuild Examine(const link_map* ruby) {
  const DynamicSymbols symbols(ruby);
  const auto* api = static_cast<const int*>(symbols.Find("ruby_api_version"));
  const auto* engine = static_cast<const char*>(symbols.Find("ruby_engine"));
  // Other implementations have its C API too.
  if (api == nullptr || engine == nullptr || std::string_view(engine) != "ruby")
    return {};
  const uint64_t version = RuntimeVersion(api[0], api[1]);
  layout = RubyLayoutFor(version);
  locals = ThreadLocals(ruby);
  Definition{ruby, symbols.Find(kHasLock)}.BindTo(has_lock);
  Definition{ruby, symbols.Find("rb_gc_count")}.BindTo(count_collections);
  if (layout == nullptr || count_collections == nullptr ||
      !locals.can_be_found())
    return {version};
  return {version, RuntimeState::kOverMalloc};
}

std::optional<AddressRange> FindControlFrames(Memory& memory) {
  // Ruby has under 20 words. A program that it is linked into may have more.
  constexpr uint64_t kMostBytes = 4096;
  const AddressRange block = locals.Find(memory);
  const uint64_t known = context_offset.load(std::memory_order_relaxed);
  const uint64_t end =
      std::min(block.end - block.begin, known != 0 ? known : kMostBytes);
  const auto here = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  for (uint64_t offset = known != 0 ? known - 1 : 0; offset < end;
       offset += sizeof(uint64_t)) {
    uint64_t context = 0;
    if (!memory.Read(block.begin + offset, context)) break;
    if (const std::optional<AddressRange> frames =
            RunningControlFrames(*layout, memory, context, here)) {
      if (known == 0) context_offset.store(offset + 1);
      return frames;
    }
  }
  return std::nullopt;
}

// An instruction is the address of its code. The compiler moves that of the
// rare ones into a function of their own, which is the smaller.
[[gnu::noinline]] AddressRange LearnEvaluator(const Module& module,
                                              Memory& memory,
                                              uint64_t instruction_code) {
  Extent known = evaluator.load(std::memory_order_relaxed);
  FrameDescription function;
  if (instruction_code - module.bias - known.offset >= known.size &&
      module.image.SegmentAt(instruction_code, 1) != nullptr &&
      FindFrameDescription(memory, module.eh_frame_hdr, instruction_code,
                           function) == TableLookup::kFound &&
      function.code.end - function.code.begin > known.size) {
    known = {static_cast<uint32_t>(function.code.begin - module.bias),
             static_cast<uint32_t>(function.code.end - function.code.begin)};
    evaluator.store(known, std::memory_order_relaxed);
  }
  return {module.bias + known.offset, module.bias + known.offset + known.size};
}

ScriptStack ReadFrames(const ScriptRequest& request) {
  const std::optional<AddressRange> frames = FindControlFrames(request.memory);
  if (!frames || !locals.AreReady(request.memory, request.native.frames) ||
      has_lock() == 0)
    return {.end = StackEnd::kBadFrame};
  RubyStack stack =
      ReadRubyStack(*layout, request, *frames, count_collections());
  stack.script.evaluator = {
      .code = LearnEvaluator(ModuleById(request.interpreter), request.memory,
                             stack.instruction_code),
      .is_plumbing = true};
  return stack.script;
}

}  // namespace

constinit const RuntimeDriver kRubyDriver = {
    .symbol = kHasLock,
    .is_telling_size = IsMappingOfRubyPage,
    .examine = Examine,
    .read_frames = ReadFrames};

}  // namespace heapsift

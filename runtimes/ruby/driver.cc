// Recognises CRuby by what it exports, and decides when its frames may be read.
//
// The frames come through checked reads. Ruby's own rb_profile_frames trusts a
// pc that its JIT may not have stored, and objects that may just have moved.
// Its ruby_thread_has_gvl_p is also true of a thread that sleeps.
//
// One function of Ruby's is called, rb_gc_count, since its counter lies at an
// offset that differs with the CPU and the patch level. From 3.1 to 4.0 it
// loads that through the global pointer to the VM, and does nothing else
// (gc.c). The pointer is null during boot and after shutdown. A child of a fork
// with a block shuts down with its frames and its lock in place, so those are
// not enough: we first establish that the VM still has a Ractor.

#include "runtimes/ruby/driver.h"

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

constexpr std::string_view kCountCollections = "rb_gc_count";

constinit const RubyLayout* layout = nullptr;
size_t (*count_collections)() = nullptr;

// Ruby exports none of these, so they are learned.
constinit ThreadLocalPointer running_context;
constinit std::atomic<uint64_t> owner_offset = 0;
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
  Definition{ruby, symbols.Find(kCountCollections)}.BindTo(count_collections);
  if (layout == nullptr || !running_context.LookIn(ruby)) return {version};
  return {version, RuntimeState::kOverMalloc};
}

std::optional<RubyFiber> FindFiber(Memory& memory) {
  const auto here = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  std::optional<RubyFiber> fiber;
  running_context.Find(memory, [&](uint64_t context) {
    fiber = RunningFiberAt(*layout, memory, context, here);
    return fiber.has_value();
  });
  return fiber;
}

AddressRange EvaluatorIn(const Module& module) {
  const Extent known = evaluator.load(std::memory_order_relaxed);
  return {module.bias + known.offset, module.bias + known.offset + known.size};
}

// The address in its innermost frame; 0 if one of a JIT comes first.
uint64_t PlaceInEvaluator(const Module& module, const StackTrace& native) {
  const AddressRange code = EvaluatorIn(module);
  for (const Frame frame : native.frames) {
    if (FrameModule(frame) == kNoModule) break;
    if (code.Contains(FrameAddress(frame))) return FrameAddress(frame);
  }
  return 0;
}

// An instruction is the address of its code. The compiler moves that of the
// rare ones into a function of their own, which is the smaller.
[[gnu::noinline]] void LearnEvaluator(const Module& module, Memory& memory,
                                      uint64_t instruction_code) {
  const AddressRange known = EvaluatorIn(module);
  FrameDescription function;
  if (known.Contains(instruction_code) ||
      module.image.SegmentAt(instruction_code, 1) == nullptr ||
      FindFrameDescription(memory, module.eh_frame_hdr, instruction_code,
                           function) != TableLookup::kFound)
    return;
  const uint64_t size = function.code.end - function.code.begin;
  if (size <= known.end - known.begin) return;
  evaluator.store({static_cast<uint32_t>(function.code.begin - module.bias),
                   static_cast<uint32_t>(size)},
                  std::memory_order_relaxed);
}

ScriptStack ReadFrames(const ScriptRequest& request) {
  const std::optional<RubyFiber> fiber = FindFiber(request.memory);
  if (!fiber ||
      !HoldsRubyLock(*layout, request.memory, fiber->thread, owner_offset))
    return {.end = StackEnd::kBadFrame};
  const Module& module = ModuleById(request.interpreter);
  RubyStack stack = ReadRubyStack(*layout, request, fiber->control_frames,
                                  PlaceInEvaluator(module, request.native),
                                  count_collections());
  if (stack.instruction_code != 0)
    LearnEvaluator(module, request.memory, stack.instruction_code);
  stack.script.evaluator = {.code = EvaluatorIn(module), .is_plumbing = true};
  return stack.script;
}

}  // namespace

constinit const RuntimeDriver kRubyDriver = {
    .symbol = kCountCollections,
    .is_telling_size = IsMappingOfRubyPage,
    .examine = Examine,
    .read_frames = ReadFrames};

}  // namespace heapsift

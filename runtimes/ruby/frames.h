// Reads the frames of the Ruby fiber that the calling thread runs.
//
// A fiber's execution context has a stack of control frames. Each one that runs
// Ruby points to an instruction sequence, whose body has its label, its path
// and a table from instructions to lines:
//
//   context -> control frame -> sequence -> body -> label, path, lines
//                   (pc)        in the GC's heap      the first two too
//
// The caller must hold the interpreter's lock, or the collector of another
// thread could move those objects and protect their pages under the read. Our
// own thread may be the one that collects. A moved object then fails its check.
//
// Most of those pages would each need a probe, so a frame's name is remembered
// by its sequence and pc. Only the collector frees a sequence, and the count of
// collections is part of the key. That leaves one gap: code that is made,
// sampled and freed within one incremental collection passes its name to code
// that gets both its addresses before the next.

#ifndef HEAPSIFT_RUNTIMES_RUBY_FRAMES_H_
#define HEAPSIFT_RUNTIMES_RUBY_FRAMES_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "profiler/stacks/script_stack.h"
#include "runtimes/ruby/layout.h"
#include "unwind/memory.h"

namespace heapsift {

// An execution context.
struct RubyFiber {
  AddressRange control_frames;  // From the innermost.
  uint64_t thread;
};

// Empty unless one lies at `context`, and is in the middle of a call whose jump
// buffer lies not far above `stack_pointer`.
std::optional<RubyFiber> RunningFiberAt(const RubyLayout& layout,
                                        Memory& memory, uint64_t context,
                                        uint64_t stack_pointer);

// Whether `thread` holds the lock of its Ractor, in a VM that is alive. Where a
// Ractor records that differs with the CPU and the patch level, so
// `owner_offset` is learned on the first success, and is 0 until then.
bool HoldsRubyLock(const RubyLayout& layout, Memory& memory, uint64_t thread,
                   std::atomic<uint64_t>& owner_offset);

struct RubyStack {
  ScriptStack script;  // All of it, or none and kBadFrame.
  // The address of an instruction's code, which lies in the evaluator. It is 0
  // if all the frames were known already.
  uint64_t instruction_code = 0;
};

// Trusts nothing that it reads. `in_evaluator` is the address in the
// evaluator's innermost native frame, or 0 if compiled code runs there.
RubyStack ReadRubyStack(const RubyLayout& layout, const ScriptRequest& request,
                        AddressRange control_frames, uint64_t in_evaluator,
                        uint64_t collections);

}  // namespace heapsift

#endif  // HEAPSIFT_RUNTIMES_RUBY_FRAMES_H_

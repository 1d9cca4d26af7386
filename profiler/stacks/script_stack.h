// What the reader of an interpreter's frames is given, and what it gives back.

#ifndef HEAPSIFT_PROFILER_STACKS_SCRIPT_STACK_H_
#define HEAPSIFT_PROFILER_STACKS_SCRIPT_STACK_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "unwind/memory.h"

namespace heapsift {

using FrameNamer = absl::FunctionRef<Frame(
    std::string_view function, std::string_view file, uint32_t line)>;

// What a FrameNamer has answered, by a hash of all that decided it. Threads
// share it with no lock: halves of two writes match no key.
class NamedFrames {
 public:
  // Answers from any other epoch are forgotten.
  void SetEpoch(uint64_t epoch) {
    if (epoch_.load(std::memory_order_relaxed) != epoch) epoch_.store(epoch);
  }

  // 0 if it is not there.
  Frame Find(uint64_t key) const {
    key = InEpoch(key);
    const Entry& entry = entries_[key % entries_.size()];
    const Frame frame = entry.frame.load(std::memory_order_acquire);
    return (entry.check.load(std::memory_order_relaxed) ^ frame) == key ? frame
                                                                        : 0;
  }
  void Insert(uint64_t key, Frame frame) {
    // Or the loss would be counted only once.
    if (frame == kUnnamedSyntheticFrame) return;
    key = InEpoch(key);
    Entry& entry = entries_[key % entries_.size()];
    entry.frame.store(frame, std::memory_order_release);
    entry.check.store(key ^ frame, std::memory_order_relaxed);
  }

 private:
  struct Entry {
    std::atomic<Frame> frame = 0;
    std::atomic<uint64_t> check = 0;
  };

  // It keeps the entry that a key chooses.
  uint64_t InEpoch(uint64_t key) const {
    return key + epoch_.load(std::memory_order_relaxed) * entries_.size();
  }

  std::array<Entry, 2048> entries_;
  std::atomic<uint64_t> epoch_ = 0;
};

// Of a longer name, the end is kept.
inline constexpr size_t kLongestScriptFunction = 96;
inline constexpr size_t kLongestScriptFile = 224;

struct ScriptRequest {
  // It has a frame in the interpreter, which proves that to be still loaded.
  StackTrace native;
  ModuleId interpreter;
  Memory& memory;
  FrameNamer name;
  NamedFrames& named;
  // Room for one frame's names.
  std::array<char, kLongestScriptFunction + kLongestScriptFile>& text;
  absl::Span<uint64_t> out;
};

// The native function that runs a script's frames.
struct Evaluator {
  AddressRange code;
  // The script's frames are then the stack, and native ones only add to it.
  // See splice.h.
  bool is_plumbing = false;
};

// From the leaf, the frames that each call of the evaluator runs. A word that
// is no synthetic frame ends each run. It is an address in that call's native
// frame, or 0 if none is known.
struct ScriptStack {
  absl::Span<const uint64_t> words = {};
  // kBadFrame if some or all could not be read.
  StackEnd end = StackEnd::kComplete;
  Evaluator evaluator = {};
};

// Reads the calling thread's frames, inside malloc.
using ScriptReader = ScriptStack(const ScriptRequest& request);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_STACKS_SCRIPT_STACK_H_

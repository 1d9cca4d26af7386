// Reads one thread's Python frames.
//
// Only that thread may do it. Its frames cannot change meanwhile, and they keep
// their code objects alive, so it needs no GIL. A frame is known by the
// content of its names and its line table, since a new code object often gets
// the addresses of one that was freed.

#ifndef HEAPSIFT_PROFILER_RUNTIMES_PYTHON_FRAMES_H_
#define HEAPSIFT_PROFILER_RUNTIMES_PYTHON_FRAMES_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/stack_trace.h"
#include "profiler/format/python_layout.h"
#include "unwind/memory.h"

namespace heapsift {

struct PythonBuild {
  const PythonLayout* layout = nullptr;
  // The addresses of type objects.
  uint64_t code_type = 0;
  uint64_t string_type = 0;
  uint64_t bytes_type = 0;
  ModuleId module = kNoModule;
  AddressRange evaluator;  // _PyEval_EvalFrameDefault.
};

// From the leaf, the frames that each call of the evaluator runs. A word that
// is no synthetic frame ends each run. It is an address in that call's native
// frame, or 0 if none is known.
struct PythonStack {
  absl::Span<const uint64_t> words;
  StackEnd end = StackEnd::kComplete;
};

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

// Trusts nothing that it reads. `thread` is a pthread_t, and `text` is room
// for one frame's names.
PythonStack ReadPythonStack(const PythonBuild& build, Memory& memory,
                            uint64_t thread_state, uint64_t thread,
                            FrameNamer name, NamedFrames& named,
                            std::array<char, 320>& text,
                            absl::Span<uint64_t> out);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_RUNTIMES_PYTHON_FRAMES_H_

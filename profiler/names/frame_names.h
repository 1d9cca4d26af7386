#ifndef HEAPSIFT_PROFILER_NAMES_FRAME_NAMES_H_
#define HEAPSIFT_PROFILER_NAMES_FRAME_NAMES_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "base/scratch.h"
#include "base/stack_trace.h"
#include "base/word_map.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

// Stands for frames in no module that are not told apart.
inline constexpr char kGeneratedFrameName[] = "[generated code]";

// The distinct frames of a profile, and what is known of each. Symbolizers fill
// it in; encoders read it.
class FrameNames {
 public:
  // Strings count from 1; 0 is the empty one.
  using StringId = uint32_t;

  struct Line {
    StringId function = 0;
    StringId file = 0;
    uint32_t number = 0;
    // For readers that cannot demangle. It may stand in for `function`.
    StringId readable = 0;
    // Signs of a wrapper, which only the command looks for.
    uint16_t callers_in_code = 0;
    bool has_type_of_malloc = false;
    RuntimeId runtime = {};  // Of a synthetic frame.
  };

  // A run of positions in frames().
  struct Run {
    size_t begin;
    size_t end;
  };

  // `frames` may repeat.
  explicit FrameNames(absl::Span<const Frame> frames);

  // Sorted, so each module's lie together, by address.
  absl::Span<const Frame> frames() const { return frames_; }
  Run FramesOf(ModuleId module) const;
  // `frame` must be one of frames().
  size_t PositionOf(Frame frame) const { return positions_.Find(frame) - 1; }

  // Stores `text` as plain, valid UTF-8.
  StringId Intern(std::string_view text);
  std::string_view String(StringId id) const;
  size_t string_count() const { return string_ends_.size(); }

  // Innermost first: all but the last were inlined.
  void SetLines(size_t position, absl::Span<const Line> lines);
  // Names the frames that the ledger itself has names for.
  void NameSyntheticFrames(const Snapshot& snapshot);
  // Gives `frame` the lines that `other` has for `original`.
  void CopyLines(Frame frame, const FrameNames& other, Frame original);
  absl::Span<const Line> Lines(size_t position) const {
    const LineRun run = line_runs_[position];
    return {lines_.data() + run.first, run.count};
  }
  // The function that holds the frame's code; empty if unknown.
  std::string_view Function(size_t position) const {
    return Lines(position).empty() ? ""
                                   : String(Lines(position).back().function);
  }

  // It ran out of memory, and only failed() may be used.
  bool failed() const {
    return frames_.failed() || positions_.failed() || line_runs_.failed();
  }

 private:
  struct LineRun {
    uint32_t first;
    uint32_t count;
  };

  ScratchVector<Frame> frames_;
  WordMap positions_;
  ScratchVector<LineRun> line_runs_;
  ScratchVector<Line> lines_;
  ScratchVector<char> text_;
  ScratchVector<size_t> string_ends_;
  WordMap strings_by_hash_;
};

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_NAMES_FRAME_NAMES_H_

#include "profiler/stacks/splice.h"

#include <algorithm>
#include <cstddef>

namespace heapsift {
namespace {

bool EndsRun(uint64_t word) { return FrameModule(word) != kSyntheticModule; }

class Splicer {
 public:
  Splicer(ModuleId interpreter, const Evaluator& evaluator,
          const StackTrace& native, absl::Span<const uint64_t> ends,
          absl::Span<Frame> out)
      : interpreter_(interpreter),
        evaluator_(evaluator),
        frames_(native.frames),
        ends_(ends),
        out_(out),
        end_(native.end) {}

  StackTrace Splice(const ScriptStack& script);

 private:
  uint64_t SizeOf(size_t i) const {
    return i > 0 && i < ends_.size() && ends_[i] != 0 ? ends_[i] - ends_[i - 1]
                                                      : 0;
  }
  bool IsEvaluator(size_t i) const {
    return FrameModule(frames_[i]) == interpreter_ &&
           (evaluator_.code.Contains(FrameAddress(frames_[i])) ||
            (evaluator_size_ != 0 && SizeOf(i) == evaluator_size_));
  }
  size_t CountEvaluators() const;
  void AllowForColdParts(size_t runs);
  // The number of frames if there is none.
  size_t FindCall(size_t from, uint64_t place) const;
  void Append(absl::Span<const Frame> frames);
  void AppendBetweenRuns(absl::Span<const Frame> frames);

  const ModuleId interpreter_;
  const Evaluator evaluator_;
  const absl::Span<const Frame> frames_;
  const absl::Span<const uint64_t> ends_;
  const absl::Span<Frame> out_;
  const StackEnd end_;
  size_t size_ = 0;
  bool is_cut_ = false;
  uint64_t evaluator_size_ = 0;
};

size_t Splicer::CountEvaluators() const {
  size_t count = 0;
  for (size_t i = 0; i < frames_.size(); ++i) count += IsEvaluator(i) ? 1 : 0;
  return count;
}

// The compiler moves rare paths out of the evaluator's symbol. Their frames
// still have its size.
void Splicer::AllowForColdParts(size_t runs) {
  if (end_ != StackEnd::kComplete || CountEvaluators() >= runs) return;
  for (size_t i = 0; i < frames_.size() && evaluator_size_ == 0; ++i)
    evaluator_size_ = IsEvaluator(i) ? SizeOf(i) : 0;
  if (CountEvaluators() != runs) evaluator_size_ = 0;
}

size_t Splicer::FindCall(size_t from, uint64_t place) const {
  for (size_t i = from; i < frames_.size() && place != 0; ++i) {
    if (SizeOf(i) != 0 && ends_[i - 1] <= place && place < ends_[i]) return i;
  }
  while (from < frames_.size() && !IsEvaluator(from)) ++from;
  return from;
}

void Splicer::Append(absl::Span<const Frame> frames) {
  const size_t count = std::min(frames.size(), out_.size() - size_);
  std::copy_n(frames.begin(), count, out_.begin() + size_);
  size_ += count;
  is_cut_ |= count < frames.size();
}

void Splicer::AppendBetweenRuns(absl::Span<const Frame> frames) {
  if (!evaluator_.is_plumbing || size_ == 0) return Append(frames);
  for (const Frame& frame : frames) {
    if (FrameModule(frame) != interpreter_) Append({&frame, 1});
  }
}

StackTrace Splicer::Splice(const ScriptStack& script) {
  AllowForColdParts(std::ranges::count_if(script.words, EndsRun));
  size_t next = 0;
  for (absl::Span<const uint64_t> rest = script.words; !rest.empty();) {
    const size_t length = std::ranges::find_if(rest, EndsRun) - rest.begin();
    const size_t call = FindCall(next, length < rest.size() ? rest[length] : 0);
    const bool found = call < frames_.size();
    // A native stack that was cut short lacks the outer calls.
    if (found || next == 0 || end_ != StackEnd::kComplete) {
      AppendBetweenRuns({frames_.data() + next, call - next});
      next =
          found && FrameModule(frames_[call]) == interpreter_ ? call + 1 : call;
    }
    Append({rest.data(), length});
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  // After a cut, outer frames would pass for the callers of the inner ones.
  const absl::Span<const Frame> outer = {frames_.data() + next,
                                         frames_.size() - next};
  if (script.end != StackEnd::kTruncated || size_ == 0) Append(outer);
  const absl::Span<const Frame> frames = {out_.data(), size_};
  if (is_cut_ || script.end == StackEnd::kTruncated)
    return {frames, StackEnd::kTruncated};
  return {frames,
          evaluator_.is_plumbing && !script.words.empty() ? script.end : end_};
}

}  // namespace

StackTrace SpliceScriptStack(ModuleId interpreter, StackTrace native,
                             absl::Span<const uint64_t> ends,
                             const ScriptStack& script, absl::Span<Frame> out) {
  if (script.evaluator.is_plumbing && !script.words.empty()) {
    const size_t before_jit =
        std::ranges::find(native.frames, kNoModule, FrameModule) -
        native.frames.begin();
    if (before_jit < native.frames.size())
      native = {{native.frames.data(), before_jit}, StackEnd::kNoTable};
  }
  return Splicer(interpreter, script.evaluator, native, ends, out)
      .Splice(script);
}

}  // namespace heapsift

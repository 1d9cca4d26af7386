#include "profiler/runtimes/python_splice.h"

#include <algorithm>
#include <cstddef>

namespace heapsift {
namespace {

bool EndsRun(uint64_t word) { return FrameModule(word) != kSyntheticModule; }

class Splicer {
 public:
  Splicer(const PythonBuild& build, const StackTrace& native,
          absl::Span<const uint64_t> ends, absl::Span<Frame> out)
      : build_(build),
        frames_(native.frames),
        ends_(ends),
        out_(out),
        end_(native.end) {}

  StackTrace Splice(const PythonStack& python);

 private:
  uint64_t SizeOf(size_t i) const {
    return i > 0 && i < ends_.size() && ends_[i] != 0 ? ends_[i] - ends_[i - 1]
                                                      : 0;
  }
  bool IsEvaluator(size_t i) const {
    return FrameModule(frames_[i]) == build_.module &&
           (build_.evaluator.Contains(FrameAddress(frames_[i])) ||
            (evaluator_size_ != 0 && SizeOf(i) == evaluator_size_));
  }
  size_t CountEvaluators() const;
  void AllowForColdParts(size_t runs);
  // The number of frames if there is none.
  size_t FindCall(size_t from, uint64_t place) const;
  void Append(absl::Span<const Frame> frames);

  const PythonBuild& build_;
  const absl::Span<const Frame> frames_;
  const absl::Span<const uint64_t> ends_;
  const absl::Span<Frame> out_;
  StackEnd end_;
  size_t size_ = 0;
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
  if (count < frames.size()) end_ = StackEnd::kTruncated;
}

StackTrace Splicer::Splice(const PythonStack& python) {
  AllowForColdParts(std::ranges::count_if(python.words, EndsRun));
  size_t next = 0;
  for (absl::Span<const uint64_t> rest = python.words; !rest.empty();) {
    const size_t length = std::ranges::find_if(rest, EndsRun) - rest.begin();
    const size_t call = FindCall(next, length < rest.size() ? rest[length] : 0);
    const bool found = call < frames_.size();
    // A native stack that was cut short lacks the outer calls.
    if (found || next == 0 || end_ != StackEnd::kComplete) {
      Append({frames_.data() + next, call - next});
      next = found && FrameModule(frames_[call]) == build_.module ? call + 1
                                                                  : call;
    }
    Append({rest.data(), length});
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  if (python.end == StackEnd::kTruncated) end_ = python.end;
  // After a cut, outer frames would pass for the callers of the inner ones.
  if (python.end != StackEnd::kTruncated || size_ == 0)
    Append({frames_.data() + next, frames_.size() - next});
  return {{out_.data(), size_}, end_};
}

}  // namespace

StackTrace SplicePythonStack(const PythonBuild& build, const StackTrace& native,
                             absl::Span<const uint64_t> ends,
                             const PythonStack& python, absl::Span<Frame> out) {
  return Splicer(build, native, ends, out).Splice(python);
}

}  // namespace heapsift

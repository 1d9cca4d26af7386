#include "profiler/names/frame_names.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"

namespace heapsift {

FrameNames::FrameNames(absl::Span<const Frame> frames) {
  // Neighbouring stacks share most of their frames.
  Frame recent[64] = {};
  for (const Frame frame : frames) {
    const bool is_recent =
        std::exchange(recent[frame % std::size(recent)], frame) == frame;
    if ((is_recent && frame != 0) || positions_.Find(frame) != 0) continue;
    positions_.Set(frame, 1);
    frames_.push_back(frame);
    if (failed()) return;
  }
  std::sort(frames_.begin(), frames_.end());
  for (size_t i = 0; i < frames_.size(); ++i) positions_.Set(frames_[i], i + 1);
  line_runs_.Resize(frames_.size());
  if (failed() || positions_.Find(kGeneratedFrame) == 0) return;
  const Line line = {.function = Intern(kGeneratedFrameName)};
  SetLines(PositionOf(kGeneratedFrame), {&line, 1});
}

FrameNames::Run FrameNames::FramesOf(ModuleId module) const {
  const Frame* first =
      std::lower_bound(frames_.begin(), frames_.end(), MakeFrame(module, 0));
  const Frame* last = std::upper_bound(first, frames_.end(),
                                       MakeFrame(module, kFrameAddressMask));
  return {static_cast<size_t>(first - frames_.begin()),
          static_cast<size_t>(last - frames_.begin())};
}

// Without memory, the result is the empty string: the frame loses its name.
FrameNames::StringId FrameNames::Intern(std::string_view text) {
  if (text.empty()) return 0;
  const uint64_t hash = HashBytes(text);
  if (const StringId known = strings_by_hash_.Find(hash)) return known;
  // Cleaning keeps the length, and leaves a NUL for which we make room.
  const size_t start = text_.size();
  const bool stored = text_.Resize(start + text.size() + 1) &&
                      string_ends_.push_back(start + text.size());
  if (stored) Text(&text_[start], text.size() + 1).Append(Plain{text});
  text_.Resize(stored ? start + text.size() : start);
  if (!stored) return 0;
  strings_by_hash_.Set(hash, string_count());
  return string_count();
}

std::string_view FrameNames::String(StringId id) const {
  if (id == 0) return "";
  const size_t start = id == 1 ? 0 : string_ends_[id - 2];
  return {text_.data() + start, string_ends_[id - 1] - start};
}

void FrameNames::SetLines(size_t position, absl::Span<const Line> lines) {
  const auto first = static_cast<uint32_t>(lines_.size());
  if (lines_.Append(lines)) {
    line_runs_[position] = {first, static_cast<uint32_t>(lines.size())};
  }
}

void FrameNames::NameSyntheticFrames(const Snapshot& snapshot) {
  for (const Snapshot::SyntheticFrame& known : snapshot.synthetic_frames) {
    if (FrameModule(known.frame) != kSyntheticModule ||
        positions_.Find(known.frame) == 0)
      continue;
    const Line line = {.function = Intern(snapshot.Text(known.function)),
                       .file = Intern(snapshot.Text(known.file)),
                       .number = known.line,
                       .runtime = known.runtime};
    if (line.function != 0) SetLines(PositionOf(known.frame), {&line, 1});
  }
  const Run run = FramesOf(kSyntheticModule);
  const RuntimeId runtime = snapshot.header.FirstRuntimeRead();
  for (size_t position = run.begin; position < run.end; ++position) {
    if (!Lines(position).empty()) continue;
    const Line line = {
        .function = Intern(
            TextBuffer<32>("[", kRuntimes[runtime].title, " frame]").view()),
        .runtime = runtime};
    SetLines(position, {&line, 1});
  }
}

void FrameNames::CopyLines(Frame frame, const FrameNames& other,
                           Frame original) {
  const auto copy = [&](StringId id) {
    return id == 0 ? 0 : Intern(other.String(id));
  };
  const size_t first = lines_.size();
  for (const Line& line : other.Lines(other.PositionOf(original))) {
    if (!lines_.push_back({copy(line.function), copy(line.file), line.number,
                           copy(line.readable), line.callers_in_code,
                           line.has_type_of_malloc, line.runtime}))
      return;
  }
  line_runs_[PositionOf(frame)] = {
      static_cast<uint32_t>(first),
      static_cast<uint32_t>(lines_.size() - first)};
}

}  // namespace heapsift

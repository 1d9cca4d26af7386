#include "cli/analysis/calls.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

constexpr size_t kLongestName = 100;

struct Place {
  std::string_view module;  // A path; empty if unknown.
  uint64_t offset = 0;      // In the module's file, or else the address.
};

// By position in `names`.
std::vector<Place> PlaceFrames(const Snapshot& snapshot,
                               const FrameNames& names) {
  std::vector<Place> places;
  for (const Frame frame : names.frames()) {
    places.push_back({"", FrameAddress(frame)});
  }
  for (const Snapshot::Module& module : snapshot.modules) {
    const FrameNames::Run run = names.FramesOf(module.id);
    for (size_t i = run.begin; i < run.end; ++i) {
      const uint64_t address = FrameAddress(names.frames()[i]);
      for (const CodeSegment& segment : module.segments()) {
        if (address < segment.start || address >= segment.limit) continue;
        places[i] = {snapshot.Path(module),
                     address - segment.start + segment.file_offset};
      }
    }
  }
  return places;
}

std::string NamePlace(const Place& place) {
  return absl::StrFormat("%s%s0x%x",
                         PlainText(std::string(BaseName(place.module))),
                         place.module.empty() ? "" : "+", place.offset);
}

std::string ReadableName(std::string_view symbol) {
  std::string name = ShortFunctionName(std::string(symbol));
  if (name.size() > kLongestName) name = name.substr(0, kLongestName) + "...";
  return PlainText(name);
}

}  // namespace

std::string Call::WithLine() const {
  return line == 0 || file.empty()
             ? function
             : absl::StrCat(function, " (", std::string(BaseName(file)), ":",
                            line, ")");
}

CallTable::CallTable(const Snapshot& snapshot, const FrameNames& names)
    : names_(names), by_position_(names.frames().size()) {
  const std::vector<Place> places = PlaceFrames(snapshot, names);
  std::map<FrameNames::StringId, std::string> readable;
  for (size_t i = 0; i < places.size(); ++i) {
    const std::string module =
        PlainText(std::string(BaseName(places[i].module)));
    const auto add = [&](const FrameNames::Line& line) {
      Call call = {"", std::string(names.String(line.file)), line.number,
                   module};
      if (line.function == 0) {
        call.function = NamePlace(places[i]);
      } else {
        std::string& name = readable[line.function];
        if (name.empty()) name = ReadableName(names.String(line.function));
        call.function = name;
      }
      call.is_named = line.function != 0;
      const bool is_interpreted =
          FrameModule(names.frames()[i]) == kSyntheticModule ||
          IsPythonFile(call.file);
      const bool is_mark =
          call.function.starts_with('[') && call.function != "[generated code]";
      call.is_generated = module.empty() && !is_interpreted && !is_mark;
      call.standing =
          StandingOf(call.is_named ? call.function : "", call.file, module);
      highest_ = std::max(highest_, call.standing);
      by_position_[i].push_back(std::move(call));
    };
    for (const FrameNames::Line& line : names.Lines(i)) add(line);
    if (by_position_[i].empty()) add({});
  }
  for (const Snapshot::Stack& stack : snapshot.stacks) {
    const auto end = static_cast<size_t>(stack.end);
    by_end_.resize(std::max(by_end_.size(), end + 1));
    by_end_[end].function = RootFrameName(
        stack.end == StackEnd::kComplete ? StackEnd::kNotCaptured : stack.end);
  }
}

Calls CallTable::Of(const StackTrace& stack, size_t most) const {
  if (stack.frames.empty()) return {&by_end_[static_cast<size_t>(stack.end)]};
  Calls calls;
  for (const Frame frame : stack.frames) {
    for (const Call& call : by_position_[names_.PositionOf(frame)]) {
      calls.push_back(&call);
      if (call.standing == highest_ && --most == 0) return calls;
    }
  }
  return calls;
}

std::vector<std::string> NamePlaces(const Snapshot& snapshot,
                                    const FrameNames& names) {
  std::vector<std::string> places;
  for (const Place& place : PlaceFrames(snapshot, names))
    places.push_back(NamePlace(place));
  return places;
}

size_t LeadOf(const Calls& calls) {
  return std::ranges::max_element(calls, {}, &Call::standing) - calls.begin();
}

}  // namespace heapsift::cli

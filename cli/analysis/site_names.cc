#include "cli/analysis/site_names.h"

#include <string_view>

#include "absl/strings/str_format.h"
#include "base/file.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMaxCallers = 4;
constexpr size_t kMaxNameLength = 100;
constexpr const char* kEllipsis = "...";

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

std::string Describe(std::string_view function, const Place& place) {
  std::string name;
  if (!function.empty()) {
    name = ShortFunctionName(std::string(function));
  } else if (!place.module.empty()) {
    name = absl::StrFormat("%s+0x%x", std::string(BaseName(place.module)),
                           place.offset);
  } else {
    name = absl::StrFormat("0x%x", place.offset);
  }
  if (name.size() > kMaxNameLength) {
    name = name.substr(0, kMaxNameLength) + kEllipsis;
  }
  return PlainText(name);
}

bool IsStandardLibrary(const std::string& name) {
  return name.starts_with("std::") || name.starts_with("__gnu_cxx::");
}

}  // namespace

SiteNames::SiteNames(const Snapshot& snapshot, const FrameNames& names)
    : names_(names), functions_(names.frames().size()) {
  const std::vector<Place> places = PlaceFrames(snapshot, names);
  for (size_t i = 0; i < places.size(); ++i) {
    for (const FrameNames::Line& line : names.Lines(i)) {
      functions_[i].push_back(Describe(names.String(line.function), places[i]));
    }
    if (functions_[i].empty()) functions_[i].push_back(Describe("", places[i]));
  }
}

// Callers inside the C++ library are elided: in an unoptimised build a
// container's internals would fill every place.
SiteName SiteNames::Of(const StackTrace& stack) const {
  if (stack.frames.empty()) {
    return {std::string(RootFrameName(stack.end == StackEnd::kComplete
                                          ? StackEnd::kNotCaptured
                                          : stack.end))};
  }
  SiteName site;
  size_t callers = 0;
  for (const Frame frame : stack.frames) {
    for (const std::string& function : functions_[names_.PositionOf(frame)]) {
      if (site.empty()) {
        site.push_back(function);
      } else if (!IsStandardLibrary(function)) {
        site.push_back(function);
        ++callers;
      } else if (site.back() != kEllipsis) {
        site.emplace_back(kEllipsis);
      }
      // Only start-up code is left after main.
      if (function == "main" || callers == kMaxCallers) return site;
    }
  }
  return site;
}

}  // namespace heapsift::cli

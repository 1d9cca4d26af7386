#include "cli/profiles/sites.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMaxCallers = 4;
constexpr size_t kMaxNameLength = 100;
constexpr const char* kEllipsis = "...";

std::string FrameName(const Profile::Frame& frame) {
  std::string name;
  if (!frame.function.empty()) {
    name = ShortFunctionName(frame.function);
  } else if (!frame.module.empty()) {
    name = absl::StrFormat("%s+0x%x",
                           frame.module.substr(frame.module.rfind('/') + 1),
                           frame.offset);
  } else {
    name = absl::StrFormat("0x%x", frame.offset);
  }
  if (name.size() > kMaxNameLength) {
    name = name.substr(0, kMaxNameLength) + kEllipsis;
  }
  return PlainText(name);
}

bool IsStandardLibrary(const std::string& name) {
  return absl::StartsWith(name, "std::") ||
         absl::StartsWith(name, "__gnu_cxx::");
}

// Callers inside the C++ library are elided: in an unoptimised build a
// container's internals would fill every place.
std::vector<std::string> SiteFrames(const std::vector<size_t>& stack,
                                    const std::vector<std::string>& names) {
  if (stack.empty()) return {"[no stack]"};
  std::vector<std::string> frames = {names[stack.front()]};
  size_t callers = 0;
  for (size_t i = 1; i < stack.size() && callers < kMaxCallers; ++i) {
    const std::string& name = names[stack[i]];
    if (!IsStandardLibrary(name)) {
      frames.push_back(name);
      ++callers;
    } else if (frames.back() != kEllipsis) {
      frames.emplace_back(kEllipsis);
    }
    if (name == "main") break;  // Only start-up code is left.
  }
  if (frames.front() == "main") frames.resize(1);
  return frames;
}

}  // namespace

SiteRanking RankSites(const Profile& profile, int64_t Profile::Sample::*value,
                      size_t max_sites) {
  std::vector<std::string> names(profile.frames.size());
  std::transform(profile.frames.begin(), profile.frames.end(), names.begin(),
                 FrameName);

  std::map<std::vector<std::string>, double> bytes_by_site;
  for (const Profile::Sample& sample : profile.samples) {
    if (sample.*value <= 0) continue;
    bytes_by_site[SiteFrames(sample.stack, names)] +=
        static_cast<double>(sample.*value);
  }

  SiteRanking ranking;
  std::vector<Site> sites;
  for (const auto& [frames, bytes] : bytes_by_site) {
    ranking.total_bytes += bytes;
    sites.push_back({frames, bytes});
  }
  ranking.largest.resize(std::min(max_sites, sites.size()));
  std::partial_sort_copy(
      sites.begin(), sites.end(), ranking.largest.begin(),
      ranking.largest.end(),
      [](const Site& a, const Site& b) { return a.bytes > b.bytes; });
  return ranking;
}

}  // namespace heapsift::cli

#include "cli/commands/top/report.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/system.h"
#include "cli/profiles/sites.h"
#include "cli/text.h"
#include "profiler/encoders/profile_view.h"

namespace heapsift::cli {
namespace {

// Frames in the order of `names`.
std::vector<Profile::Frame> DescribeFrames(const Snapshot& snapshot,
                                           const FrameNames& names) {
  std::vector<Profile::Frame> frames(names.frames().size());
  for (size_t i = 0; i < frames.size(); ++i) {
    frames[i].function = names.Function(i);
    frames[i].offset = FrameAddress(names.frames()[i]);
  }
  for (const Snapshot::Module& module : snapshot.modules) {
    const FrameNames::Run run = names.FramesOf(module.id);
    for (size_t i = run.begin; i < run.end; ++i) {
      const uint64_t address = FrameAddress(names.frames()[i]);
      for (const CodeSegment& segment : module.segments()) {
        if (address < segment.start || address >= segment.limit) continue;
        frames[i].module = snapshot.Path(module);
        frames[i].offset = address - segment.start + segment.file_offset;
      }
    }
  }
  return frames;
}

// A sample for each of the snapshot's stacks, with no values.
Profile DescribeStacks(const Snapshot& snapshot, const FrameNames& names) {
  Profile profile;
  profile.frames = DescribeFrames(snapshot, names);
  for (const Snapshot::Stack& stack : snapshot.stacks) {
    std::vector<size_t>& positions = profile.samples.emplace_back().stack;
    for (const Frame frame : snapshot.Frames(stack)) {
      positions.push_back(names.PositionOf(frame));
    }
    if (positions.empty() && stack.end != StackEnd::kComplete) {
      positions.push_back(profile.frames.size());
      profile.frames.emplace_back().function = RootFrameName(stack.end);
    }
  }
  return profile;
}

SiteRanking RankAll(const Snapshot& snapshot,
                    const std::vector<int64_t>& bytes_by_site,
                    Profile& stacks) {
  for (Profile::Sample& sample : stacks.samples) sample.in_use_bytes = 0;
  const size_t count = std::min(bytes_by_site.size(), snapshot.sites.size());
  for (size_t i = 0; i < count; ++i) {
    int64_t& sum = stacks.samples[snapshot.sites[i].stack].in_use_bytes;
    sum += std::min(bytes_by_site[i], INT64_MAX - sum);
  }
  return RankSites(stacks, &Profile::Sample::in_use_bytes, SIZE_MAX);
}

// Compares whole sites, so that one stack's growth and another's shrinking
// cancel out when they show as the same site.
std::vector<Site> Growth(const SiteRanking& before, const SiteRanking& now) {
  std::map<std::vector<std::string>, double> earlier;
  for (const Site& site : before.largest) earlier[site.frames] = site.bytes;
  std::vector<Site> grown;
  for (const Site& site : now.largest) {
    const double growth = site.bytes - earlier[site.frames];
    if (growth > 0) grown.push_back({site.frames, growth});
  }
  std::stable_sort(
      grown.begin(), grown.end(),
      [](const Site& a, const Site& b) { return a.bytes > b.bytes; });
  return grown;
}

// `second_column` turns a site's bytes into a share or a rate.
template <typename Column>
void AppendSites(const std::vector<Site>& sites, size_t max_sites,
                 Column second_column, std::vector<std::string>& lines) {
  if (sites.empty()) lines.emplace_back("  none");
  for (size_t i = 0; i < std::min(sites.size(), max_sites); ++i) {
    lines.push_back(absl::StrFormat(
        "%11s %13s  %s", FormatBytes(sites[i].bytes),
        second_column(sites[i].bytes), absl::StrJoin(sites[i].frames, " <- ")));
  }
}

std::vector<std::string> Heading(const LedgerFile& ledger,
                                 const LedgerHeader& header, double in_use) {
  const auto bytes = [](uint64_t count) {
    return FormatBytes(static_cast<double>(count));
  };
  const uint64_t interval = header.settings.interval;
  const uint64_t resident = ledger.resident_bytes();
  std::string state = "sampling paused";
  if (!ledger.live()) {
    state = "dead";
  } else if (interval != 0) {
    state = "a sample every " +
            bytes(std::max(interval, header.settings.widened_interval));
  }
  const bool is_full = header.missing_bytes != 0;
  return {absl::StrFormat(
              "%s (pid %d), %s%s", ledger.program(), ledger.pid(), state,
              is_full ? "; the ledger is full, so new sites count as [overflow]"
                      : ""),
          absl::StrFormat("In use %s, peak %s, allocated %s%s",
                          FormatBytes(in_use), bytes(header.totals.peak_bytes),
                          bytes(header.totals.allocated_bytes),
                          resident != 0 ? ", RSS " + bytes(resident) : "")};
}

}  // namespace

std::vector<int64_t> BytesBySite(const Snapshot& snapshot) {
  std::vector<int64_t> bytes;
  bytes.reserve(snapshot.sites.size());
  for (const Snapshot::Site& site : snapshot.sites) {
    bytes.push_back(site.live.bytes);
  }
  return bytes;
}

std::vector<std::string> FormatReport(const LedgerFile& ledger,
                                      const Snapshot& snapshot,
                                      const FrameNames& names,
                                      const Baseline& baseline,
                                      size_t max_sites) {
  Profile stacks = DescribeStacks(snapshot, names);
  const SiteRanking now = RankAll(snapshot, BytesBySite(snapshot), stacks);
  std::vector<std::string> lines =
      Heading(ledger, snapshot.header, now.total_bytes);
  lines.insert(lines.end(), {"", "Largest"});
  const auto share = [&](double bytes) {
    return absl::StrFormat("%.1f%%", 100 * bytes / now.total_bytes);
  };
  AppendSites(now.largest, max_sites, share, lines);

  lines.emplace_back();
  if (baseline.age_nanos == 0) {
    lines.emplace_back("Fastest-growing: measuring");
    return lines;
  }
  const double seconds =
      static_cast<double>(baseline.age_nanos) / kNanosPerSecond;
  lines.push_back(
      baseline.from_birth_times
          ? absl::StrFormat("Fastest-growing: allocated in the %.1f s before "
                            "the last sample, and not freed",
                            seconds)
          : absl::StrFormat("Fastest-growing in the last %.1f s", seconds));
  const auto rate = [&](double bytes) {
    return "+" + FormatBytes(bytes / seconds) + "/s";
  };
  AppendSites(Growth(RankAll(snapshot, baseline.bytes_by_site, stacks), now),
              max_sites, rate, lines);
  return lines;
}

}  // namespace heapsift::cli

#include "cli/commands/run/summary.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/analysis/explanation.h"
#include "cli/analysis/gaps.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMaxListedFiles = 8;
constexpr size_t kLeadingSites = 5;
constexpr size_t kOtherSites = 3;

std::string InUseTitle(const ProfileName& name) {
  return name.reason == "recovered" ? "In use when it ended (recovered)"
                                    : "In use at " + PlainText(name.reason);
}

std::string FormatSites(const std::string& title, const Reading& reading,
                        size_t most_sites) {
  const Explanation explanation(reading);
  const double total = explanation.RequestedIn(kMallocInUse);
  std::string text = absl::StrFormat("  %s: %s\n", title, FormatBytes(total));
  for (const Finding& finding : explanation.findings) {
    if (finding.requested == 0 || most_sites-- == 0) break;
    absl::StrAppendFormat(&text, "  %10s %5.1f%%  %s; %s\n",
                          FormatBytes(finding.requested),
                          100 * finding.requested / total,
                          finding.DescribeLead(), finding.DescribeCount());
    if (const std::string callers = finding.DescribeCallers();
        !callers.empty()) {
      absl::StrAppendFormat(&text, "%23s<- %s\n", "", callers);
    }
  }
  return text;
}

// Null unless that process's peak is the story.
const ProfileDigest* TellingPeakOf(const ProfileDigest& last,
                                   const std::vector<ProfileDigest>& profiles) {
  const auto peak =
      std::ranges::find_if(profiles, [&](const ProfileDigest& other) {
        return other.name.reason == "peak" && other.name.pid == last.name.pid &&
               other.name.program == last.name.program &&
               PeakIsTheStory(other.in_use, last.in_use);
      });
  return peak != profiles.end() ? &*peak : nullptr;
}

std::string FormatPeak(const ProfileDigest& peak, ProfileOpener open) {
  const absl::StatusOr<Reading> reading = open(peak.path);
  if (!reading.ok()) return "";
  const double seconds = SecondsAfterStart(
      *reading, reading->snapshot.header.totals.peak_monotonic_nanos);
  return FormatSites(
      "At its peak, " + FormatSeconds(seconds) + " after the start", *reading,
      kLeadingSites);
}

std::string FormatLast(const ProfileDigest& last, ProfileOpener open,
                       size_t most_in_use) {
  absl::StatusOr<Reading> reading = open(last.path);
  if (!reading.ok())
    return "  " + PlainText(std::string(reading.status().message())) + "\n";
  const std::string in_use =
      FormatSites(InUseTitle(last.name), *reading, most_in_use);
  std::string notes;
  for (const std::vector<std::string>& sentences :
       {reading->notes, StateGaps(Explanation(*reading))}) {
    for (const std::string& sentence : sentences)
      absl::StrAppend(&notes, "heapsift: note: ", sentence, "\n");
  }
  for (Snapshot::Site& site : reading->snapshot.sites)
    site.live = site.allocated;
  return in_use + FormatSites("Allocated in total", *reading, kOtherSites) +
         notes;
}

std::string FormatFiles(const std::vector<ProfileDigest>& profiles) {
  if (profiles.size() == 1) {
    return absl::StrCat("heapsift: wrote ", PlainText(profiles[0].path), "\n");
  }
  std::string text =
      absl::StrFormat("heapsift: wrote %d profiles:\n  %10s  %10s\n",
                      profiles.size(), "in use", "allocated");
  const size_t listed = std::min(profiles.size(), kMaxListedFiles);
  for (size_t i = 0; i < listed; ++i) {
    absl::StrAppendFormat(
        &text, "  %10s  %10s  %s\n", FormatBytes(profiles[i].in_use),
        FormatBytes(profiles[i].allocated), PlainText(profiles[i].path));
  }
  if (listed < profiles.size()) {
    absl::StrAppendFormat(&text, "  and %d more in the same directory\n",
                          profiles.size() - listed);
  }
  return text;
}

}  // namespace

void RankProfiles(std::vector<ProfileDigest>& profiles) {
  std::ranges::stable_sort(
      profiles, std::greater(), [](const ProfileDigest& profile) {
        return std::pair(profile.is_final(), profile.allocated);
      });
}

std::string FormatSummary(const std::vector<ProfileDigest>& profiles,
                          ProfileOpener open, const std::string& pprof) {
  const ProfileDigest& last = profiles.front();
  const ProfileDigest* peak = TellingPeakOf(last, profiles);
  const ProfileDigest& opened = peak != nullptr ? *peak : last;
  // pprof's default view would be empty for a program that freed everything.
  const char* view =
      opened.in_use > 0 ? "-top" : "-top -sample_index=alloc_space";
  const char* which = profiles.size() == 1 ? "it" : "the first";
  return absl::StrCat(
      absl::StrFormat("heapsift: top allocation sites of %s (pid %s)\n",
                      PlainText(last.name.program), PlainText(last.name.pid)),
      peak != nullptr ? FormatPeak(*peak, open) : "",
      FormatLast(last, open, peak != nullptr ? kOtherSites : kLeadingSites),
      FormatFiles(profiles),
      absl::StrFormat("heapsift: to open %s:\n  %s %s %s\n",
                      peak != nullptr ? "the peak" : which, ShellQuote(pprof),
                      view, ShellQuote(opened.path)));
}

}  // namespace heapsift::cli

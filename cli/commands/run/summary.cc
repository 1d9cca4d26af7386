#include "cli/commands/run/summary.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMaxListedFiles = 8;

bool IsFinal(const ProfileName& name) {
  return name.reason == "exit" || name.reason == "recovered";
}

// Final profiles first, and among them the process that allocated most.
bool ComesFirst(const ProfileDigest& a, const ProfileDigest& b) {
  return std::pair(IsFinal(a.name), a.allocated.total_bytes) >
         std::pair(IsFinal(b.name), b.allocated.total_bytes);
}

std::string InUseTitle(const ProfileName& name) {
  return name.reason == "recovered" ? "In use when it ended (recovered)"
                                    : "In use at " + PlainText(name.reason);
}

std::string FormatSites(const std::string& title, const SiteRanking& ranking) {
  std::string text =
      absl::StrFormat("  %s: %s\n", title, FormatBytes(ranking.total_bytes));
  for (const Site& site : ranking.largest) {
    absl::StrAppendFormat(
        &text, "  %10s %5.1f%%  %s\n", FormatBytes(site.bytes),
        100 * site.bytes / ranking.total_bytes, site.frames.front());
    if (site.frames.size() == 1) continue;
    absl::StrAppendFormat(
        &text, "%23s<- %s\n", "",
        absl::StrJoin(site.frames.begin() + 1, site.frames.end(), " <- "));
  }
  return text;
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
    absl::StrAppendFormat(&text, "  %10s  %10s  %s\n",
                          FormatBytes(profiles[i].in_use.total_bytes),
                          FormatBytes(profiles[i].allocated.total_bytes),
                          PlainText(profiles[i].path));
  }
  if (listed < profiles.size()) {
    absl::StrAppendFormat(&text, "  and %d more in the same directory\n",
                          profiles.size() - listed);
  }
  return text;
}

}  // namespace

std::string FormatSummary(std::vector<ProfileDigest> profiles,
                          const std::string& pprof) {
  std::stable_sort(profiles.begin(), profiles.end(), ComesFirst);
  const ProfileDigest& shown = profiles.front();
  // pprof's default view would be empty for a program that freed everything.
  const char* view =
      shown.in_use.total_bytes > 0 ? "-top" : "-top -sample_index=alloc_space";
  return absl::StrCat(
      absl::StrFormat("heapsift: top allocation sites of %s (pid %s)\n",
                      PlainText(shown.name.program), PlainText(shown.name.pid)),
      FormatSites(InUseTitle(shown.name), shown.in_use),
      FormatSites("Allocated in total", shown.allocated), FormatFiles(profiles),
      absl::StrFormat("heapsift: to open %s:\n  %s %s %s\n",
                      profiles.size() == 1 ? "it" : "the first",
                      ShellQuote(pprof), view, ShellQuote(shown.path)));
}

}  // namespace heapsift::cli

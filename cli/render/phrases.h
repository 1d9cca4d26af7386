// The phrases that several formats share.

#ifndef HEAPSIFT_CLI_RENDER_PHRASES_H_
#define HEAPSIFT_CLI_RENDER_PHRASES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/analysis/explanation.h"

namespace heapsift::cli {

struct PartName {
  const char* key;    // In JSON.
  const char* title;  // In a table.
};

inline constexpr std::array<PartName, kPartCount> kPartNames = {{
    {"malloc_in_use", "blocks in use"},
    {"allocator_free", "the allocator's free memory"},
    {"mappings", "the program's own mappings"},
    {"thread_stacks", "thread stacks"},
    {"files", "files, code and static data"},
    {"shared", "shared memory"},
    {"profiler", "heapsift itself"},
    {"unexplained", "unexplained"},
}};

// A long name is shortened here, after the sites have been told apart.
std::string Shown(const Call& call);
// "Load (cache.cc:12)", or the function alone.
std::string WithLine(const Call& call);

// "Load (cache.cc:12) via zmalloc".
std::string DescribeLead(const Lead& lead);
// The callers alone: "Serve <- main".
std::string DescribeCallers(const Lead& lead);
// "Load (cache.cc:12) via zmalloc <- main", with callers while they fit.
std::string Describe(const Lead& lead, size_t width);
// The same after its label, and with no callers if it has many.
std::string Describe(const Finding& finding, size_t width);

// "300 mappings"; empty if the capture has no counts.
std::string DescribeCount(const Capture& capture, const Finding& finding);
// "growing", "steady", or why there is no verdict; empty for a profile.
std::string NameVerdict(const Explanation& explanation, const Finding& finding);
// Of the whole, after its name: "is growing by 1.0 MiB/s", or "is steady".
std::string SayVerdict(const Explanation& explanation);
// Joins the details that are not empty.
std::string JoinDetails(std::vector<std::string> details);

// With its sign, if the capture is a difference.
std::string FormatSize(const Capture& capture, double bytes);
// "30%", and never less than 1%.
std::string FormatError(double share);

// "redis-server (pid 7)", with its descendants if they were read.
std::string NameSubject(const Capture& capture);
// "start", or "attach" if times count from that.
const char* NameStart(const Capture& capture);
// "2026-01-31 09:15:00 UTC", in the local zone.
std::string FormatDate(int64_t unix_nanos);
// The same with ", 2 min after the start".
std::string DateMoment(const Capture& capture, double seconds_after_start);

// "by thread: b 95.0 MiB, a 9.5 MiB".
std::string DescribeShares(const std::string& key, const Fact::Shares& shares,
                           size_t width);
// The same, for a key that divides the bytes. Empty if none does.
std::string DescribeDivision(const LabelShares& shares, size_t width);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_PHRASES_H_

// What an encoder is to show of a snapshot.

#ifndef HEAPSIFT_PROFILER_ENCODERS_PROFILE_VIEW_H_
#define HEAPSIFT_PROFILER_ENCODERS_PROFILE_VIEW_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "profiler/names/frame_names.h"
#include "profiler/snapshot/snapshot.h"

namespace heapsift {

struct ProfileView {
  // All of it, as it is.
  explicit ProfileView(const Snapshot& snapshot)
      : header(&snapshot.header), sites(snapshot.sites) {}

  // The in-use values, now or at the peak.
  const Amount& InUse(const Snapshot::Site& site) const {
    return at_peak ? site.at_peak : site.live;
  }
  bool Shows(const Snapshot::Site& site) const {
    return (site.allocated.objects | site.allocated.bytes |
            InUse(site).objects | InUse(site).bytes) != 0;
  }

  // These stand in for the snapshot's own. The sites name its stacks and
  // labels.
  const LedgerHeader* header;
  absl::Span<const Snapshot::Site> sites;

  bool at_peak = false;
  // The sites are of mappings and threads. `allocated` is their count and size,
  // and `live` has their resident bytes, if those are known.
  bool of_regions = false;
  bool knows_residence = false;
  // Makes pprof open the profile on alloc_space, as Go's `allocs` does.
  bool prefer_allocated = false;
  // Every frame then has a readable name, which does not mean that it is known.
  bool for_scrapers = false;
  int64_t time_nanos = 0;
  int64_t monotonic_nanos = 0;
  // Only for a difference: Parca reads any other value as one.
  int64_t duration_nanos = 0;
  // At present, or 0 if unknown. That of the peak is in the header.
  uint64_t resident_bytes = 0;
  bool is_tree = false;
  absl::Span<const uint64_t> descendants;  // Those whose sites it has too.
  std::string_view note;                   // A further comment.
  // For a copy of a stored profile, whose stacks have their marks already.
  std::optional<absl::Span<const std::string_view>> stored_comments;
};

// The frame that stands in for what is missing from a stack; empty if nothing
// is.
std::string_view RootFrameName(StackEnd end);

// A profile's facts, for programs. pprof hides a comment that starts with #.
// The other comments are for people, and may be reworded at any time.
//
// Followed by NAME=NUMBER words, for the facts that are not 0.
inline constexpr std::string_view kFactsComment = "#heapsift-facts";
// Followed by the name.
inline constexpr std::string_view kProgramComment = "#heapsift-program ";
// Followed by some of their pids. There may be several.
inline constexpr std::string_view kDescendantsComment = "#heapsift-descendants";
// Followed by the identity of a file that has no build id, and by its name.
inline constexpr std::string_view kFileComment = "#heapsift-file ";

// The names are stored in profiles: never change one.
template <typename Header, typename Visit>
void ForEachProfileFact(Header& header, Visit visit) {
  visit("pid", header.process.pid);
  visit("parent", header.process.parent_pid);
  visit("run", header.process.run_id);
  visit("method", header.settings.method);
  visit("start", header.process.start_monotonic_nanos);
  visit("peak_time", header.totals.peak_monotonic_nanos);
  visit("peak", header.totals.peak_bytes);
  visit("paused", header.settings.paused_nanos);
  visit("paused_since", header.settings.paused_since_monotonic);
  visit("widened_interval", header.settings.widened_interval);
  visit("thinnings", header.losses.thinnings);
  visit("ledger_lacks", header.missing_bytes);
  for (const RuntimeId runtime : kRuntimeIds)
    visit(kRuntimes[runtime].key, header.reports[runtime].state);
  visit("missed_names", header.runtimes.missed_names);
  visit("missed_labels", header.runtimes.missed_labels);
  visit("dlmopen", header.runtimes.uses_dlmopen);
  visit("unhooked", header.notices.unhooked_functions);
  visit("attached", header.attachment.is_attached);
}

// The facts that are of a profile, and not of its process.
struct ProfileMoment {
  template <typename Visit>
  void ForEachFact(Visit visit) {
    visit("now", monotonic_nanos);
    visit("rss", resident_bytes);
    visit("at_peak", at_peak);
    visit("tree", is_tree);
  }

  int64_t monotonic_nanos = 0;
  uint64_t resident_bytes = 0;
  uint64_t at_peak = 0;
  uint64_t is_tree = 0;
};

// The lines that tell a reader how far to trust the profile, and its facts.
void ForEachComment(const Snapshot& snapshot, const FrameNames& names,
                    const ProfileView& view,
                    absl::FunctionRef<void(std::string_view)> emit);

}  // namespace heapsift

#endif  // HEAPSIFT_PROFILER_ENCODERS_PROFILE_VIEW_H_

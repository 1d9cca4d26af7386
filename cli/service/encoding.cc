#include "cli/service/encoding.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/system.h"
#include "cli/profiles/profile_output.h"
#include "profiler/encoders/pprof_encoder.h"

namespace heapsift::cli {

ProfileView ViewOf(const Reading& reading) {
  return MakeProfileView(reading.snapshot.header, reading.live,
                         reading.now_nanos,
                         std::llround(reading.resident_bytes.value_or(0)));
}

void KeepOnlyBlocks(Reading& reading) {
  for (Snapshot::Site& site : reading.snapshot.sites) {
    if (site.kind != SiteKind::kMalloc)
      site.live = site.allocated = site.at_peak = {};
  }
}

void KeepOnlyRegions(Reading& reading, ProfileView& view) {
  view.of_regions = true;
  view.knows_residence = reading.accounts.has_value();
  view.note =
      reading.live
          ? ""
          : "ended: these are the mappings and threads that the process left";
  for (size_t i = 0; i < reading.snapshot.sites.size(); ++i) {
    Snapshot::Site& site = reading.snapshot.sites[i];
    const bool is_region = site.kind != SiteKind::kMalloc;
    site.allocated = is_region ? site.live : Amount{};
    site.live = {};
    if (is_region && view.knows_residence)
      site.live.bytes = std::llround(reading.site_uses[i].resident);
  }
}

absl::Status KeepOnlyOlder(uint64_t age_nanos, Snapshot& snapshot,
                           ProfileView& view, std::string& note) {
  if (!CountOnlyOlder(snapshot, view.monotonic_nanos -
                                    static_cast<int64_t>(std::min<uint64_t>(
                                        age_nanos, INT64_MAX)))) {
    return absl::ResourceExhaustedError("out of memory while reading");
  }
  note = absl::StrCat(
      "older than: ", absl::FormatDuration(absl::Nanoseconds(age_nanos)),
      view.note.empty() ? "" : " when last seen; ", std::string(view.note));
  view.note = note;
  return absl::OkStatus();
}

absl::StatusOr<std::string> EncodeReading(const Reading& reading,
                                          const ProfileView& view) {
  ScratchVector<char> encoded;
  if (!EncodePprof(reading.snapshot, *reading.names, view, encoded)) {
    return absl::ResourceExhaustedError("out of memory while encoding");
  }
  return std::string(View(encoded));
}

}  // namespace heapsift::cli

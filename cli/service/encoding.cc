#include "cli/service/encoding.h"

#include <cmath>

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
    if (site.kind != SiteKind::kMalloc) site.live = {};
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

absl::StatusOr<std::string> EncodeReading(const Reading& reading,
                                          const ProfileView& view) {
  ScratchVector<char> encoded;
  if (!EncodePprof(reading.snapshot, *reading.names, view, encoded)) {
    return absl::ResourceExhaustedError("out of memory while encoding");
  }
  return std::string(View(encoded));
}

}  // namespace heapsift::cli

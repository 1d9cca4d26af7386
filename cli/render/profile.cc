#include "cli/render/profile.h"

#include <libdeflate.h>

#include <cmath>
#include <cstddef>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "cli/text.h"
#include "profiler/encoders/pprof_encoder.h"
#include "profiler/encoders/profile_view.h"
#include "profiler/encoders/text_encoder.h"

namespace heapsift::cli {
namespace {

// The samples of the profile, in the form that ProfileView describes.
std::vector<Site> SamplesOf(const Capture& capture,
                            const ProfileOptions& options) {
  const std::vector<Row> rows = Select(capture, options.query);
  std::vector<Site> samples;
  samples.reserve(rows.size());
  for (const Row& row : rows) {
    if (row.is_malloc() == options.of_regions) continue;
    Site& sample = samples.emplace_back(*row.site);
    sample.live = sample.at_peak = row.held;
    if (!options.of_regions) continue;
    sample.allocated = row.held;
    sample.live = {0, std::llround(row.detail().use.resident)};
  }
  return samples;
}

// What sites had that have retired since comes off the one that stands for
// those.
std::vector<Site> SamplesOfChanges(const Capture& capture,
                                   const ProfileOptions& options) {
  const std::vector<Row> rows = Select(capture, options.query);
  const Stacks& stacks = capture.stacks;
  std::vector<Site> samples = {{.stack = stacks.stack_of_missing}};
  for (const Change& change : *options.changes) {
    const Site* site =
        change.after.row ? rows[*change.after.row].site : nullptr;
    const bool is_missing =
        site == nullptr ||
        stacks.EndOf(site->stack) == stacks.EndOf(stacks.stack_of_missing);
    Site& sample =
        is_missing ? samples.front()
                   : samples.emplace_back(Site{.stack = site->stack,
                                               .size_class = site->size_class,
                                               .label_set = site->label_set});
    sample.live += change.after.held;
    sample.live -= change.before.held;
    sample.allocated += change.after.allocated;
    sample.allocated -= change.before.allocated;
  }
  return samples;
}

std::string NoteOf(const Capture& capture, const ProfileOptions& options) {
  std::string ended =
      capture.root().live || capture.root().is_copy ? ""
      : options.of_regions
          ? "ended: these are the mappings and threads that the process left"
          : "ended: this is the heap that the process left";
  if (!options.query.older_than_nanos) return ended;
  return absl::StrCat(
      "older than: ",
      absl::FormatDuration(absl::Nanoseconds(*options.query.older_than_nanos)),
      ended.empty() ? "" : " when last seen; ", ended);
}

// Parca adds up profiles of one time, and Pyroscope refuses old ones. So for
// them, even that of a dead process is of the present.
int64_t TimeOf(const Capture& capture, const ProfileOptions& options) {
  if (capture.profile) return capture.profile->time_nanos;
  if (capture.root().live || options.for_scrapers) return options.time_nanos;
  return capture.DateNanos().value_or(0);
}

// Whether the samples would be only a copy of one process's sites.
bool ShowsSitesAsTheyAre(const Capture& capture,
                         const ProfileOptions& options) {
  const Query& query = options.query;
  return capture.processes.size() == 1 && !capture.profile &&
         capture.root().details.empty() && options.changes == nullptr &&
         !options.of_regions && query.labels.empty() && !query.measure &&
         query.figure != Figure::kAllocated;
}

std::string GzipAt(int level, std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor,
                        decltype(&libdeflate_free_compressor)>
      compressor(libdeflate_alloc_compressor(level),
                 &libdeflate_free_compressor);
  if (compressor == nullptr) throw std::bad_alloc();
  const size_t room =
      libdeflate_gzip_compress_bound(compressor.get(), bytes.size());
  // Not a string, which would touch it all.
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  return {packed.get(),
          libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(),
                                   packed.get(), room)};
}

}  // namespace

// Level 7 beats gzip -6. Where stacks differ little, a shallower search packs
// as well in far less time, and a trial on a small part shows that.
std::string Gzip(std::string_view bytes) {
  constexpr int kSureLevel = 7;
  constexpr size_t kTrial = 128 << 10;
  if (bytes.size() < 2 * kTrial) return GzipAt(10, bytes);
  const std::string_view middle = bytes.substr(bytes.size() / 2, kTrial);
  const size_t sure = GzipAt(kSureLevel, middle).size();
  int level = kSureLevel - 2;
  while (level < kSureLevel && GzipAt(level, middle).size() > sure) ++level;
  return GzipAt(level, bytes);
}

absl::StatusOr<std::string> FormatProfile(const Capture& capture,
                                          const ProfileOptions& options) {
  const bool as_they_are = ShowsSitesAsTheyAre(capture, options);
  const std::vector<Site> samples = as_they_are ? std::vector<Site>()
                                    : options.changes != nullptr
                                        ? SamplesOfChanges(capture, options)
                                        : SamplesOf(capture, options);
  LedgerHeader header = SumOfHeaders(capture);
  const std::string note = NoteOf(capture, options);
  const Snapshot& records = capture.stacks.records;
  ProfileView view(records);
  view.header = &header;
  view.sites =
      as_they_are ? absl::MakeConstSpan(capture.root().sites) : samples;
  view.at_peak = options.query.figure == Figure::kAtPeak;
  view.of_regions = options.of_regions;
  view.knows_residence = capture.accounts.has_value();
  view.prefer_allocated = options.prefer_allocated;
  view.for_scrapers = options.for_scrapers;
  view.time_nanos = TimeOf(capture, options);
  view.monotonic_nanos = capture.now_nanos;
  view.duration_nanos = options.duration_nanos;
  // It cannot be compared with a difference.
  if (options.changes == nullptr)
    view.resident_bytes = std::llround(capture.ResidentBytes().value_or(0));
  view.note = note;
  const std::vector<uint64_t> descendants = capture.Descendants();
  view.is_tree = capture.is_tree;
  view.descendants = descendants;
  // Each process of a service has its peak at another time.
  if (capture.processes.size() > 1) {
    header.totals.peak_monotonic_nanos = 0;
    header.kernel.resident_at_heap_peak = 0;
  }
  if (header.totals.peak_monotonic_nanos == 0) header.totals.peak_bytes = 0;
  std::vector<std::string_view> comments;
  if (capture.profile) {
    comments.assign(capture.profile->comments.begin(),
                    capture.profile->comments.end());
    view.stored_comments = comments;
    view.duration_nanos = capture.profile->duration_nanos;
  }

  if (options.as_text) {
    ScratchVector<char> text;
    if (!EncodeText(records, capture.stacks.names.get(), view, text))
      return OutOfMemory();
    return std::string(View(text));
  }
  std::string encoded;
  encoded.reserve(2 * records.frames.size() + 32 * view.sites.size());
  if (!WritePprof(records, *capture.stacks.names, view,
                  [&](std::string_view bytes) { encoded += bytes; }))
    return OutOfMemory();
  return Gzip(encoded);
}

}  // namespace heapsift::cli

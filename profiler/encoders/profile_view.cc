#include "profiler/encoders/profile_view.h"

#include <algorithm>

#include "base/file.h"
#include "base/method.h"
#include "base/system.h"
#include "base/text.h"
#include "profiler/format/version1.h"

namespace heapsift {
namespace {

constexpr const char* kEndDescriptions[kStackEndCount] = {
    "complete stacks",
    "stacks cut at HEAPSIFT_MAX_DEPTH",
    "stacks cut at a bad frame",
    "stacks cut at code with no unwind table or frame pointer",
    "stacks cut at a malformed unwind table",
    "stacks abandoned after a fault in the unwinding library",
    "stacks not captured",
    "memory cap: stacks merged into [overflow]",
    "stacks with nothing in use, merged into [retired stacks]",
};

uint64_t Saturated(double value) {
  return static_cast<uint64_t>(std::clamp(value, 0.0, 0x1p63));
}

}  // namespace

std::string_view RootFrameName(StackEnd end) {
  switch (end) {
    case StackEnd::kComplete:
      return "";
    case StackEnd::kTruncated:
      return "[truncated]";
    case StackEnd::kNotCaptured:
      return "[no stack]";
    case StackEnd::kOverflow:
      return "[overflow]";
    case StackEnd::kRetired:
      return "[retired stacks]";
    default:
      return "[unwind failed]";
  }
}

namespace {

// At the moment that the view shows; 0 if unknown.
uint64_t ResidentBytesOf(const ProfileView& view) {
  return view.at_peak ? view.header->kernel.resident_at_heap_peak
                      : view.resident_bytes;
}

void ForEachFactComment(const Snapshot& snapshot, const ProfileView& view,
                        absl::FunctionRef<void(std::string_view)> emit) {
  const LedgerHeader& header = *view.header;
  TextBuffer<832> facts(kFactsComment);
  const auto append = [&](const char* name, uint64_t value) {
    if (value != 0) facts.Append(" ", name, "=", value);
  };
  ForEachProfileFact(header, append);
  ProfileMoment{view.monotonic_nanos, ResidentBytesOf(view), view.at_peak,
                view.is_tree}
      .ForEachFact(append);
  emit(facts.view());
  emit(TextBuffer<256>(kProgramComment, Plain{header.process.program}).view());
  constexpr size_t kPidsInComment = 12;
  for (size_t i = 0; i < view.descendants.size(); i += kPidsInComment) {
    TextBuffer<320> pids(kDescendantsComment);
    for (size_t j = i;
         j < std::min(i + kPidsInComment, view.descendants.size()); ++j)
      pids.Append(" ", view.descendants[j]);
    emit(pids.view());
  }
  for (const Snapshot::Module& module : snapshot.modules) {
    // It stands in for a build id, so that names can be added later.
    if (module.file_identity == 0) continue;
    emit(TextBuffer<320>(kFileComment, module.file_identity, " ",
                         Plain{BaseName(snapshot.Path(module))})
             .view());
  }
}

void ForEachRemark(const Snapshot& snapshot, const FrameNames& names,
                   const ProfileView& view,
                   absl::FunctionRef<void(std::string_view)> emit) {
  const auto comment = [&](const auto&... pieces) {
    emit(TextBuffer<256>(pieces...).view());
  };
  // Shares are of the bytes allocated.
  double by_end[kStackEndCount] = {};
  double allocated = 0;
  double in_use = 0;
  for (const Snapshot::Site& site : view.sites) {
    const auto bytes = static_cast<double>(site.allocated.bytes);
    by_end[static_cast<size_t>(snapshot.stacks[site.stack].end)] += bytes;
    allocated += bytes;
    in_use += static_cast<double>(view.InUse(site).bytes);
  }

  const LedgerHeader& header = *view.header;
  comment("process: ", Plain{header.process.program}, ", pid ",
          header.process.pid);
  comment("method: ", MethodName(static_cast<Method>(header.settings.method)));
  for (const RuntimeId id : kRuntimeIds) {
    if (header.StateOf(id) == RuntimeState::kAbsent) continue;
    const RuntimeDescription& runtime = kRuntimes[id];
    const v2::RuntimeReport& report = header.reports[id];
    const std::string_view trouble = runtime.trouble(header.StateOf(id));
    if (report.version == 0) {
      comment(runtime.key, ": ", trouble);
    } else {
      comment(runtime.key, ": ", report.version >> 24, ".",
              report.version >> 16 & 255, trouble.empty() ? "" : "; ", trouble);
    }
    if (report.unread_stacks != 0)
      comment(runtime.key, " ", runtime.unread_stacks, ": ",
              report.unread_stacks);
  }
  const v2::Runtimes& runtimes = header.runtimes;
  if (runtimes.missed_names != 0)
    comment("memory cap: frames left as [",
            kRuntimes[header.FirstRuntimeRead()].title,
            " frame]: ", runtimes.missed_names);
  if (runtimes.missed_labels != 0)
    comment("label cap: values that became [overflow]: ",
            runtimes.missed_labels);
  if (runtimes.uses_dlmopen != 0)
    comment("dlmopen: what its namespaces allocate is unseen");
  if (view.of_regions) {
    if (!header.host.records_regions) comment("mappings: not recorded");
    if (header.host.missed_regions != 0) {
      comment("memory cap: mappings and threads not recorded: ",
              header.host.missed_regions);
    }
    if (!view.note.empty()) comment(Plain{view.note});
    return;
  }
  comment("sample interval: ", header.settings.interval, " bytes");
  // How the retired stacks ended is no longer known.
  constexpr auto kRetired = static_cast<size_t>(StackEnd::kRetired);
  for (size_t end = 0; end < kStackEndCount; ++end) {
    if (end == 0 || by_end[end] > 0) {
      comment(
          kEndDescriptions[end], ": ",
          Percent{by_end[end],
                  end == kRetired ? allocated : allocated - by_end[kRetired]});
    }
  }
  if (header.losses.thinnings != 0) {
    comment("memory cap: live samples were thinned to fit ",
            header.settings.max_memory,
            " bytes and the ledger's room; the interval is now ",
            header.settings.coarser_interval(), " bytes");
  }
  if (std::ranges::binary_search(names.frames(), kGeneratedFrame)) {
    comment(
        "memory cap: JIT frames of newer stacks merged into [generated code]");
  }
  // Unsigned, since a ledger may claim any times.
  uint64_t paused = header.settings.paused_nanos;
  if (header.settings.paused_since_monotonic != 0 &&
      view.monotonic_nanos > header.settings.paused_since_monotonic) {
    paused += static_cast<uint64_t>(view.monotonic_nanos) -
              header.settings.paused_since_monotonic;
  }
  if (paused != 0 || header.settings.interval == 0) {
    comment("paused: ", paused / kNanosPerSecond, ".",
            Padded{paused % kNanosPerSecond / 1'000'000, 3}, " s in all",
            header.settings.interval == 0 ? ", and still paused" : "",
            "; what was allocated meanwhile is missing");
  }
  if (header.is_attached())
    comment("attached: what was allocated before that is missing");
  if (header.attachment.unseen_frees != 0) {
    comment("samples that were freed unseen: ", header.attachment.unseen_frees,
            "; others may wrongly count as in use");
  }
  if (header.missing_bytes != 0) {
    comment("ledger full: no room for ", header.missing_bytes,
            header.version == v1::kVersion
                ? " bytes; the missing sites count only towards inuse_space, "
                  "under [overflow]"
                : " bytes; the missing sites count under [overflow]");
  }
  if (header.notices.failed_allocations != 0) {
    comment("failed allocations: ", header.notices.failed_allocations,
            ", the last of ", header.notices.last_failure_size, " bytes");
  }
  if (header.notices.unhooked_functions != 0) {
    comment("the allocator's own functions: not seen");
  }
  if (header.losses.missed_samples != 0) {
    comment("dropped samples: ", header.losses.missed_samples);
  }
  if (header.losses.unknown_modules != 0) {
    comment("frames in modules that could not be recorded: ",
            header.losses.unknown_modules);
  }
  const char* estimate =
      view.at_peak ? "peak heap estimate: " : "heap estimate: ";
  if (const uint64_t resident = ResidentBytesOf(view)) {
    comment(estimate, Saturated(in_use), " bytes, RSS: ", resident, " bytes");
  } else if (view.duration_nanos == 0) {
    comment(estimate, Saturated(in_use), " bytes, RSS: unknown");
  }
  if (view.duration_nanos == 0 && header.totals.peak_monotonic_nanos != 0) {
    const uint64_t after =
        std::max(header.totals.peak_monotonic_nanos,
                 header.process.start_monotonic_nanos) -
        static_cast<uint64_t>(header.process.start_monotonic_nanos);
    comment("peak: ", header.totals.peak_bytes, " bytes, ",
            after / kNanosPerSecond, ".",
            Padded{after % kNanosPerSecond / 1'000'000, 3},
            " s after the start");
  }
  if (header.process.parent_pid != 0)
    comment("forked from: pid ", header.process.parent_pid);
  if (!view.note.empty()) comment(Plain{view.note});
  if (header.process.run_id != 0) comment("run: ", header.process.run_id);
}

}  // namespace

void ForEachComment(const Snapshot& snapshot, const FrameNames& names,
                    const ProfileView& view,
                    absl::FunctionRef<void(std::string_view)> emit) {
  if (view.stored_comments) {
    for (const std::string_view comment : *view.stored_comments) emit(comment);
    return;
  }
  ForEachRemark(snapshot, names, view, emit);
  ForEachFactComment(snapshot, view, emit);
}

}  // namespace heapsift

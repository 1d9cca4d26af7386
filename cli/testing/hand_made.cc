#include "cli/testing/hand_made.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/system.h"
#include "cli/sources/process_capture.h"
#include "cli/sources/profile_capture.h"
#include "cli/symbols/calls.h"
#include "cli/symbols/symbolizer.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {
namespace {

constexpr int64_t kMadeStart = 1000 * kNanosPerSecond;

int64_t NanosAt(double seconds) {
  return kMadeStart + std::llround(seconds * kNanosPerSecond);
}

class Maker {
 public:
  Process ProcessOf(const MadeProcess& made, uint64_t pid);
  Capture Finish(std::vector<Process> processes) &&;

 private:
  static std::vector<std::string> FieldsOf(const std::string& frame) {
    std::vector<std::string> fields = absl::StrSplit(frame, '|');
    fields.resize(3);
    return fields;
  }
  Frame FrameOf(const std::string& text);
  void AddSite(const MadeSite& made, Snapshot& own);

  Snapshot shared_;
  std::map<std::string, ModuleId> modules_ = {
      {"py", kSyntheticModule}, {"rb", kSyntheticModule}, {"jit", kNoModule}};
  std::map<std::string, Frame> frames_;
};

Frame Maker::FrameOf(const std::string& text) {
  const std::string given = FieldsOf(text)[2];
  const std::string module = given.empty() ? "app" : given;
  const auto [id, is_new] = modules_.try_emplace(module, modules_.size());
  if (is_new) {
    shared_.AddModule({.id = id->second,
                       .segment_count = 1,
                       .code_segments = {{0x1000, kFrameAddressMask, 0}}},
                      "/lib/" + module);
  }
  return frames_
      .try_emplace(text, MakeFrame(id->second, 0x1000 + frames_.size()))
      .first->second;
}

void Maker::AddSite(const MadeSite& made, Snapshot& own) {
  std::vector<Frame> frames;
  for (const std::string& text : made.stack) frames.push_back(FrameOf(text));
  const uint32_t label_set =
      made.labels.empty() ? 0 : shared_.labels.size() + 1;
  for (const auto& [key, value] : made.labels)
    shared_.labels.push_back(
        {label_set, shared_.AddText(key), shared_.AddText(value)});
  const auto position = static_cast<uint32_t>(own.sites.size());
  const Amount live = {std::llround(made.blocks * made.weight),
                       std::llround(made.bytes)};
  own.sites.push_back(
      {.id = position + 1U,
       .stack = shared_.AddStack({frames, made.end}),
       .size_class = made.size_class,
       .label_set = label_set,
       .kind = made.kind,
       .allocated = {live.objects, std::llround(made.bytes + made.freed)},
       .live = live,
       .at_peak = {live.objects, std::llround(made.bytes + made.freed)}});
  for (int i = 0; i < made.blocks; ++i) {
    const auto size =
        static_cast<uint64_t>(std::abs(made.bytes) / made.blocks / made.weight);
    const int64_t birth =
        NanosAt(made.born.first +
                (made.born.second - made.born.first) * (i + 1) / made.blocks);
    const auto objects = static_cast<uint64_t>(made.weight * Weight::kOne);
    if (made.kind == SiteKind::kMalloc) {
      own.samples.push_back({.site = position,
                             .size = size,
                             .birth_monotonic_nanos = birth,
                             .weight = {objects, objects * size}});
    } else {
      own.regions.push_back({.site = position,
                             .size = size,
                             .birth_monotonic_nanos = birth,
                             .flags = made.kind == SiteKind::kThread
                                          ? uint16_t{v2::RegionSlot::kThread}
                                          : uint16_t{0}});
    }
  }
}

Process Maker::ProcessOf(const MadeProcess& made, uint64_t pid) {
  Snapshot own;
  for (const MadeSite& site : made.sites) AddSite(site, own);
  Process process;
  process.program = "app";
  process.pid = process.header.process.pid = pid;
  process.live = true;
  process.header.version = kNewestLedgerVersion;
  process.header.process.start_monotonic_nanos = kMadeStart;
  process.header.settings.interval = 512 << 10;
  process.header.host = {.allocator = AllocatorKind::kGlibc,
                         .records_regions = true};
  process.sites = std::move(own.sites);
  HandOutDetails(own, process);
  if (made.change) made.change(process);
  return process;
}

Capture Maker::Finish(std::vector<Process> processes) && {
  const auto names = std::make_shared<FrameNames>(shared_.frames);
  for (const auto& [text, frame] : frames_) {
    const std::vector<std::string> fields = FieldsOf(text);
    if (fields[0] == "?") continue;
    FrameNames::Line line = {.function = names->Intern(fields[0])};
    if (fields[2] == "rb") line.runtime = kRubyId;
    const size_t colon = fields[1].rfind(':');
    const bool has_line =
        colon != std::string::npos &&
        absl::SimpleAtoi(fields[1].substr(colon + 1), &line.number);
    line.file =
        names->Intern(has_line ? fields[1].substr(0, colon) : fields[1]);
    names->SetLines(names->PositionOf(frame), {&line, 1});
  }
  Capture capture;
  capture.is_tree = processes.size() > 1;
  capture.processes = std::move(processes);
  capture.now_nanos = NanosAt(kAllAlong.second);
  capture.stacks.stack_of_missing = shared_.AddStack({{}, StackEnd::kRetired});
  capture.stacks.records = std::move(shared_);
  capture.stacks.names = names;
  CompleteStacks(Naming::kAnalysis, capture);
  return capture;
}

}  // namespace

Capture HandMade(const std::vector<MadeProcess>& processes) {
  Maker maker;
  std::vector<Process> made;
  made.reserve(processes.size());
  for (const MadeProcess& process : processes)
    made.push_back(maker.ProcessOf(process, 10 + made.size()));
  return std::move(maker).Finish(std::move(made));
}

void SetAccounts(const Accounts& accounts, Capture& capture) {
  Process& first = capture.processes.front();
  capture.accounts = first.accounts = accounts;
  for (size_t i = 0; i < first.sites.size(); ++i)
    first.details[i].use.resident =
        static_cast<double>(first.sites[i].live.bytes);
}

void SetRss(const std::function<double(double)>& mebibytes, Process& process,
            double from) {
  for (int second = static_cast<int>(from); second <= kAllAlong.second;
       ++second) {
    const double bytes = kMiB * mebibytes(second);
    process.readings.push_back({NanosAt(second), bytes, bytes, bytes});
  }
  process.header.kernel.resident =
      static_cast<uint64_t>(process.readings.back().resident);
  if (process.live) process.resident_bytes = process.readings.back().resident;
}

void SetHolders(const std::function<Holder(double)>& holder_of,
                Process& process) {
  for (SiteDetail& detail : process.details) {
    for (const Snapshot::Sample& sample : detail.samples) {
      const int64_t birth = sample.birth_monotonic_nanos;
      detail.held.push_back(
          {static_cast<uint32_t>(process.holders.size()), BytesOf(sample),
           BytesOf(sample) / static_cast<double>(sample.size), birth});
      process.holders.push_back(
          holder_of(static_cast<double>(birth - kMadeStart) / kNanosPerSecond));
    }
  }
}

Capture Stored(const std::string& profile) {
  const int file = memfd_create("profile", MFD_CLOEXEC);
  WriteAll(file, profile);
  absl::StatusOr<Capture> capture =
      CaptureProfile(absl::StrCat("/proc/self/fd/", file), nullptr);
  close(file);
  DescribeCalls(capture.value());
  return *std::move(capture);
}

Capture CaptureOfSnapshot(Snapshot snapshot, int64_t now_nanos) {
  Capture capture;
  Process& process = capture.processes.emplace_back();
  process.header = snapshot.header;
  process.sites = std::move(snapshot.sites);
  HandOutDetails(snapshot, process);
  capture.now_nanos = now_nanos;
  capture.stacks.names = std::make_shared<FrameNames>(snapshot.frames);
  capture.stacks.records = std::move(snapshot);
  CompleteStacks(Naming::kAnalysis, capture);
  return capture;
}

}  // namespace heapsift::cli

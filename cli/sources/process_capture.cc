#include "cli/sources/process_capture.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "base/hash.h"
#include "cli/layout/accountant.h"
#include "cli/layout/regions.h"
#include "cli/sources/ledger_search.h"
#include "cli/sources/older_blocks.h"
#include "cli/sources/readings.h"
#include "cli/symbols/calls.h"
#include "cli/system/cgroup.h"
#include "cli/system/oom_kills.h"
#include "cli/system/proc.h"
#include "cli/system/process_image.h"
#include "cli/system/screen.h"
#include "cli/text.h"
#include "profiler/names/frame_names.h"

namespace heapsift::cli {
namespace {

// A new thread takes over the stack of an ended one, and so its record. What is
// left over is mostly of the last burst.
bool DetachedThreadsRan(const Snapshot& snapshot) {
  const auto detached = std::ranges::count_if(
      snapshot.regions, [](const Snapshot::Region& region) {
        return region.Is(v2::RegionSlot::kDetached);
      });
  return snapshot.header.kernel.threads >
         1 + static_cast<uint64_t>(detached) / 2;
}

// It may have touched much since its last look. The log's time is approximate,
// so a small rise is better left out.
void AddReadingAtKill(Process& process, int64_t& now_nanos) {
  constexpr double kNotableFactor = 1.25;
  const std::optional<OomKill>& kill = process.oom_kill;
  if (!kill || !kill->resident || !kill->monotonic_nanos ||
      process.readings.empty())
    return;
  KernelReading reading = process.readings.back();
  const double rise = static_cast<double>(*kill->resident) - reading.resident;
  if (rise < (kNotableFactor - 1) * reading.resident) return;
  now_nanos = reading.monotonic_nanos =
      std::max(now_nanos, *kill->monotonic_nanos);
  for (double* figure : {&reading.resident, &reading.held, &reading.anonymous})
    *figure += rise;
  process.readings.push_back(reading);
}

void FindRoom(Capture& capture) {
  const absl::StatusOr<CgroupUse> read =
      ReadCgroupOf(static_cast<pid_t>(capture.root().pid));
  if (read.ok()) capture.cgroup = *read;
  if (absl::IsUnavailable(read.status()))
    capture.obstacles.push_back({FactId::kCgroupUnseen});
  if (KeyedNumbers machine = ReadKeyedNumbers("/proc/meminfo");
      machine.contains("MemAvailable")) {
    capture.room_bytes = static_cast<double>(machine["MemAvailable"]);
  }
  if (!capture.cgroup || !capture.cgroup->limit) return;
  const auto room = static_cast<double>(capture.cgroup->Room());
  capture.is_limited_by_cgroup =
      !capture.room_bytes || room < *capture.room_bytes;
  if (capture.is_limited_by_cgroup) capture.room_bytes = room;
}

}  // namespace

std::shared_ptr<const Survey> CaptureBuilder::SurveyIfNeeded(
    const ListedProcess& listed, const LedgerFile* ledger) {
  if (depth_ != Depth::kPages || listed.resident_bytes == 0 ||
      (ledger != nullptr && !ledger->header().is_attached()))
    return nullptr;
  const std::optional<KernelReading> now = ReadKernel(listed.pid);
  if (!now || !allowance_.Take(now->held)) return nullptr;
  ShowProgress(absl::StrCat("reading the heap of pid ", listed.pid));
  return SurveyProcess(static_cast<pid_t>(listed.pid), ledger,
                       allowance_.budget());
}

void CaptureBuilder::Measure(Snapshot& snapshot, Process& process) {
  const absl::StatusOr<ProcessImage> image =
      ReadProcessImage(static_cast<pid_t>(process.pid));
  if (!image.ok()) {
    if (absl::IsNotFound(image.status())) return;
    ++unmeasured_;
    obstacle_ = image.status();
    return;
  }
  Measurement measured = Account(
      *image, snapshot, is_tree() ? &counted_ : nullptr, process.survey.get());
  snapshot.regions.clear();
  snapshot.regions.Append(measured.regions);
  process.details.resize(measured.sites.size());
  for (size_t i = 0; i < measured.sites.size(); ++i)
    process.details[i].use = measured.sites[i];
  process.address_map = std::move(measured.map);
  if (!capture_.accounts) capture_.accounts.emplace();
  *capture_.accounts += process.accounts.emplace(std::move(measured.accounts));
  was_moving_ |= measured.was_moving;
  was_denied_memory_ |= image->memory == nullptr;
}

void CaptureBuilder::DropInherited(Snapshot& snapshot) {
  const auto is_repeat = [&](const auto& block) {
    const bool is_new =
        blocks_
            .emplace(block.address, block.size, block.birth_monotonic_nanos,
                     block.generation)
            .second;
    return !is_new &&
           block.generation < snapshot.header.process.first_generation;
  };
  // By the id of a history.
  std::unordered_map<uint64_t, double> dropped;
  snapshot.samples.EraseIf([&](const Snapshot::Sample& sample) {
    if (!is_repeat(sample)) return false;
    dropped[0] += BytesOf(sample);
    Site& site = snapshot.sites[sample.site];
    dropped[site.id] += BytesOf(sample);
    // It is older than any peak of the child's, and so was part of that.
    Amount& at_peak = site.at_peak;
    const auto part = [](double amount, int64_t whole) {
      return std::min<int64_t>(std::llround(amount),
                               std::max<int64_t>(whole, 0));
    };
    at_peak -= {part(BlocksOf(sample), at_peak.objects),
                part(BytesOf(sample), at_peak.bytes)};
    return true;
  });
  snapshot.regions.EraseIf(is_repeat);
  if (dropped.empty()) return;
  CountOnlySamples(snapshot, [](const Snapshot::Sample&) { return true; });
  // Or they would seem to have been freed just now.
  for (Snapshot::HistoryPoint& point : snapshot.history) {
    if (const auto found = dropped.find(point.site_id); found != dropped.end())
      point.live_bytes -= static_cast<uint64_t>(
          std::min(found->second, static_cast<double>(point.live_bytes)));
  }
}

// The ledger says only how much was inherited in all. It is first taken from
// the sites that neither has used since, and the rest in proportion.
std::vector<Amount> CaptureBuilder::DropInheritedTotals(Snapshot& snapshot) {
  const ProcessIdentity& process = snapshot.header.process;
  const bool is_first_heir = !allocated_.contains(process.parent_pid);
  Allocated& parents = allocated_[process.parent_pid];
  Allocated own;
  // The most that each may have inherited, and whether it is likely all that.
  std::vector<std::pair<Amount, bool>> repeated;
  double sure = 0;
  double unsure = 0;
  for (const Snapshot::Site& site : snapshot.sites) {
    const Snapshot::Stack& stack = snapshot.stacks[site.stack];
    const std::pair key(site.id,
                        HashWords(snapshot.Frames(stack), site.size_class));
    own[key] = site.allocated;
    Amount earlier = site.kind == SiteKind::kMalloc && parents.contains(key)
                         ? parents[key]
                         : Amount();
    // It has the inherited sites that a child's ledger leaves out.
    if (stack.end == StackEnd::kRetired && !is_first_heir)
      earlier = site.allocated;
    const bool is_sure = earlier.bytes == site.allocated.bytes;
    repeated.emplace_back(
        earlier.bytes < site.allocated.bytes ? earlier : site.allocated,
        is_sure);
    (is_sure ? sure : unsure) +=
        static_cast<double>(repeated.back().first.bytes);
  }
  if (is_first_heir) parents = own;
  allocated_[process.pid] = std::move(own);

  const auto inherited = static_cast<double>(process.inherited_bytes);
  std::vector<Amount> dropped;
  for (size_t i = 0; i < repeated.size(); ++i) {
    Snapshot::Site& site = snapshot.sites[i];
    const auto [most, is_sure] = repeated[i];
    const double share =
        std::clamp(is_sure ? inherited / std::max(sure, 1.0)
                           : (inherited - sure) / std::max(unsure, 1.0),
                   0.0, 1.0);
    const auto part_of = [&, most = most](int64_t Amount::*unit) {
      return std::max<int64_t>(
          std::min<int64_t>(
              std::llround(share * static_cast<double>(most.*unit)),
              site.allocated.*unit - site.live.*unit),
          0);
    };
    const Amount& part = dropped.emplace_back(
        Amount{part_of(&Amount::objects), part_of(&Amount::bytes)});
    const auto freed =
        static_cast<float>(site.allocated.objects - site.live.objects);
    for (float& count : site.lifetimes.counts)
      count *= 1 - static_cast<float>(part.objects) / std::max(freed, 1.0F);
    site.allocated -= part;
  }
  return dropped;
}

// Returns the capture's id for each of the snapshot's.
std::map<ModuleId, ModuleId> CaptureBuilder::ShareModules(
    const Snapshot& snapshot) {
  Snapshot& shared = capture_.stacks.records;
  std::map<ModuleId, ModuleId> ids = {{kSyntheticModule, kSyntheticModule}};
  for (Snapshot::Module module : snapshot.modules) {
    const std::string_view path = snapshot.Path(module);
    ModuleId& id = modules_[{std::string(path), std::string(module.build_id()),
                             module.bias}];
    // Past that, frames have no module and so no name.
    if (id == kNoModule && shared.modules.size() + 1 < kSyntheticModule) {
      id = shared.modules.size() + 1;
      ids[std::exchange(module.id, id)] = id;
      module.is_executable &= new_frames_.empty();
      shared.AddModule(module, path);
    } else {
      ids[module.id] = id;
    }
  }
  return ids;
}

// Adds the snapshot's stacks and labels to the capture's, and makes its sites
// refer to them there.
absl::Status CaptureBuilder::ShareStacks(const LedgerFile& ledger,
                                         Snapshot& snapshot) {
  Snapshot& shared = capture_.stacks.records;
  std::map<ModuleId, ModuleId> module_ids = ShareModules(snapshot);
  NewFrames& fresh = new_frames_.emplace_back();
  const size_t first_frame = shared.frames.size();
  for (const Frame own : snapshot.frames) {
    const Frame frame =
        MakeFrame(module_ids[FrameModule(own)], FrameAddress(own));
    shared.frames.push_back(frame);
    if (!frames_.insert(frame).second) continue;
    fresh.own.push_back(own);
    fresh.shared.push_back(frame);
  }
  const absl::StatusOr<NameCache::Names> names =
      names_.NameFrames(ledger.identity(), ledger.host(), snapshot, fresh.own);
  if (!names.ok()) return names.status();
  fresh.names = *names;

  const size_t first_stack = shared.stacks.size();
  for (Snapshot::Stack stack : snapshot.stacks) {
    stack.first_frame += first_frame;
    shared.stacks.push_back(stack);
  }
  if (snapshot.failure_stack) *snapshot.failure_stack += first_stack;
  std::map<uint32_t, uint32_t> label_sets;
  for (const Snapshot::Label& label : snapshot.labels) {
    uint32_t& id = label_sets[label.label_set];
    if (id == 0) id = shared.labels.size() + 1;
    shared.labels.push_back({id, shared.AddText(snapshot.Text(label.key)),
                             shared.AddText(snapshot.Text(label.value))});
  }
  for (Site& site : snapshot.sites) {
    site.stack += first_stack;
    site.label_set = label_sets[site.label_set];
    // What a child inherited is part of its parent's peak.
    if (new_frames_.size() > 1 && site.allocated.bytes < site.at_peak.bytes)
      site.at_peak = site.allocated;
  }
  return shared.failed() ? OutOfMemory() : absl::OkStatus();
}

absl::Status CaptureBuilder::Add(const ListedProcess& listed,
                                 const LedgerFile* ledger) {
  Process process;
  process.survey = SurveyIfNeeded(listed, ledger);
  Snapshot snapshot;
  if (ledger == nullptr && listed.resident_bytes != 0)
    snapshot.header = HeaderWithoutLedger(static_cast<pid_t>(listed.pid));
  if (ledger != nullptr) {
    absl::Status status = ledger->TakeSnapshot(
        snapshot, {.samples = is_tree() || depth_ != Depth::kSites,
                   .regions = depth_ != Depth::kSites});
    if (!status.ok()) return status;
    ResolveRegions(snapshot);
    if (process.survey != nullptr)
      process.freed_unseen = DropUnseenFrees(*process.survey, snapshot);
    int64_t& now = capture_.now_nanos;
    now = std::max(now, ledger->MonotonicNow(snapshot.header));
    for (const Snapshot::Region& region : snapshot.regions)
      now = std::max(now, region.birth_monotonic_nanos);
  }
  process.program = listed.program;
  process.pid = listed.pid;
  process.live = listed.live;
  process.is_copy = listed.is_copy;
  process.ended_by = EndedBy(listed);
  process.header = snapshot.header;
  if (listed.resident_bytes != 0) {
    process.resident_bytes = static_cast<double>(listed.resident_bytes);
    counted_.BeginProcess(
        {listed.pid, listed.parent_pid, parents_.contains(listed.pid)});
    if (depth_ == Depth::kPages) Measure(snapshot, process);
  }
  if (ledger != nullptr && is_tree()) {
    DropInherited(snapshot);
    process.inherited = DropInheritedTotals(snapshot);
    if (absl::Status status = ShareStacks(*ledger, snapshot); !status.ok())
      return status;
  } else if (ledger != nullptr) {
    capture_.stacks.stack_of_missing =
        snapshot.AddStack({{}, snapshot.EndOfMissingSites()});
    const absl::StatusOr<NameCache::Names> names = names_.NameFrames(
        ledger->identity(), ledger->host(), snapshot, snapshot.frames);
    if (!names.ok()) return names.status();
    capture_.stacks.names = *names;
  }
  if (snapshot.failed()) return OutOfMemory();

  process.sites = std::move(snapshot.sites);
  process.failure_stack = snapshot.failure_stack;
  if (depth_ != Depth::kSites) {
    HandOutDetails(snapshot, process);
    if (process.survey != nullptr && ledger != nullptr) {
      std::ranges::copy(process.survey->readings,
                        std::back_inserter(process.readings));
      std::ranges::stable_sort(process.readings, {},
                               &KernelReading::monotonic_nanos);
    }
    if (process.resident_bytes) {
      if (const std::optional<KernelReading> now = ReadKernel(process.pid))
        process.readings.push_back(*now);
    } else if (!process.live) {
      process.detached_threads_ran = DetachedThreadsRan(snapshot);
      if (ledger != nullptr && !listed.is_copy &&
          !snapshot.header.ended_cleanly())
        process.oom_kill = FindOomKill(
            snapshot.header, std::string(snapshot.Text(snapshot.cgroup)));
      AddReadingAtKill(process, capture_.now_nanos);
    }
  }
  capture_.processes.push_back(std::move(process));
  if (!is_tree()) {
    Snapshot& records = capture_.stacks.records;
    records.modules = std::move(snapshot.modules);
    records.stacks = std::move(snapshot.stacks);
    records.frames = std::move(snapshot.frames);
    records.labels = std::move(snapshot.labels);
    records.text = std::move(snapshot.text);
  }
  return absl::OkStatus();
}

void CaptureBuilder::NoteObstacles() {
  Facts& facts = capture_.obstacles;
  const size_t processes = capture_.processes.size();
  if (unread_ != 0)
    facts.push_back(
        {FactId::kUnreadLedgers, {{"count", static_cast<double>(unread_)}}});
  if (unmeasured_ != 0) {
    facts.push_back(
        {processes == 1 ? FactId::kUnreadPages : FactId::kUnreadPagesOfSome,
         {{"count", static_cast<double>(unmeasured_)},
          {"error", std::string(obstacle_.message())}}});
    facts.back().AddIf(absl::IsPermissionDenied(obstacle_), "denied", 1.0);
  }
  if (processes > 2 && counted_.has_guessed())
    facts.push_back({FactId::kSharingGuessed});
  if (was_denied_memory_) facts.push_back({FactId::kMemoryDenied});
}

absl::StatusOr<Capture> CaptureBuilder::Finish() && {
  Stacks& stacks = capture_.stacks;
  if (stacks.names == nullptr) {
    const auto names = std::make_shared<FrameNames>(stacks.records.frames);
    if (names->failed()) return OutOfMemory();
    for (const NewFrames& fresh : new_frames_) {
      for (size_t i = 0; i < fresh.own.size(); ++i)
        names->CopyLines(fresh.shared[i], *fresh.names, fresh.own[i]);
    }
    stacks.names = names;
  }
  CompleteStacks(names_.naming(), capture_);

  if (!capture_.first_recorded().has_ledger()) {
    const auto pid = static_cast<pid_t>(capture_.root().pid);
    capture_.lacks_library = InspectProcess(pid).state == Running::kUnprofiled;
    if (!capture_.lacks_library)
      capture_.causes_of_no_ledger = CausesOfNoLedger(pid);
  }
  if (capture_.accounts) capture_.huge_page_mode = HugePageMode();
  if (capture_.root().resident_bytes && depth_ != Depth::kSites)
    FindRoom(capture_);
  NoteObstacles();
  return std::move(capture_);
}

void HandOutDetails(const Snapshot& snapshot, Process& process) {
  process.details.resize(process.sites.size());
  for (const Snapshot::Sample& sample : snapshot.samples)
    process.details[sample.site].samples.push_back(sample);

  // The writer's own sums include regions that are gone.
  for (Site& site : process.sites) {
    if (site.kind != SiteKind::kMalloc) site.live = {};
  }
  for (const Snapshot::Region& region : snapshot.regions) {
    Site& site = process.sites[region.site];
    // The overflow site stands for blocks too.
    if (site.kind == SiteKind::kMalloc) continue;
    process.details[region.site].regions.push_back(region);
    if (region.Is(v2::RegionSlot::kOfAllocator)) continue;
    ++site.live.objects;
    site.live.bytes = std::min<uint64_t>(
        site.live.bytes + std::min(region.size, uint64_t{1} << 56),
        uint64_t{1} << 61);
  }

  std::unordered_map<uint64_t, std::vector<Snapshot::HistoryPoint>> by_id;
  for (const Snapshot::HistoryPoint& point : snapshot.history)
    if (point.site_id < v2::HistoryRecord::kAnonymous)
      by_id[point.site_id].push_back(point);
  // A low cap or a cramped ledger allows fewer than the usual 64 sites.
  const SamplingSettings& settings = snapshot.header.settings;
  process.histories_ran_out = by_id.size() > 64 || settings.is_widened() ||
                              settings.max_memory < 32 << 20;
  for (size_t i = 0; i < process.sites.size() && !by_id.empty(); ++i) {
    if (auto found = by_id.extract(process.sites[i].id))
      process.details[i].history = std::move(found.mapped());
  }
  process.heap_history = std::move(by_id[0]);
  process.readings = RecordedReadings(snapshot);
}

void CompleteStacks(Naming naming, Capture& capture) {
  const Snapshot& records = capture.stacks.records;
  for (const Snapshot::Label& label : records.labels) {
    // A full ledger may lack its text.
    if (label.key.size == 0 || label.value.size == 0) continue;
    capture.stacks.label_sets[label.label_set]
                             [PlainText(AbslView(records.Text(label.key)))] =
        PlainText(AbslView(records.Text(label.value)));
  }
  if (naming == Naming::kAnalysis) DescribeCalls(capture);
}

}  // namespace heapsift::cli

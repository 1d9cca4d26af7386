#include "cli/service/service.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/system.h"
#include "cli/accounting/accountant.h"
#include "cli/accounting/regions.h"
#include "cli/analysis/explanation.h"
#include "cli/analysis/labels.h"
#include "cli/analysis/snapshot_merger.h"
#include "cli/ledgers/ledger_search.h"
#include "cli/ledgers/running.h"
#include "cli/ledgers/targets.h"
#include "cli/memory/cgroup.h"
#include "cli/memory/live_process.h"
#include "cli/profiles/profile_reading.h"
#include "cli/service/progress.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("out of memory while reading");
}

// The writer's own sums include regions that are gone.
void SumRegions(Snapshot& snapshot) {
  for (Snapshot::Site& site : snapshot.sites) {
    if (site.kind != SiteKind::kMalloc) site.live = {};
  }
  for (const Snapshot::Region& region : snapshot.regions) {
    Snapshot::Site& site = snapshot.sites[region.site];
    // The overflow site stands for blocks too.
    if (site.kind == SiteKind::kMalloc ||
        region.Is(v2::RegionSlot::kOfAllocator))
      continue;
    ++site.live.objects;
    site.live.bytes = std::min<uint64_t>(
        site.live.bytes + std::min(region.size, uint64_t{1} << 56),
        uint64_t{1} << 61);
  }
}

void FindRoom(Reading& reading) {
  const std::map<std::string, uint64_t> machine =
      ReadKeyedNumbers("/proc/meminfo");
  if (const auto available = machine.find("MemAvailable");
      available != machine.end()) {
    reading.room_bytes = static_cast<double>(available->second);
  }
  if (!reading.cgroup || !reading.cgroup->limit) return;
  const CgroupUse& cgroup = *reading.cgroup;
  const auto room = static_cast<double>(
      *cgroup.limit -
      std::min(*cgroup.limit, cgroup.usage - cgroup.reclaimable));
  reading.is_limited_by_cgroup =
      !reading.room_bytes || room < *reading.room_bytes;
  if (reading.is_limited_by_cgroup) reading.room_bytes = room;
}

// Takes in one process at a time, and so holds one descriptor at a time.
class Reader {
 public:
  Reader(Depth depth, bool is_tree, NameCache& names)
      : depth_(depth), is_tree_(is_tree), names_(names) {}

  // `ledger` may be null.
  absl::Status Add(const ListedProcess& process, const LedgerFile* ledger);
  void NoteParent(uint64_t pid) { parents_.insert(pid); }
  void NoteUnread() { ++unread_; }
  absl::StatusOr<Reading> Finish(const ListedProcess& root) &&;

 private:
  struct Named {
    NameCache::Names names;
    std::vector<SnapshotMerger::NewFrame> frames;
  };

  void Measure(pid_t pid, Snapshot& snapshot);
  absl::Status Merge(const LedgerFile& ledger, Snapshot& snapshot);

  const Depth depth_;
  const bool is_tree_;
  NameCache& names_;
  Reading reading_;
  SnapshotMerger merger_{reading_.snapshot};
  CountedPages counted_;
  std::set<uint64_t> parents_;
  std::vector<Named> named_;
  size_t added_ = 0;
  size_t unread_ = 0;
  size_t unmeasured_ = 0;
  absl::Status obstacle_;
  bool was_denied_memory_ = false;
};

void Reader::Measure(pid_t pid, Snapshot& snapshot) {
  const absl::StatusOr<LiveProcess> process = ReadLiveProcess(pid);
  if (!process.ok()) {
    if (absl::IsNotFound(process.status())) return;
    ++unmeasured_;
    obstacle_ = process.status();
    return;
  }
  const Measurement measured =
      Account(process->image, snapshot, is_tree_ ? &counted_ : nullptr);
  if (!reading_.accounts) reading_.accounts.emplace();
  *reading_.accounts += measured.accounts;
  if (snapshot.header.version == 0) {
    reading_.unexplained_without_ledger +=
        measured.accounts.parts[kUnexplained];
  }
  reading_.site_uses.resize(reading_.snapshot.sites.size());
  reading_.site_uses.insert(reading_.site_uses.end(), measured.sites.begin(),
                            measured.sites.end());
  reading_.was_moving |= measured.was_moving;
  reading_.swapped_bytes += process->swapped_bytes;
  reading_.huge_page_bytes += process->huge_page_bytes;
  reading_.hugetlb_bytes =
      std::max(reading_.hugetlb_bytes, process->hugetlb_bytes);
  was_denied_memory_ |= process->memory == nullptr;
}

absl::Status Reader::Merge(const LedgerFile& ledger, Snapshot& snapshot) {
  std::vector<SnapshotMerger::NewFrame> fresh = merger_.Add(snapshot);
  if (snapshot.failed() || reading_.snapshot.failed()) return OutOfMemory();
  const int64_t start = std::clamp<int64_t>(
      snapshot.header.process.start_monotonic_nanos, 0, reading_.now_nanos);
  reading_.site_starts.resize(
      reading_.snapshot.sites.size(),
      added_ == 1 ? 0
                  : start + std::max(kNanosPerSecond,
                                     (reading_.now_nanos - start) / 10));
  std::vector<Frame> frames;
  frames.reserve(fresh.size());
  for (const SnapshotMerger::NewFrame& frame : fresh)
    frames.push_back(frame.original);
  const absl::StatusOr<NameCache::Names> names =
      names_.NameFrames(ledger, snapshot, frames);
  if (names.ok()) named_.push_back({*names, std::move(fresh)});
  return names.status();
}

absl::Status Reader::Add(const ListedProcess& process,
                         const LedgerFile* ledger) {
  Snapshot snapshot;
  if (ledger != nullptr) {
    absl::Status status = ledger->TakeSnapshot(
        snapshot, {.samples = is_tree_ || depth_ != Depth::kSites,
                   .regions = depth_ != Depth::kSites});
    if (!status.ok()) return status;
    ResolveRegions(snapshot);
    reading_.has_cleaned_up |= snapshot.header.ending == Ending::kExit ||
                               snapshot.header.ending == Ending::kOwnSignal;
    reading_.now_nanos =
        std::max(reading_.now_nanos, ledger->MonotonicNow(snapshot.header));
    for (const Snapshot::Region& region : snapshot.regions) {
      reading_.now_nanos =
          std::max(reading_.now_nanos, region.birth_monotonic_nanos);
    }
  }
  ++added_;
  if (process.resident_bytes != 0) {
    reading_.resident_bytes = reading_.resident_bytes.value_or(0) +
                              static_cast<double>(process.resident_bytes);
    counted_.BeginProcess(
        {process.pid, process.parent_pid, parents_.contains(process.pid)});
    if (depth_ == Depth::kPages)
      Measure(static_cast<pid_t>(process.pid), snapshot);
  }
  if (ledger == nullptr) {
    ++reading_.processes_without_ledger;
    return absl::OkStatus();
  }
  if (is_tree_) return Merge(*ledger, snapshot);
  const absl::StatusOr<NameCache::Names> names =
      names_.NameFrames(*ledger, snapshot);
  reading_.names = names.value_or(nullptr);
  reading_.snapshot = std::move(snapshot);
  return names.status();
}

absl::StatusOr<Reading> Reader::Finish(const ListedProcess& root) && {
  Snapshot& snapshot = reading_.snapshot;
  if (reading_.names == nullptr) {
    const auto names = std::make_shared<FrameNames>(snapshot.frames);
    if (names->failed()) return OutOfMemory();
    for (const Named& named : named_) {
      for (const auto& [original, merged] : named.frames)
        names->CopyLines(merged, *named.names, original);
    }
    reading_.names = names;
  }
  SumRegions(snapshot);
  reading_.program = root.program;
  reading_.pid = root.pid;
  reading_.live = root.live;
  reading_.ended_by = EndedBy(root);
  reading_.processes = added_;
  if (!reading_.has_ledger()) {
    reading_.causes_of_no_ledger =
        CausesOfNoLedger(static_cast<pid_t>(root.pid));
  }
  if (reading_.accounts) {
    reading_.site_uses.resize(snapshot.sites.size());
    reading_.resident_bytes = reading_.accounts->total();
    reading_.huge_page_mode = HugePageMode();
  } else if (added_ > 1) {
    reading_.resident_bytes.reset();  // Its sum would repeat what is shared.
  }
  if (root.resident_bytes != 0 && depth_ != Depth::kSites) {
    reading_.cgroup = ReadCgroup(absl::StrCat("/proc/", root.pid, "/cgroup"));
    FindRoom(reading_);
  }

  std::vector<std::string>& notes = reading_.notes;
  if (unread_ != 0) {
    notes.push_back(absl::StrCat("The ledgers of ", unread_,
                                 " descendants could not be read."));
  }
  if (unmeasured_ != 0) {
    notes.push_back(absl::StrCat(
        added_ == 1
            ? "Its pages"
            : absl::StrCat("The pages of ", unmeasured_, " of the processes"),
        " could not be examined: ", obstacle_.message(),
        absl::IsPermissionDenied(obstacle_) ? ". Run as root." : "."));
  }
  if (added_ > 2 && counted_.has_guessed()) {
    notes.emplace_back(
        "Without CAP_SYS_ADMIN, pages that siblings share are matched by "
        "address, so the total may be low.");
  }
  if (was_denied_memory_) {
    notes.emplace_back(
        "Without permission to read its memory, free memory and stacks are "
        "estimated. Run as root for more.");
  }
  return std::move(reading_);
}

}  // namespace

std::string AsArguments(const TargetOptions& options) {
  return absl::StrCat(
      options.tree ? "--tree " : "",
      options.ledger_dir.empty()
          ? ""
          : "--ledger-dir " + ShellQuote(options.ledger_dir) + " ",
      ShellQuote(options.target));
}

SymbolizerOptions NamingFor(const TargetOptions& options) {
  return {.dwarf = !options.no_dwarf,
          .search = options.search,
          .progress = ShowProgress,
          .warn = Warn};
}

absl::StatusOr<Reading> ReadProfileFile(const std::string& path,
                                        const TargetOptions& options) {
  Symbolizer symbolizer(NamingFor(options));
  absl::StatusOr<Reading> reading = ReadingOfFile(path, &symbolizer);
  if (reading.ok()) SelectLabels(options.labels, options.by_label, *reading);
  return reading;
}

bool IsProfileFile(const std::string& target) {
  std::array<char, 2> start = {};
  std::error_code ignored;
  if (std::filesystem::is_regular_file(target, ignored))
    std::ifstream(target).read(start.data(), start.size());
  return target.ends_with(".pb.gz") || target.ends_with(".pb") ||
         start == std::array{'\x1f', '\x8b'};
}

Service::Service(std::shared_ptr<const LedgerFile> ledger)
    : ledger_(std::move(ledger)) {}

absl::StatusOr<Service> Service::Open(const TargetOptions& options,
                                      bool needs_ledger) {
  if (IsProfileFile(options.target)) {
    return absl::InvalidArgumentError(
        options.target +
        " is a profile, which `heapsift top`, `heapsift report` and pprof "
        "read; this command needs a process or a ledger");
  }
  const absl::StatusOr<ResolvedName> resolved =
      ResolveName(options.target, options.ledger_dir, options.tree);
  if (!resolved.ok()) return resolved.status();
  const auto& [target, remark, lost_parent] = *resolved;
  if (!remark.empty()) PrintMessage(remark);
  Service service;
  service.options_ = options;
  service.lost_parent_ = lost_parent;
  if (lost_parent) return service;
  absl::StatusOr<LedgerFile> ledger = OpenLedger(target, options.ledger_dir);
  if (ledger.ok()) {
    service.ledger_ = std::make_shared<const LedgerFile>(*std::move(ledger));
    // Only its name leads to a process whose mappings are hidden from us.
    if (!absl::SimpleAtoi(target, &service.pid_)) service.pid_ = 0;
    return service;
  }
  if (!absl::IsFailedPrecondition(ledger.status()) ||
      !absl::SimpleAtoi(target, &service.pid_)) {
    return ledger.status();
  }
  if (!needs_ledger && InspectProcess(service.pid_).state == Running::kNoLedger)
    return service;
  // The first process may be a wrapper, or a parent that allocates little.
  if (options.tree &&
      std::ranges::any_of(
          DescendantsOf(ListingWithoutLedger(service.pid_), options.ledger_dir),
          [](const ListedProcess& process) {
            return process.header.has_value();
          })) {
    return service;
  }
  return ledger.status();
}

absl::StatusOr<Reading> Service::Read(Depth depth, NameCache& names) const {
  for (int retries = 2;; --retries) {
    absl::StatusOr<Reading> reading = ReadOnce(depth, names);
    if (!reading.ok() || !reading->was_moving || retries == 0) return reading;
  }
}

absl::StatusOr<Reading> Service::ReadGrowth(NameCache& names) const {
  absl::StatusOr<Reading> reading = Read(Depth::kSamples, names);
  if (reading.ok() && reading->live && !Explanation(*reading).Growing().empty())
    return Read(Depth::kPages, names);
  return reading;
}

absl::StatusOr<Reading> Service::ReadInFull(NameCache& names) const {
  absl::StatusOr<Reading> reading = Read(Depth::kPages, names);
  if (!reading.ok() || options_.tree) return reading;
  const auto profiled = std::ranges::count_if(
      DescendantsOf(
          ledger_ != nullptr ? ListingOf(*ledger_) : ListingWithoutLedger(pid_),
          options_.ledger_dir),
      [](const ListedProcess& process) {
        return process.header.has_value() ||
               InspectProcess(process.pid).state == Running::kNoLedger;
      });
  if (profiled != 0) {
    reading->notes.push_back(absl::StrCat(
        "This leaves out its ",
        FormatCount(static_cast<double>(profiled), "profiled descendant"),
        "; add --tree for the whole service."));
  }
  return reading;
}

absl::StatusOr<Reading> Service::ReadOnce(Depth depth, NameCache& names) const {
  ListedProcess root = lost_parent_         ? *lost_parent_
                       : ledger_ != nullptr ? ListingOf(*ledger_)
                                            : ListingWithoutLedger(pid_);
  if (root.live && root.resident_bytes == 0 && pid_ != 0 &&
      InspectProcess(pid_).state == Running::kHidden) {
    root.resident_bytes = ResidentBytesOf(ProcDirectory(pid_));
  }
  if (ledger_ == nullptr) root.live = root.resident_bytes != 0;
  const std::vector<ListedProcess> descendants =
      options_.tree ? DescendantsOf(root, options_.ledger_dir)
                    : std::vector<ListedProcess>();
  Reader reader(depth, options_.tree, names);
  for (const ListedProcess& process : descendants)
    reader.NoteParent(process.parent_pid);
  if (absl::Status status = reader.Add(root, ledger_.get()); !status.ok())
    return status;
  for (const ListedProcess& process : descendants) {
    if (!process.header) {
      reader.Add(process, nullptr).IgnoreError();
      continue;
    }
    const absl::StatusOr<LedgerFile> ledger =
        process.resident_bytes != 0
            ? InspectProcess(process.pid).ledger
            : OpenLedger(process.path, options_.ledger_dir);
    const absl::Status status =
        ledger.ok() ? reader.Add(process, &*ledger) : ledger.status();
    if (absl::IsResourceExhausted(status)) return status;
    // One that has just ended is no loss.
    if (!status.ok() && !absl::IsNotFound(status)) reader.NoteUnread();
  }
  absl::StatusOr<Reading> reading = std::move(reader).Finish(root);
  if (reading.ok()) SelectLabels(options_.labels, options_.by_label, *reading);
  return reading;
}

}  // namespace heapsift::cli

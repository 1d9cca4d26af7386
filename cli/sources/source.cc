#include "cli/sources/source.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "cli/sources/ledger_search.h"
#include "cli/sources/profile_capture.h"
#include "cli/sources/targets.h"
#include "cli/system/oom_kills.h"
#include "cli/system/proc.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

void NoteKilled(const std::vector<ListedProcess>& children, Capture& capture) {
  if (children.empty()) return;
  const std::optional<OomKill> kill = FindOomKill(*children.back().header, "");
  capture.obstacles.push_back(
      Fact{FactId::kChildrenKilled,
           {{"count", static_cast<double>(children.size())},
            {"pid", static_cast<double>(children.back().pid)}}}
          .AddIf(kill && kill->witness == OomKill::kKernelLog, "oom", 1.0));
}

// A ledger may have been copied from the usual directory, or written in another
// with those of its descendants. Empty for the usual one.
std::string DirectoryOfTree(const ListedProcess& root,
                            const std::string& path) {
  std::error_code ignored;
  const std::string own =
      std::filesystem::absolute(path, ignored).parent_path();
  return DescendantsOf(root, own).size() > DescendantsOf(root, "").size() ? own
                                                                          : "";
}

}  // namespace

absl::StatusOr<Source> Source::Open(const TargetOptions& options,
                                    bool needs_ledger) {
  Source source;
  source.options_ = options;
  source.is_profile_ = IsProfileFile(options.target);
  if (source.is_profile_) return source;

  const absl::StatusOr<ResolvedName> resolved =
      ResolveName(options.target, options.ledger_dir, options.tree);
  if (!resolved.ok()) return resolved.status();
  const auto& [target, remark, lost_parent] = *resolved;
  if (!remark.empty()) PrintMessage(remark);
  source.lost_parent_ = lost_parent;
  if (lost_parent) return source;
  absl::StatusOr<LedgerFile> ledger = OpenLedger(target, options.ledger_dir);
  if (ledger.ok()) {
    source.ledger_ = std::make_shared<const LedgerFile>(*std::move(ledger));
    // Only its name leads to a process whose mappings are hidden from us.
    if (!absl::SimpleAtoi(target, &source.pid_)) source.pid_ = 0;
    if (options.tree && options.ledger_dir.empty() && source.pid_ == 0)
      source.options_.ledger_dir = DirectoryOfTree(source.Root(), target);
    return source;
  }
  if (!absl::IsFailedPrecondition(ledger.status()) ||
      !absl::SimpleAtoi(target, &source.pid_)) {
    return ledger.status();
  }
  // A thread of the kernel has no memory to explain.
  if (!needs_ledger && ListingWithoutLedger(source.pid_).resident_bytes != 0) {
    // It may be a thread's.
    source.pid_ = ResolveRunning(target).value_or(source.pid_);
    return source;
  }
  // The first process may be a wrapper, or a parent that allocates little.
  if (options.tree &&
      std::ranges::any_of(
          DescendantsOf(ListingWithoutLedger(source.pid_), options.ledger_dir),
          [](const ListedProcess& process) {
            return process.header.has_value();
          })) {
    return source;
  }
  return ledger.status();
}

ListedProcess Source::Root() const {
  ListedProcess root = lost_parent_         ? *lost_parent_
                       : ledger_ != nullptr ? ListingOf(*ledger_)
                                            : ListingWithoutLedger(pid_);
  if (root.live && root.resident_bytes == 0 && pid_ != 0 &&
      InspectProcess(pid_).state == Running::kHidden) {
    root.resident_bytes = ResidenceOf(ProcDirectory(pid_)).bytes;
  }
  if (ledger_ == nullptr) root.live = root.resident_bytes != 0;
  return root;
}

absl::Status Source::AddDescendant(const ListedProcess& process,
                                   CaptureBuilder& builder) const {
  if (!process.header) return builder.Add(process, nullptr);
  const absl::StatusOr<LedgerFile> ledger =
      process.resident_bytes != 0
          ? InspectProcess(process.pid).ledger
          : OpenLedger(process.path, options_.ledger_dir);
  absl::Status status =
      ledger.ok() ? builder.Add(process, &*ledger) : ledger.status();
  if (absl::IsResourceExhausted(status)) return status;
  // One that has just ended is no loss.
  if (!status.ok() && !absl::IsNotFound(status)) builder.NoteUnread();
  return absl::OkStatus();
}

absl::StatusOr<Capture> Source::Read(Depth depth, NameCache& names,
                                     HolderSearch search) const {
  if (is_profile_) return CaptureProfile(options_.target, &names);
  for (int retries = 2;; --retries) {
    const ListedProcess root = Root();
    const std::vector<ListedProcess> descendants =
        options_.tree ? DescendantsOf(root, options_.ledger_dir)
                      : std::vector<ListedProcess>();
    std::set<uint64_t> parents;
    for (const ListedProcess& process : descendants)
      parents.insert(process.parent_pid);
    CaptureBuilder builder(depth, search, std::move(parents), names);
    absl::Status status = builder.Add(root, ledger_.get());
    for (size_t i = 0; i < descendants.size() && status.ok(); ++i)
      status = AddDescendant(descendants[i], builder);
    if (!status.ok()) return status;
    if (builder.was_moving() && retries != 0) continue;
    absl::StatusOr<Capture> capture = std::move(builder).Finish();
    if (capture.ok()) capture->is_tree = options_.tree;
    return capture;
  }
}

absl::StatusOr<Capture> Source::ReadInFull(NameCache& names,
                                           HolderSearch search) const {
  absl::StatusOr<Capture> capture = Read(Depth::kPages, names, search);
  if (!capture.ok() || is_profile_) return capture;
  // A service that replaces its killed workers can look well.
  if (capture->root().live)
    NoteKilled(KilledChildrenOf(Root(), options_.ledger_dir), *capture);
  if (options_.tree || capture->root().is_copy) return capture;
  const auto profiled = std::ranges::count_if(
      DescendantsOf(Root(), options_.ledger_dir),
      [](const ListedProcess& process) {
        return process.header.has_value() ||
               InspectProcess(process.pid).state == Running::kNoLedger;
      });
  if (profiled != 0) {
    capture->obstacles.push_back({FactId::kDescendantsLeftOut,
                                  {{"count", static_cast<double>(profiled)}}});
  }
  return capture;
}

}  // namespace heapsift::cli

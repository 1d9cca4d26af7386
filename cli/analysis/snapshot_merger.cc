#include "cli/analysis/snapshot_merger.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"

namespace heapsift::cli {
namespace {

template <typename T, typename Predicate>
void EraseIf(ScratchVector<T>& values, Predicate predicate) {
  values.Resize(std::remove_if(values.begin(), values.end(), predicate) -
                values.begin());
}

}  // namespace

void SnapshotMerger::DropInherited(Snapshot& one) {
  const auto is_repeat = [&](const auto& block) {
    const bool is_new =
        blocks_
            .emplace(block.address, block.size, block.birth_monotonic_nanos,
                     block.generation)
            .second;
    return !is_new && block.generation < one.header.process.first_generation;
  };
  const size_t count = one.samples.size();
  EraseIf(one.samples, is_repeat);
  EraseIf(one.regions, is_repeat);
  if (one.samples.size() != count) {
    CountOnlySamples(one, [](const Snapshot::Sample&) { return true; });
  }
}

void SnapshotMerger::DropInheritedTotals(Snapshot& one) {
  std::vector<Amount> repeated;
  double sum = 0;
  const ProcessIdentity& process = one.header.process;
  const bool is_first_heir = !allocated_.contains(process.parent_pid);
  Allocated& parents = allocated_[process.parent_pid];
  Allocated own;
  for (const Snapshot::Site& site : one.sites) {
    const std::pair key(site.id, HashWords(one.Frames(one.stacks[site.stack]),
                                           site.size_class));
    own[key] = site.allocated;
    const Amount earlier =
        site.kind == SiteKind::kMalloc && parents.contains(key) ? parents[key]
                                                                : Amount();
    repeated.push_back(earlier.bytes < site.allocated.bytes ? earlier
                                                            : site.allocated);
    sum += static_cast<double>(repeated.back().bytes);
  }
  if (is_first_heir) parents = own;
  allocated_[process.pid] = std::move(own);
  if (sum == 0) return;
  const double share = std::min(
      1.0, static_cast<double>(one.header.process.inherited_bytes) / sum);
  const auto deduct = [&](int64_t& total, int64_t part, int64_t live) {
    total = std::max<int64_t>(
        live, total - std::llround(share * static_cast<double>(part)));
  };
  for (size_t i = 0; i < repeated.size(); ++i) {
    Snapshot::Site& site = one.sites[i];
    deduct(site.allocated.objects, repeated[i].objects, site.live.objects);
    deduct(site.allocated.bytes, repeated[i].bytes, site.live.bytes);
  }
}

std::map<ModuleId, ModuleId> SnapshotMerger::AddModules(const Snapshot& one) {
  std::map<ModuleId, ModuleId> ids = {{kSyntheticModule, kSyntheticModule}};
  for (Snapshot::Module module : one.modules) {
    const std::string_view path = one.Path(module);
    ModuleId& id = modules_[{std::string(path), std::string(module.build_id()),
                             module.bias}];
    // Past that, frames have no module and so no name.
    if (id == kNoModule && merged_.modules.size() + 1 < kSyntheticModule) {
      id = merged_.modules.size() + 1;
      ids[std::exchange(module.id, id)] = id;
      module.is_executable &= is_first_;
      merged_.AddModule(module, path);
    } else {
      ids[module.id] = id;
    }
  }
  return ids;
}

std::map<uint32_t, uint32_t> SnapshotMerger::AddLabels(const Snapshot& one) {
  std::map<uint32_t, uint32_t> ids;
  for (const Snapshot::Label& label : one.labels) {
    uint32_t& id = ids[label.label_set];
    if (id == 0) id = merged_.labels.size() + 1;
    merged_.labels.push_back({id, merged_.AddText(one.Text(label.key)),
                              merged_.AddText(one.Text(label.value))});
  }
  return ids;
}

// The peak stays the first process's: the others' came at other times.
void SnapshotMerger::AddHeader(const LedgerHeader& header) {
  LedgerHeader& sum = merged_.header;
  if (std::exchange(is_first_, false)) {
    sum = header;
    return;
  }
  sum.missing_bytes += header.missing_bytes;
  sum.losses.thinnings += header.losses.thinnings;
  sum.losses.missed_samples += header.losses.missed_samples;
  sum.losses.unknown_modules += header.losses.unknown_modules;
  sum.runtimes.python_state =
      std::max(sum.runtimes.python_state, header.runtimes.python_state);
  sum.runtimes.python_version =
      std::max(sum.runtimes.python_version, header.runtimes.python_version);
  sum.runtimes.missed_names += header.runtimes.missed_names;
  sum.runtimes.missed_labels += header.runtimes.missed_labels;
  sum.notices.unhooked_functions |= header.notices.unhooked_functions;
  sum.notices.failed_allocations += header.notices.failed_allocations;
  sum.host.missed_regions += header.host.missed_regions;
  sum.settings.widened_interval =
      std::max(sum.settings.widened_interval, header.settings.widened_interval);
  sum.totals.samples += header.totals.samples;
  sum.totals.allocated_bytes +=
      header.totals.allocated_bytes -
      std::min(header.totals.allocated_bytes, header.process.inherited_bytes);
}

void SnapshotMerger::AddLastFailure(const Snapshot& one, size_t first_stack) {
  const v2::Notices& own = one.header.notices;
  v2::Notices& last = merged_.header.notices;
  if (own.failed_allocations == 0 ||
      own.last_failure_monotonic_nanos < last.last_failure_monotonic_nanos) {
    return;
  }
  last.last_failure_monotonic_nanos = own.last_failure_monotonic_nanos;
  last.last_failure_size = own.last_failure_size;
  merged_.failure_stack = one.failure_stack;
  if (one.failure_stack) *merged_.failure_stack += first_stack;
}

std::vector<SnapshotMerger::NewFrame> SnapshotMerger::Add(Snapshot& one) {
  DropInherited(one);
  DropInheritedTotals(one);
  // What a child inherited is part of its parent's peak.
  for (Snapshot::Site& site : one.sites) {
    if (site.allocated.bytes < site.at_peak.bytes && !is_first_)
      site.at_peak = site.allocated;
  }
  std::map<ModuleId, ModuleId> module_ids = AddModules(one);
  AddHeader(one.header);

  std::vector<NewFrame> fresh;
  const size_t first_frame = merged_.frames.size();
  for (const Frame original : one.frames) {
    const Frame frame =
        MakeFrame(module_ids[FrameModule(original)], FrameAddress(original));
    merged_.frames.push_back(frame);
    if (frames_.insert(frame).second) fresh.push_back({original, frame});
  }
  const size_t first_stack = merged_.stacks.size();
  for (Snapshot::Stack stack : one.stacks) {
    stack.first_frame += first_frame;
    merged_.stacks.push_back(stack);
  }
  AddLastFailure(one, first_stack);
  std::map<uint32_t, uint32_t> label_sets = AddLabels(one);
  const size_t first_site = merged_.sites.size();
  const uint64_t process =
      Mix(one.header.process.pid) ^ one.header.process.start_nanos;
  for (Snapshot::Site site : one.sites) {
    site.id = Mix(process + site.id);
    site.stack += first_stack;
    site.label_set = label_sets[site.label_set];
    merged_.sites.push_back(site);
  }
  for (Snapshot::Sample sample : one.samples) {
    sample.site += first_site;
    merged_.samples.push_back(sample);
  }
  for (Snapshot::Region region : one.regions) {
    region.site += first_site;
    merged_.regions.push_back(region);
  }
  for (Snapshot::HistoryPoint point : one.history) {
    if (point.site_id == 0) continue;
    point.site_id = Mix(process + point.site_id);
    merged_.history.push_back(point);
  }
  return fresh;
}

}  // namespace heapsift::cli

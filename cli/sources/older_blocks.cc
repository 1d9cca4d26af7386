#include "cli/sources/older_blocks.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <new>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "base/system.h"
#include "cli/layout/loaded_modules.h"
#include "cli/layout/regions.h"
#include "cli/layout/survey.h"
#include "cli/sources/readings.h"
#include "cli/system/proc.h"
#include "runtimes/python/layout.h"

namespace heapsift::cli {
namespace {

// Of python3.11 or libpython3.11.so, and 0 for any other, such as python3.14t.
uint64_t PythonVersionIn(std::string_view name) {
  constexpr std::string_view kStart = "python3.";
  if (name.starts_with("lib")) name.remove_prefix(3);
  if (!name.starts_with(kStart)) return 0;
  uint64_t minor = 0;
  const char* end =
      std::from_chars(name.begin() + kStart.size(), name.end(), minor).ptr;
  return end == name.end() || *end == '.' ? RuntimeVersion(3, minor) : 0;
}

}  // namespace

LedgerHeader HeaderWithoutLedger(pid_t pid) {
  LedgerHeader header;
  std::vector<std::string> mapped;
  for (const Area& area : ReadAreas(pid).value_or(std::vector<Area>())) {
    if (area.executable) mapped.emplace_back(BaseName(area.name));
  }
  // A plugin's allocator comes after libc, and is not the program's malloc.
  // Where that order is not known, libc is the last resort.
  std::ranges::stable_sort(mapped, {}, [](const std::string& name) {
    return AllocatorIn(name) == AllocatorKind::kGlibc;
  });
  std::vector<std::string> names = LibrariesInOrder(ProcDirectory(pid));
  names.insert(names.end(), mapped.begin(), mapped.end());
  for (const std::string& name : names) {
    if (header.host.allocator == AllocatorKind::kOther)
      header.host.allocator = AllocatorIn(name);
    if (const uint64_t version = PythonVersionIn(name);
        PythonLayoutFor(version) != nullptr) {
      header.reports[kPythonId] = {
          version, static_cast<uint64_t>(RuntimeState::kHooked), 0};
    }
  }
  return header;
}

std::shared_ptr<const Survey> SurveyProcess(pid_t pid, const LedgerFile* ledger,
                                            const ScanBudget& budget) {
  Snapshot snapshot;
  if (ledger == nullptr) {
    snapshot.header = HeaderWithoutLedger(pid);
  } else if (!ledger->TakeSnapshot(snapshot, {.samples = true, .regions = true})
                  .ok()) {
    return nullptr;
  }
  ResolveRegions(snapshot);
  const absl::StatusOr<ProcessImage> image = ImageWithMemory(pid);
  if (!image.ok()) return nullptr;
  constexpr int64_t kBetweenReadings = kNanosPerSecond / 4;
  std::vector<KernelReading> readings;
  int64_t next_reading = 0;
  // Under a limit on our address space, the rest of the answer still stands.
  try {
    absl::StatusOr<Survey> survey =
        SurveyBlocks(*image, snapshot, [&](double /*share*/, size_t bytes) {
          if (const int64_t now = ClockNanos(CLOCK_MONOTONIC);
              now > next_reading) {
            next_reading = now + kBetweenReadings;
            if (const auto reading = ReadKernel(pid))
              readings.push_back(*reading);
          }
          return budget.Check(bytes);
        });
    if (survey.ok()) survey->readings = std::move(readings);
    return survey.ok() ? std::make_shared<const Survey>(*std::move(survey))
                       : nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

double DropUnseenFrees(const Survey& survey, Snapshot& snapshot) {
  const auto is_freed = [&](const Snapshot::Sample& sample) {
    return survey.freed.contains(
        {sample.address, sample.birth_monotonic_nanos});
  };
  // A busy heap is misread here and there, so a few in a site prove nothing.
  constexpr double kLeastShare = 0.25;
  std::map<uint32_t, double> freed;
  for (const Snapshot::Sample& sample : snapshot.samples) {
    if (is_freed(sample)) freed[sample.site] += BytesOf(sample);
  }
  std::erase_if(freed, [&](const auto& site) {
    return site.second <
           kLeastShare *
               static_cast<double>(snapshot.sites[site.first].live.bytes);
  });
  double bytes = 0;
  std::set<uint64_t> ids = {0};
  for (const auto& [site, of_site] : freed) {
    bytes += of_site;
    ids.insert(snapshot.sites[site].id);
  }
  if (bytes == 0) return 0;
  snapshot.samples.EraseIf([&](const Snapshot::Sample& sample) {
    return freed.contains(sample.site) && is_freed(sample);
  });
  CountOnlySamples(snapshot, [](const Snapshot::Sample&) { return true; });
  // Their histories, and the heap's, have counted those.
  snapshot.history.EraseIf([&](const Snapshot::HistoryPoint& point) {
    return ids.contains(point.site_id);
  });
  HeapTotals& totals = snapshot.header.totals;
  totals.live_bytes -=
      std::min(totals.live_bytes, static_cast<uint64_t>(bytes));
  totals.peak_bytes = 0;
  return bytes;
}

}  // namespace heapsift::cli

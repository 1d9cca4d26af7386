#include "profiler/snapshot/snapshot.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"

namespace heapsift {
namespace {

// Rounds at a threshold that is random across sites, so that fractions do not
// add up to a bias, but fixed for each, so that a growing total never falls.
int64_t Round(double value, uint64_t site_id) {
  // No real total comes near, and a sum of two cannot overflow.
  constexpr double kLargest = 0x1p61;
  value = std::min(value, kLargest);
  const auto whole = static_cast<int64_t>(value);
  const double threshold = static_cast<double>(Mix(site_id) >> 11) * 0x1p-53;
  return whole + (value - static_cast<double>(whole) > threshold ? 1 : 0);
}

}  // namespace

Snapshot::String Snapshot::AddText(std::string_view string) {
  const size_t offset = text.size();
  return text.Append({string.data(), string.size()})
             ? String{offset, string.size()}
             : String{};
}

void Snapshot::AddModule(Module module, std::string_view path) {
  module.path = AddText(path);
  if (modules.push_back(module) && module.is_executable) {
    std::swap(modules[0], modules[modules.size() - 1]);
  }
}

uint32_t Snapshot::AddStack(const StackTrace& trace) {
  const Stack stack = {trace.end, static_cast<uint16_t>(trace.frames.size()),
                       frames.size()};
  if (frames.Append(trace.frames)) stacks.push_back(stack);
  return stacks.size() - 1;
}

Snapshot::Site* Snapshot::CatchAllSite(StackEnd end) {
  Site* found = std::ranges::find_if(sites, [&](const Site& site) {
    return stacks[site.stack].end == end && stacks[site.stack].depth == 0;
  });
  if (found != sites.end()) return found;
  const Site site = {.id = UINT64_MAX - static_cast<uint64_t>(end),
                     .stack = AddStack({{}, end})};
  return !failed() && sites.push_back(site) ? sites.end() - 1 : nullptr;
}

bool Snapshot::failed() const {
  return modules.failed() || stacks.failed() || sites.failed() ||
         samples.failed() || regions.failed() || synthetic_frames.failed() ||
         labels.failed() || history.failed() || frames.failed() ||
         text.failed();
}

Amount RoundForSite(double objects, double bytes, uint64_t site_id) {
  return {Round(objects, site_id), Round(bytes, site_id)};
}

Amount RoundForSite(Weight weight, uint64_t site_id) {
  const auto to_double = [](uint64_t fixed_point) {
    return static_cast<double>(
               std::max<int64_t>(static_cast<int64_t>(fixed_point), 0)) /
           Weight::kOne;
  };
  return RoundForSite(to_double(weight.objects), to_double(weight.bytes),
                      site_id);
}

bool CountOnlySamples(Snapshot& snapshot,
                      absl::FunctionRef<bool(const Snapshot::Sample&)> counts) {
  ScratchVector<Weight> sums;
  if (!sums.Resize(snapshot.sites.size())) return false;
  for (const Snapshot::Sample& sample : snapshot.samples) {
    if (!counts(sample)) continue;
    sums[sample.site].objects += sample.weight.objects;
    sums[sample.site].bytes += sample.weight.bytes;
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    // A slot may be newer than its site's counters.
    Amount& live = snapshot.sites[i].live;
    const Amount chosen = RoundForSite(sums[i], snapshot.sites[i].id);
    live = {std::min(live.objects, chosen.objects),
            std::min(live.bytes, chosen.bytes)};
  }
  return true;
}

}  // namespace heapsift

#include "cli/commands/run/run_json.h"

#include <cstdint>

#include "absl/strings/numbers.h"
#include "cli/analysis/explanation.h"
#include "cli/json/values.h"

namespace heapsift::cli {
namespace {

constexpr size_t kMostListedSites = 20;

Json ProcessJson(const ProfileName& name) {
  uint64_t pid = 0;
  const bool is_number = absl::SimpleAtoi(name.pid, &pid);
  return {{"program", name.program}, {"pid", If(is_number, pid)}};
}

Json ViolationJson(const Violation& violation) {
  Json json = ProcessJson(violation.process);
  json.update({{"kind", violation.is_peak ? "peak" : "leak"},
               {"bytes", Whole(violation.bytes)},
               {"limit", violation.limit},
               {"sites", Json::array()}});
  for (const Violation::Site& site : violation.sites) {
    Json frames = Json::array();
    for (const Call& call : site.calls) frames.push_back(FrameJson(call));
    json["sites"].push_back({{"bytes", Whole(site.bytes)},
                             {"count", Whole(site.blocks)},
                             {"frames", frames}});
  }
  return json;
}

Json GateJson(const GateResult& gate) {
  Json violations = Json::array();
  for (const Violation& violation : gate.violations)
    violations.push_back(ViolationJson(violation));
  return {{"passed", gate.is_complete && gate.violations.empty()},
          {"violations", violations},
          {"notes", gate.notes}};
}

Json SitesJson(const absl::StatusOr<Reading>& reading) {
  Json sites = Json::array();
  if (!reading.ok()) return sites;
  const Explanation explanation(*reading);
  for (const Finding& finding : explanation.findings) {
    if (finding.requested > 0 && sites.size() < kMostListedSites)
      sites.push_back(SiteJson(explanation, finding));
  }
  return sites;
}

}  // namespace

std::string RunAsJson(int status, const ChildResult& child,
                      const std::vector<ProfileDigest>& profiles,
                      ProfileOpener open, const GateResult* gate) {
  Json files = Json::array();
  for (const ProfileDigest& profile : profiles) {
    files.push_back(ProcessJson(profile.name));
    files.back().update({{"reason", profile.name.reason},
                         {"path", profile.path},
                         {"in_use", Whole(profile.in_use)},
                         {"allocated", Whole(profile.allocated)}});
  }
  return Print(
      {{"status", status},
       {"command_status", child.status},
       {"signal", If(child.signal != 0, child.signal)},
       {"gate", gate != nullptr ? GateJson(*gate) : Json()},
       {"profiles", files},
       {"sites", profiles.empty() ? Json::array()
                                  : SitesJson(open(profiles.front().path))}});
}

}  // namespace heapsift::cli

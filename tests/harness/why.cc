#include "tests/harness/why.h"

#include <algorithm>

#include "tests/harness/files.h"

namespace heapsift::test {
namespace {

Command AskAbout(pid_t pid, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"why", std::to_string(pid), "--json"});
  return HeapsiftCommand(flags);
}

}  // namespace

Command HeapsiftCommand(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), Runfile("cli/heapsift"));
  return {.argv = arguments};
}

Why::Why(const Command& command)
    : json_(nlohmann::json::parse(OutputOf(command))) {}

Why::Why(pid_t pid, std::vector<std::string> flags)
    : Why(AskAbout(pid, std::move(flags))) {}

std::vector<nlohmann::json> Why::SitesUnder(const std::string& function) const {
  std::vector<nlohmann::json> sites;
  for (const nlohmann::json& site : json_.at("sites")) {
    if (std::ranges::any_of(site.at("frames"),
                            [&](const nlohmann::json& frame) {
                              return frame.at("function") == function;
                            })) {
      sites.push_back(site);
    }
  }
  return sites;
}

double Why::Under(const std::string& function, const std::string& key) const {
  double sum = 0;
  for (const nlohmann::json& site : SitesUnder(function))
    sum += site.at(key).get<double>();
  return sum;
}

std::vector<std::string> Why::FactIds() const {
  std::vector<std::string> ids;
  for (const nlohmann::json& fact : json_.at("facts"))
    ids.push_back(fact.at("id"));
  return ids;
}

std::string Why::Summary() const {
  nlohmann::json summary = json_;
  for (nlohmann::json& site : summary.at("sites")) {
    site["frames"] =
        nlohmann::json(site.at("frames").at(site.at("lead").get<size_t>()));
  }
  return summary.dump().substr(0, 1500);
}

}  // namespace heapsift::test

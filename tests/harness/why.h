// Runs `heapsift why`, and reads its JSON.

#ifndef TESTS_HARNESS_WHY_H_
#define TESTS_HARNESS_WHY_H_

#include <sys/types.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace heapsift::test {

inline constexpr double kMebibyte = 1 << 20;

// The real command, with these arguments.
Command HeapsiftCommand(std::vector<std::string> arguments);

class Why {
 public:
  // Throws unless the command succeeds.
  explicit Why(const Command& command);
  explicit Why(pid_t pid, std::vector<std::string> flags = {});

  const nlohmann::json& operator[](const std::string& key) const {
    return json_.at(key);
  }
  double Rss() const { return json_.at("rss"); }
  double Part(const std::string& name) const {
    return json_.at("memory").at(name);
  }
  // The sites that have `function` in their stack, and the sum of one key.
  std::vector<nlohmann::json> SitesUnder(const std::string& function) const;
  double Under(const std::string& function,
               const std::string& key = "bytes") const;
  std::vector<std::string> FactIds() const;
  // Without the stacks, for the message of a failure.
  std::string Summary() const;

 private:
  nlohmann::json json_;
};

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_WHY_H_

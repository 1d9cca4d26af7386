// The JSON that commands print. Sizes are in bytes and times in seconds, and
// what cannot be known is null.

#ifndef HEAPSIFT_CLI_JSON_JSON_H_
#define HEAPSIFT_CLI_JSON_JSON_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cli/analysis/explanation.h"
#include "cli/ledgers/listing.h"

namespace heapsift::cli {

nlohmann::ordered_json ExplanationJson(const Explanation& explanation,
                                       const std::string& target,
                                       size_t most_sites);

// Each ends with a line break.
std::string ExplanationAsJson(const Explanation& explanation,
                              const std::string& target, size_t most_sites);
std::string ProcessesAsJson(const std::vector<ListedProcess>& processes);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_JSON_JSON_H_

// The JSON that commands print. Sizes are in bytes and times in seconds, and
// what cannot be known is null.

#ifndef HEAPSIFT_CLI_RENDER_JSON_H_
#define HEAPSIFT_CLI_RENDER_JSON_H_

#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "cli/analysis/churn.h"
#include "cli/analysis/explanation.h"

namespace heapsift::cli {

using Json = nlohmann::ordered_json;

// Escaped, so that a name cannot drive a terminal. It ends with a line break.
std::string Print(const Json& json);

int64_t Whole(double value);
double Tenths(double value);
Json WholeOrNull(std::optional<double> value);
// Null unless `known`.
Json If(bool known, Json value);

// `lead` is the position of the call that is there whatever its length.
Json FramesJson(const Calls& calls, size_t lead);
Json SiteJson(const Explanation& explanation, const Finding& finding);
// The same for each of the first few, with their rates.
Json BusyLinesJson(const Explanation& explanation, const BusyLines& busy,
                   size_t most_lines);

// `target` is as in Context.
Json ExplanationJson(const Explanation& explanation, const std::string& target,
                     size_t most_sites);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_RENDER_JSON_H_

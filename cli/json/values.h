// The parts that the commands' JSON is made of.

#ifndef HEAPSIFT_CLI_JSON_VALUES_H_
#define HEAPSIFT_CLI_JSON_VALUES_H_

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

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

Json LabelsJson(const LabelIndex::Bytes& bytes);
Json FrameJson(const Call& call);
Json SiteJson(const Explanation& explanation, const Finding& finding);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_JSON_VALUES_H_

#include "cli/launch/launch_options.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/parse.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

// Null if the library takes this variable, and else what it would take.
const char* Objection(const std::string& name, const std::string& value) {
  Options unused;
  return SetOption(unused, name, value);
}

absl::StatusOr<Variables> FlagVariables(const LaunchOptions& launch) {
  Variables variables;
  for (const auto& [flag, value] : launch.settings) {
    const char* accepted =
        TrimValue(value).empty() ? "a value" : Objection(flag->variable, value);
    if (accepted != nullptr) {
      const std::string names = absl::StrReplaceAll(flag->names, {{",", "/"}});
      // Only a path is mended by that prefix.
      return value.starts_with('~') &&
                     Objection(flag->variable, "./" + value) == nullptr
                 ? UnexpandedTilde(names, value)
                 : BadValue(names, value, accepted);
    }
    variables[flag->variable] = value;
  }
  return variables;
}

// Through the library's own reader, so that the two cannot disagree.
Options ReadAsTheLibrary(const Variables& environment,
                         BadVariables bad_variables) {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : environment) {
    if (name == kConfinedVariable) continue;
    if (bad_variables == BadVariables::kReport ||
        Objection(name, value) == nullptr) {
      assignments.push_back(absl::StrCat(name, "=", value));
    }
  }
  std::vector<const char*> pointers;
  pointers.reserve(assignments.size() + 1);
  for (const std::string& assignment : assignments) {
    pointers.push_back(assignment.c_str());
  }
  pointers.push_back(nullptr);
  Options options;
  ReadOptions(pointers.data(), options);
  return options;
}

}  // namespace

bool EnvironmentIsConfined() {
  const char* value = std::getenv(kConfinedVariable);
  return value != nullptr &&
         absl::StrCat(kConfinedVariable, "=", value) == kConfinedEntry;
}

absl::StatusOr<ResolvedOptions> ResolveOptions(const LaunchOptions& launch,
                                               BadVariables bad_variables) {
  const absl::StatusOr<Variables> flags = FlagVariables(launch);
  if (!flags.ok()) return flags.status();
  const absl::StatusOr<Allocator> allocator = ParseAllocator(launch.allocator);
  if (!allocator.ok()) return allocator.status();
  Variables environment = *flags;
  environment.merge(CurrentEnvironment());
  return ResolvedOptions{
      .library = ReadAsTheLibrary(environment, bad_variables),
      .allocator = *allocator,
      .flag_variables = *flags};
}

}  // namespace heapsift::cli

// LeakSanitizer's suppression files.

#ifndef HEAPSIFT_CLI_SOURCES_SUPPRESSIONS_H_
#define HEAPSIFT_CLI_SOURCES_SUPPRESSIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cli/model/stacks.h"

namespace heapsift::cli {

class Suppressions {
 public:
  // Each line is `leak:PATTERN`, a # comment, or empty. Errors name the line.
  static absl::StatusOr<Suppressions> Parse(const std::string& text);
  static absl::StatusOr<Suppressions> Read(const std::string& path);

  bool empty() const { return globs_.empty(); }
  // Says for each stack whether a pattern matches one of its functions, files
  // or modules, or the allocating function that it called.
  std::vector<bool> Match(const Stacks& stacks) const;

  // A pattern may match any part of `name`. In it, * stands for any text, and
  // ^ and $ for the name's start and end.
  bool MatchName(absl::string_view name) const;

 private:
  bool MatchCall(const Call& call) const;
  bool MatchAllocator(const std::string& symbol) const;

  std::vector<std::string> globs_;
};

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SOURCES_SUPPRESSIONS_H_

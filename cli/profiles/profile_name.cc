#include "cli/profiles/profile_name.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace heapsift::cli {

std::optional<ProfileName> ParseProfileName(const std::string& file_name) {
  absl::string_view stem = file_name;
  if (!absl::ConsumeSuffix(&stem, ".pb.gz")) return std::nullopt;
  // Count from the end: a program's name may hold dots, as python3.11 does.
  const std::vector<std::string> parts = absl::StrSplit(stem, '.');
  if (parts.size() < 5) return std::nullopt;
  const auto pid = parts.end() - 4;
  const auto reason = parts.end() - 1;
  const bool numeric = std::all_of(pid, reason, [](const std::string& part) {
    uint64_t number = 0;
    return absl::SimpleAtoi(part, &number);
  });
  int64_t start = 0;
  if (!numeric || !absl::SimpleAtoi(*(pid + 1), &start)) return std::nullopt;
  return ProfileName{absl::StrJoin(parts.begin(), pid, "."), *pid, *reason,
                     start};
}

}  // namespace heapsift::cli

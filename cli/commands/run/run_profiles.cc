#include "cli/commands/run/run_profiles.h"

#include <algorithm>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/profiles/profile_reader.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxInUseSites = 5;
constexpr size_t kMaxAllocatedSites = 3;

uint64_t RandomRunId() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

std::set<std::string> ListFiles(const std::string& directory) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error);
       entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->is_regular_file(error)) names.insert(entry->path().filename());
  }
  return names;
}

}  // namespace

RunProfiles::RunProfiles(std::string directory)
    : directory_(std::move(directory)),
      run_id_(RandomRunId()),
      older_files_(ListFiles(directory_)) {}

std::vector<ProfileDigest> RunProfiles::Collect() const {
  const std::string run_comment = absl::StrCat("run: ", run_id_);
  std::vector<ProfileDigest> digests;
  for (const std::string& file : ListFiles(directory_)) {
    const std::optional<ProfileName> name = ParseProfileName(file);
    if (!name || older_files_.contains(file)) continue;
    const std::string path = fs::path(directory_) / file;
    const absl::StatusOr<ParsedProfile> profile = ReadProfile(path);
    if (!profile.ok()) {
      PrintMessage(
          absl::StrCat("cannot read ", path, ": ", profile.status().message()));
      continue;
    }
    const std::vector<std::string>& comments = profile->comments;
    if (std::count(comments.begin(), comments.end(), run_comment) == 0) {
      continue;
    }
    const Snapshot& snapshot = profile->snapshot;
    const SiteNames names(snapshot, profile->names);
    digests.push_back(
        {.path = path,
         .name = *name,
         .in_use =
             RankSites(snapshot, names, &Snapshot::Site::live, kMaxInUseSites),
         .allocated = RankSites(snapshot, names, &Snapshot::Site::allocated,
                                kMaxAllocatedSites)});
  }
  return digests;
}

}  // namespace heapsift::cli

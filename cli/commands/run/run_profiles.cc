#include "cli/commands/run/run_profiles.h"

#include <algorithm>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/analysis/reading.h"
#include "cli/profiles/profile_output.h"
#include "cli/profiles/profile_reader.h"
#include "cli/profiles/rust_names.h"
#include "cli/text.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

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

bool HasRustNames(const FrameNames& names) {
  for (size_t i = 0; i < names.frames().size(); ++i) {
    if (!RustName(std::string(names.Function(i))).empty()) return true;
  }
  return false;
}

// The file stays as it is if that fails.
void MakeRustReadable(const std::string& path, Symbolizer& symbolizer) {
  const absl::StatusOr<std::string> profile =
      ReadWithRustNames(path, symbolizer);
  const absl::Status status =
      profile.ok() ? WriteToPath(path, *profile, AtomicFile::Readers::kOwner)
                   : profile.status();
  if (!status.ok()) PrintMessage(std::string(status.message()));
}

}  // namespace

RunProfiles::RunProfiles(std::string directory)
    : directory_(std::move(directory)),
      run_id_(RandomRunId()),
      older_files_(ListFiles(directory_)) {}

std::vector<ProfileDigest> RunProfiles::Collect(Symbolizer& symbolizer) {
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
      found_unreadable_ = true;
      continue;
    }
    const std::vector<std::string>& comments = profile->comments;
    if (std::count(comments.begin(), comments.end(), run_comment) == 0) {
      continue;
    }
    if (HasRustNames(profile->names)) MakeRustReadable(path, symbolizer);
    digests.push_back(
        {path, *name, HeapBytes(profile->snapshot, &Snapshot::Site::live),
         HeapBytes(profile->snapshot, &Snapshot::Site::allocated)});
  }
  return digests;
}

}  // namespace heapsift::cli

#include "cli/launch/preload.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

std::string PrependTo(const char* variable, const std::string& entry) {
  const char* existing = std::getenv(variable);
  if (existing == nullptr || *existing == '\0') return entry;
  return absl::StrCat(entry, ":", existing);
}

bool HoldsOtherLibraries(const fs::path& directory) {
  std::error_code error;
  for (fs::directory_iterator entry(directory, error);
       entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (absl::StrContains(name, ".so") &&
        !absl::StartsWith(name, "libheapsift")) {
      return true;
    }
  }
  return false;
}

absl::Status UnusablePath(const std::string& library,
                          absl::string_view culprit) {
  return absl::FailedPreconditionError(absl::StrCat(
      "cannot preload ", library, ": the loader gives \"", culprit,
      "\" in a path a special meaning. Move heapsift to a path without it."));
}

}  // namespace

fs::path OwnPath() {
  std::error_code error;
  fs::path path = fs::canonical("/proc/self/exe", error);
  if (!error) return path;
  return fs::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)),
                       error);
}

absl::StatusOr<std::string> FindLibrary(const std::string& file_name) {
  const fs::path prefix = OwnPath().parent_path().parent_path();
  for (const char* directory : {"lib", "malloc_hooks"}) {
    const fs::path library = prefix / directory / file_name;
    if (access(library.c_str(), R_OK) == 0) return library.string();
  }
  return absl::NotFoundError(absl::StrCat(
      "cannot read ", (prefix / "lib" / file_name).string(),
      ". Keep bin/ and lib/ side by side, as scripts/install leaves them."));
}

absl::StatusOr<Variables> PreloadVariables(const std::string& library,
                                           const std::string& behind) {
  for (const char* special : {":", "${", "$ORIGIN", "$LIB", "$PLATFORM"}) {
    if (absl::StrContains(library, special)) {
      return UnusablePath(library, special);
    }
  }
  const std::string rest = behind.empty() ? "" : ":" + behind;
  if (!absl::StrContains(library, ' ')) {
    return Variables{{"LD_PRELOAD", PrependTo("LD_PRELOAD", library + rest)}};
  }
  // LD_PRELOAD splits at spaces and has no quoting. LD_LIBRARY_PATH takes
  // them, but is harmless only if the command can find nothing else there.
  const fs::path path = library;
  if (absl::StrContains(library, ';') ||
      HoldsOtherLibraries(path.parent_path())) {
    return UnusablePath(library, " ");
  }
  return Variables{
      {"LD_PRELOAD", PrependTo("LD_PRELOAD", path.filename().string() + rest)},
      {"LD_LIBRARY_PATH", PrependTo("LD_LIBRARY_PATH", path.parent_path())}};
}

}  // namespace heapsift::cli

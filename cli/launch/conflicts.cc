#include "cli/launch/conflicts.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/launch/loader.h"

namespace heapsift::cli {
namespace {

// A shared ASan exits unless it is the first library.
bool AsanMustComeFirst(const LoaderReport& listing) {
  if (listing.Find("libasan.so") == nullptr &&
      listing.Find("libclang_rt.asan") == nullptr) {
    return false;
  }
  const char* options = std::getenv("ASAN_OPTIONS");
  return options == nullptr ||
         !(absl::StrContains(options, "verify_asan_link_order=0") ||
           absl::StrContains(options, "verify_asan_link_order=false"));
}

}  // namespace

std::string FindPreloadConflict(const Executable& program,
                                const Variables& preload) {
  if (program.loader.empty() || program.obstacle == Obstacle::kMissingLoader) {
    return "";
  }
  LoaderReport listing = ListAndBindLibraries(program, preload);
  if (AsanMustComeFirst(listing)) {
    return program.path +
           " uses AddressSanitizer, which does not start behind a preloaded "
           "library. Profile a build without it, or set "
           "ASAN_OPTIONS=verify_asan_link_order=0.";
  }
  if (listing.errors.empty()) return "";
  const std::vector<std::string> own_errors =
      ListAndBindLibraries(program).errors;
  std::erase_if(listing.errors, [&](const std::string& error) {
    return std::ranges::count(own_errors, error) != 0;
  });
  if (listing.errors.empty()) return "";
  return absl::StrCat(
      "the loader of ", program.path, ", ", program.loader,
      ", cannot load heapsift's library: ",
      absl::StrReplaceAll(listing.errors.front(), {{"\t", " "}}),
      listing.errors.front().ends_with('.') ? "" : ".");
}

}  // namespace heapsift::cli

#include "cli/allocator.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/parse.h"
#include "cli/loader.h"

namespace heapsift::cli {
namespace {

constexpr char kTcmallocSoname[] = "libtcmalloc_minimal.so.4";
constexpr char kJemallocSoname[] = "libjemalloc.so.2";

absl::Status NotInstalled(const char* allocator, const char* soname,
                          const char* package) {
  return absl::NotFoundError(absl::StrCat(
      allocator, " is not installed: the loader cannot load ", soname,
      ". Install it (on Debian: apt-get install ", package,
      "), add its directory to LD_LIBRARY_PATH, or use --allocator system."));
}

absl::StatusOr<Variables> Preload(const std::string& file_name,
                                  const std::string& behind = "") {
  const absl::StatusOr<std::string> library = FindLibrary(file_name);
  if (!library.ok()) return library.status();
  return PreloadVariables(*library, behind);
}

absl::StatusOr<Variables> PreloadTcmalloc() {
  if (!IsInstalled(kTcmallocSoname)) {
    return NotInstalled("tcmalloc", kTcmallocSoname, "libtcmalloc-minimal4");
  }
  return Preload("libheapsift_tcmalloc.so");
}

// Our library does not load jemalloc, and a second copy would be a second heap.
absl::StatusOr<Variables> PreloadJemalloc(const Executable& program) {
  constexpr char kLibrary[] = "libheapsift_jemalloc.so";
  if (program.obstacle == Obstacle::kOwnMalloc ||
      StartsWithLibrary(program.path, "libjemalloc")) {
    return Preload(kLibrary);
  }
  if (!IsInstalled(kJemallocSoname)) {
    return NotInstalled("jemalloc", kJemallocSoname, "libjemalloc2");
  }
  return Preload(kLibrary, kJemallocSoname);
}

}  // namespace

absl::StatusOr<Allocator> ParseAllocator(std::string_view name) {
  const std::string word = absl::AsciiStrToLower(std::string(TrimValue(name)));
  if (word == "system") return Allocator::kSystem;
  if (word == "tcmalloc") return Allocator::kTcmalloc;
  if (word == "jemalloc") return Allocator::kJemalloc;
  return absl::InvalidArgumentError(
      absl::StrCat("bad value '", std::string(name),
                   "' for --allocator: expected system, tcmalloc or jemalloc"));
}

absl::StatusOr<Variables> AllocatorVariables(Allocator allocator,
                                             const Executable& program) {
  if (allocator == Allocator::kTcmalloc) return PreloadTcmalloc();
  if (allocator == Allocator::kJemalloc) return PreloadJemalloc(program);
  return Preload("libheapsift.so");
}

}  // namespace heapsift::cli

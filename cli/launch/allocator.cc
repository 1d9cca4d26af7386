#include "cli/launch/allocator.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/parse.h"
#include "cli/launch/loader.h"
#include "cli/launch/preload.h"
#include "cli/text.h"
#include "cli/usage/flags.h"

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

absl::StatusOr<Variables> Preload(Allocator allocator,
                                  const std::string& behind = "") {
  const absl::StatusOr<std::string> library =
      FindLibrary(LibraryName(allocator));
  if (!library.ok()) return library.status();
  return PreloadVariables(*library, behind);
}

bool IsInstalled(const Executable& program, const char* soname) {
  return ListLibraries(program, {{"LD_PRELOAD", soname}}).Find(soname) !=
         nullptr;
}

absl::StatusOr<Variables> PreloadTcmalloc(const Executable& program) {
  if (!IsInstalled(program, kTcmallocSoname)) {
    return NotInstalled("tcmalloc", kTcmallocSoname, "libtcmalloc-minimal4");
  }
  return Preload(Allocator::kTcmalloc);
}

// Our library does not load jemalloc, and a second copy would be a second heap.
absl::StatusOr<Variables> PreloadJemalloc(const Executable& program) {
  if (program.obstacle == Obstacle::kOwnMalloc ||
      ListLibraries(program).Find("libjemalloc") != nullptr) {
    return Preload(Allocator::kJemalloc);
  }
  if (!IsInstalled(program, kJemallocSoname)) {
    return NotInstalled("jemalloc", kJemallocSoname, "libjemalloc2");
  }
  return Preload(Allocator::kJemalloc, kJemallocSoname);
}

}  // namespace

absl::StatusOr<Allocator> ParseAllocator(std::string_view name) {
  const std::string word = absl::AsciiStrToLower(std::string(TrimValue(name)));
  if (word == "system") return Allocator::kSystem;
  if (word == "tcmalloc") return Allocator::kTcmalloc;
  if (word == "jemalloc") return Allocator::kJemalloc;
  return BadValue("--allocator", std::string(name),
                  ListChoices(usage::kAllocator));
}

const char* LibraryName(Allocator allocator) {
  return allocator == Allocator::kTcmalloc ? "libheapsift_tcmalloc.so"
                                           : "libheapsift.so";
}

Allocator AllocatorFor(const Executable& program, Allocator asked) {
  if (asked != Allocator::kSystem || program.loader.empty()) return asked;
  const LoaderReport linked = ListLibraries(program, {{"LD_PRELOAD", ""}});
  return linked.Find(LibraryName(Allocator::kTcmalloc)) != nullptr
             ? Allocator::kTcmalloc
             : asked;
}

absl::StatusOr<Variables> AllocatorVariables(Allocator allocator,
                                             const Executable& program) {
  if (allocator == Allocator::kTcmalloc) return PreloadTcmalloc(program);
  if (allocator == Allocator::kJemalloc) return PreloadJemalloc(program);
  return Preload(allocator);
}

}  // namespace heapsift::cli

#include "cli/launch/loader.h"

#include <gnu/lib-names.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "cli/launch/preload.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

bool CanRun(const std::string& loader) {
  return access(loader.c_str(), X_OK) == 0;
}

// A library is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)".
void AddLine(absl::string_view line, LoaderReport& listing) {
  const size_t address = line.rfind(" (0x");
  if (address != absl::string_view::npos) {
    const std::vector<std::string> parts =
        absl::StrSplit(line.substr(0, address), " => ");
    listing.libraries.push_back({parts.front(), parts.back()});
  } else if (!absl::StrContains(line, "weak version") &&
             !absl::StrContains(line, "no version information")) {
    listing.errors.emplace_back(line);
  }
}

LoaderReport AskLoader(const std::vector<std::string>& command,
                       Variables variables) {
  variables.merge(CurrentEnvironment());
  variables.erase("LD_DEBUG");
  const std::string output = CaptureOutput(command, variables);
  LoaderReport listing;
  for (const absl::string_view line :
       absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    AddLine(absl::StripAsciiWhitespace(line), listing);
  }
  return listing;
}

// The loader takes $ORIGIN from the path as given, links unresolved.
std::string RealPath(const Executable& program) {
  std::error_code error;
  const fs::path path = fs::canonical(program.path, error);
  return error ? program.path : path.string();
}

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

const LoaderReport::Library* LoaderReport::Find(std::string_view prefix) const {
  for (const Library& library : libraries) {
    if (library.name.filename().string().starts_with(prefix)) return &library;
  }
  return nullptr;
}

const LoaderReport::Library* LoaderReport::Glibc() const {
  // musl answers to this name too, with the path of its loader.
  const Library* libc = Find(LIBC_SO);
  return libc != nullptr && libc->path.filename() == LIBC_SO ? libc : nullptr;
}

std::optional<Executable> WithLoader(const Executable& program) {
  if (CanRun(program.loader)) return program;
  if (Executable shell = InspectCommand("/bin/sh"); CanRun(shell.loader)) {
    return shell;
  }
  // An image with no shell, or a static one. A library can be listed too.
  const absl::StatusOr<std::string> library = FindLibrary("libheapsift.so");
  utsname system{};
  if (!library.ok() || uname(&system) != 0) return std::nullopt;
  for (const std::string& loader :
       {absl::StrCat("/lib64/", LD_SO), absl::StrCat("/lib/", LD_SO),
        absl::StrCat("/lib/ld-musl-", system.machine, ".so.1")}) {
    if (CanRun(loader)) return Executable{.path = *library, .loader = loader};
  }
  return std::nullopt;
}

LoaderReport ListLibraries(const Executable& program,
                           const Variables& variables) {
  const std::optional<Executable> listed = WithLoader(program);
  if (!listed) return {};
  return AskLoader({listed->loader, "--list", RealPath(*listed)}, variables);
}

LoaderReport ListAndBindLibraries(const Executable& program,
                                  Variables variables) {
  LoaderReport listing = ListLibraries(program, variables);
  // musl has looked the symbols up already. It ignores these variables, and
  // would run the program, even when it is installed under glibc's name.
  if (listing.Glibc() == nullptr) return listing;
  variables.insert({{"LD_TRACE_LOADED_OBJECTS", "1"},
                    {"LD_BIND_NOW", "1"},
                    {"LD_WARN", "1"}});
  return AskLoader({program.loader, RealPath(program)}, variables);
}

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

#include "cli/launch/loader.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cli/launch/capture.h"
#include "cli/launch/preload.h"

namespace heapsift::cli {
namespace {

namespace fs = std::filesystem;

std::string LoaderPath() {
  void* handle = dlopen(LD_SO, RTLD_LAZY | RTLD_NOLOAD);
  const link_map* loader = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &loader) != 0) {
    return "";
  }
  return loader->l_name;
}

// What `ld.so --list ARGUMENTS` prints. dlopen is no substitute: it runs
// constructors, and has too little static TLS for jemalloc.
std::string ListLibraries(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {LoaderPath(), "--list"});
  return CaptureOutput(arguments, CurrentEnvironment());
}

// A line is "NAME => PATH (ADDRESS)", "PATH (ADDRESS)" or "NAME => not found".
bool HasLibrary(const std::string& listing, std::string_view prefix) {
  for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
    if (!absl::StrContains(line, " (0x")) continue;
    const fs::path name = std::string(
        absl::StripLeadingAsciiWhitespace(line.substr(0, line.find(" => "))));
    if (name.filename().string().starts_with(prefix)) return true;
  }
  return false;
}

}  // namespace

bool IsInstalled(const std::string& soname) {
  return HasLibrary(ListLibraries({"--preload", soname, OwnPath()}), soname);
}

bool StartsWithLibrary(const std::string& program, std::string_view prefix) {
  // The loader takes $ORIGIN from the path as given, links unresolved.
  std::error_code error;
  const fs::path path = fs::canonical(program, error);
  return !error && HasLibrary(ListLibraries({path}), prefix);
}

}  // namespace heapsift::cli

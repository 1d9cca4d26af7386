#include "cli/loader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cli/preload.h"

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

// What `ld.so --list ARGUMENTS` prints; empty if it fails. dlopen is no
// substitute: it runs constructors, and has too little static TLS for jemalloc.
std::string ListLibraries(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {LoaderPath(), "--list"});
  std::vector<char*> argv(arguments.size() + 1, nullptr);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const auto [read_end, write_end] = ends;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                   O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(write_end);

  std::string listing;
  std::array<char, 4096> buffer;
  ssize_t length = 0;
  while ((length = read(read_end, buffer.data(), buffer.size())) > 0) {
    listing.append(buffer.data(), length);
  }
  close(read_end);
  if (error == 0) waitpid(child, nullptr, 0);
  return listing;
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

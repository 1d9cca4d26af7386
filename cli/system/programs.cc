#include "cli/system/programs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"

namespace heapsift::cli {
namespace {

std::string ReadToEnd(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer;
  ssize_t length = 0;
  while ((length = read(descriptor, buffer.data(), buffer.size())) > 0) {
    text.append(buffer.data(), length);
  }
  return text;
}

}  // namespace

bool IsExecutableFile(const std::string& path) {
  struct stat file;
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::optional<std::string> FindInPath(const std::string& command) {
  if (absl::StrContains(command, '/')) {
    if (IsExecutableFile(command)) return command;
    return std::nullopt;
  }
  const char* variable = std::getenv("PATH");
  const char* search_path = variable != nullptr ? variable : "/bin:/usr/bin";
  for (const absl::string_view directory : absl::StrSplit(search_path, ':')) {
    std::string path =
        absl::StrCat(directory.empty() ? "." : directory, "/", command);
    if (IsExecutableFile(path)) return path;
  }
  return std::nullopt;
}

std::vector<char*> NullTerminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

Variables CurrentEnvironment() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    variables.insert(variable);
  }
  return variables;
}

std::string CaptureOutput(std::vector<std::string> arguments,
                          const Variables& environment) {
  const auto cannot_run = [&](int error) {
    return absl::StrCat("cannot run ", arguments[0], ": ", strerror(error));
  };
  std::vector<std::string> assignments;
  for (const auto& [name, value] : environment) {
    assignments.push_back(absl::StrCat(name, "=", value));
  }
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return cannot_run(errno);
  const auto [read_end, write_end] = ends;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, write_end, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0].c_str(), &actions, nullptr,
                                NullTerminated(arguments).data(),
                                NullTerminated(assignments).data());
  posix_spawn_file_actions_destroy(&actions);
  close(write_end);
  std::string output = ReadToEnd(read_end);
  close(read_end);
  if (error != 0) return cannot_run(error);
  int status = 0;
  if (waitpid(child, &status, 0) == child && WIFSIGNALED(status)) {
    absl::StrAppend(&output, "it was killed: ", strsignal(WTERMSIG(status)));
  }
  return output;
}

}  // namespace heapsift::cli

#include "cli/system/kernel_roots.h"

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "cli/system/files.h"
#include "cli/system/proc.h"

namespace heapsift::cli {
namespace {

std::vector<std::string> NumberedNamesIn(const std::string& directory) {
  std::vector<std::string> names;
  ForEachName(directory.c_str(), [&](std::string_view name) {
    if (!name.starts_with('.')) names.emplace_back(name);
  });
  return names;
}

}  // namespace

// "running", or the call's number, any arguments, and then the stack pointer
// and the program counter.
ThreadState ParseSyscall(absl::string_view text) {
  std::vector<uint64_t> words;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
    if (!absl::SimpleHexAtoi(word, &words.emplace_back())) words.back() = 0;
  }
  if (words.size() < 3) return {};
  int64_t call = -1;
  if (!absl::SimpleAtoi(text.substr(0, text.find(' ')), &call)) call = -1;
  return {.stack_pointer = words[words.size() - 2],
          .call = call,
          .arguments = {words.begin() + 1, words.end() - 2}};
}

std::vector<ThreadState> ReadThreads(pid_t pid) {
  const std::string tasks = absl::StrCat("/proc/", pid, "/task/");
  std::vector<ThreadState> threads;
  for (const std::string& id : NumberedNamesIn(tasks)) {
    ThreadState& thread = threads.emplace_back(
        ParseSyscall(ReadText(tasks + id + "/syscall").value_or("")));
    thread.is_main = absl::SimpleAtoi(id, &thread.id) && thread.id == pid;
    thread.name = ProgramNameOf(tasks + id);
  }
  return threads;
}

std::vector<uint64_t> ParseEpollData(absl::string_view text) {
  std::vector<uint64_t> data;
  bool follows_label = false;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t\n"), absl::SkipEmpty())) {
    if (uint64_t value = 0; follows_label && absl::SimpleHexAtoi(word, &value))
      data.push_back(value);
    follows_label = word == "data:";
  }
  return data;
}

std::optional<std::vector<uint64_t>> ReadEpollData(pid_t pid) {
  // The kernel locks a set while it prints it, at about 0.3 µs for each entry.
  constexpr size_t kMostDescriptors = 10'000;
  const std::string proc = ProcDirectory(pid);
  const std::vector<std::string> names = NumberedNamesIn(proc + "/fd");
  std::vector<uint64_t> data;
  for (const std::string& name : names) {
    std::error_code error;
    if (std::filesystem::read_symlink(absl::StrCat(proc, "/fd/", name),
                                      error) != "anon_inode:[eventpoll]")
      continue;
    if (names.size() > kMostDescriptors) return std::nullopt;
    const std::vector<uint64_t> more = ParseEpollData(
        ReadText(absl::StrCat(proc, "/fdinfo/", name)).value_or(""));
    data.insert(data.end(), more.begin(), more.end());
  }
  return data;
}

}  // namespace heapsift::cli

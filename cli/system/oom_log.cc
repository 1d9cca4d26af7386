#include "cli/system/oom_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/system.h"

namespace heapsift::cli {
namespace {

struct KernelMessage {
  int64_t nanos = 0;
  std::string text;
};

// The log has \xNN for a backslash, and for what cannot be printed.
std::string UnescapeMessage(absl::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char byte = text[0];
    const bool is_escaped = text.size() >= 4 && absl::StartsWith(text, "\\x");
    if (is_escaped) std::from_chars(text.data() + 2, text.data() + 4, byte, 16);
    plain += static_cast<char>(byte);
    text.remove_prefix(is_escaped ? 4 : 1);
  }
  return plain;
}

// Each is "PRIORITY,SEQUENCE,MICROSECONDS,FLAG[,...];TEXT". Sets `whole_since`.
std::vector<KernelMessage> ParseKernelMessages(
    absl::string_view records, std::optional<int64_t>& whole_since) {
  // Higher priorities hold a facility, and the kernel gives one to all that is
  // written from user space.
  constexpr uint32_t kLevels = 8;
  std::vector<KernelMessage> messages;
  uint64_t next_sequence = 0;
  for (const absl::string_view line : absl::StrSplit(records, '\n')) {
    const std::pair<absl::string_view, absl::string_view> halves =
        absl::StrSplit(line, absl::MaxSplits(';', 1));
    const std::vector<absl::string_view> fields =
        absl::StrSplit(halves.first, ',');
    uint32_t priority = 0;
    uint64_t sequence = 0;
    uint64_t micros = 0;
    // A line that begins with a space is a property of the one before.
    if (fields.size() < 4 || line[0] == ' ' ||
        !absl::SimpleAtoi(fields[0], &priority) ||
        !absl::SimpleAtoi(fields[1], &sequence) ||
        !absl::SimpleAtoi(fields[2], &micros)) {
      continue;
    }
    const auto nanos = static_cast<int64_t>(micros * 1000);
    if (sequence == 0) {
      whole_since = 0;
    } else if (sequence != next_sequence) {
      whole_since = nanos;
    }
    next_sequence = sequence + 1;
    if (priority >= kLevels) continue;
    // Old kernels may store a line in pieces.
    if (fields[3] != "+" || messages.empty()) messages.push_back({nanos, ""});
    messages.back().text += UnescapeMessage(halves.second);
  }
  return messages;
}

// Empty unless both are there.
absl::string_view TextBetween(absl::string_view text, absl::string_view before,
                              absl::string_view after) {
  const size_t start = text.find(before);
  if (start == absl::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  const size_t end = text.find(after);
  return end == absl::string_view::npos ? "" : text.substr(0, end);
}

std::optional<uint64_t> ConsumeNumber(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.begin());
  return number;
}

uint64_t KibibytesAfter(absl::string_view text, absl::string_view key) {
  absl::string_view digits = TextBetween(text, key, "kB");
  return ConsumeNumber(digits).value_or(0) << 10;
}

// The kernel prints a report, and then a line for each process that it kills.
// Other messages may begin with a process's name, which can be any 15 bytes, so
// a line counts only by how it begins and goes on.
class OomReportReader {
 public:
  OomReportReader(uint64_t page_size, std::vector<LoggedKill>& kills)
      : page_size_(page_size), kills_(kills) {}

  void Read(const KernelMessage& message) {
    // Even a serial console prints the parts of a report closer together.
    constexpr int64_t kLongestPause = 2 * kNanosPerSecond;
    if (message.nanos - report_.last_nanos > kLongestPause ||
        absl::StrContains(message.text, " invoked oom-killer: ")) {
      report_ = {};
    }
    if (ReadLimit(message.text) || ReadCgroups(message.text) ||
        ReadTask(message.text) || ReadVerdict(message)) {
      report_.last_nanos = message.nanos;
    }
  }

 private:
  struct Task {
    uint64_t resident = 0;
    std::string rest;  // Ends with its name.
  };
  struct Report {
    int64_t last_nanos = 0;
    bool by_cgroup = false;
    std::optional<uint64_t> limit;
    std::string cgroup;  // Of the first victim.
    std::string group;   // Set if all of it is to be killed.
    std::map<uint64_t, Task> tasks;
    std::set<uint64_t> killed;
  };

  bool ReadLimit(absl::string_view text) {
    if (!absl::StartsWith(text, "memory: usage ")) return false;
    const uint64_t limit = KibibytesAfter(text, "kB, limit ");
    if (limit == 0) return false;
    // Another limit, such as that on swap, may be the only one.
    if (limit < uint64_t{1} << 62) report_.limit = limit;
    report_.by_cgroup = true;
    return true;
  }

  bool ReadCgroups(absl::string_view text) {
    absl::string_view path;
    if (absl::StartsWith(text, "oom-kill:constraint=")) {
      path = TextBetween(text, ",task_memcg=", ",task=");
      report_.cgroup = std::string(path);
    } else if (absl::StartsWith(text, "Task in /")) {  // Before Linux 5.0.
      path = TextBetween(text, "Task in ", " killed as a result of limit of ");
      if (!path.empty()) report_.cgroup = std::string(path);
    } else if (absl::StartsWith(text, "Tasks in /")) {
      path = TextBetween(text, "Tasks in ", " are going to be killed due to ");
      if (!path.empty()) report_.group = std::string(path);
    }
    return !path.empty();
  }

  // "[PID] UID TGID TOTAL_VM RSS ... NAME". The columns between vary.
  bool ReadTask(absl::string_view text) {
    if (!absl::ConsumePrefix(&text, "[")) return false;
    const std::optional<uint64_t> pid = ConsumeNumber(text);
    if (!pid || !absl::ConsumePrefix(&text, "]")) return false;
    std::optional<uint64_t> pages;
    for (int column = 0; column < 4; ++column) pages = ConsumeNumber(text);
    if (!pages) return false;
    report_.tasks[*pid] = {*pages * page_size_, std::string(text)};
    return true;
  }

  // Before Linux 5.1, the cause is on a line of its own, with a process that
  // may be spared for its child.
  bool ReadVerdict(const KernelMessage& message) {
    absl::string_view text = message.text;
    std::optional<bool> by_cgroup;
    if (absl::ConsumePrefix(&text, "Memory cgroup out of memory: ")) {
      by_cgroup = true;
    } else if (absl::ConsumePrefix(&text, "Out of memory: ") ||
               absl::ConsumePrefix(
                   &text, "Out of memory (oom_kill_allocating_task): ")) {
      by_cgroup = false;
    }
    if (by_cgroup && absl::StartsWith(text, "Kill process ")) {
      if (!report_.killed.empty()) report_ = {};
      report_.by_cgroup = *by_cgroup;
      return true;
    }
    if (!absl::ConsumePrefix(&text, "Killed process ")) return false;
    LoggedKill kill;
    kill.nanos = message.nanos;
    kill.pid = ConsumeNumber(text).value_or(0);
    // "(NAME) total-vm:", or in Red Hat's kernels "(NAME), UID 0, total-vm:".
    const size_t sizes = text.rfind(" total-vm:");
    const size_t name_end = text.rfind(')', sizes);
    if (!absl::StartsWith(text, " (") || sizes == absl::string_view::npos ||
        name_end == absl::string_view::npos) {
      return false;
    }
    kill.name = std::string(text.substr(2, name_end - 2));
    for (const char* key : {" anon-rss:", " file-rss:", " shmem-rss:"})
      kill.resident += KibibytesAfter(text.substr(sizes), key);
    Add(std::move(kill), by_cgroup);
    return true;
  }

  // Else its own report was left out.
  bool IsOfThisReport(uint64_t pid) const {
    return (report_.killed.empty() || !report_.group.empty()) &&
           (report_.tasks.empty() || report_.tasks.contains(pid));
  }

  void Add(LoggedKill kill, std::optional<bool> by_cgroup) {
    // The kill of a group may name its first victim again.
    if (report_.killed.contains(kill.pid)) return;
    kill.by_cgroup = by_cgroup.value_or(report_.by_cgroup);
    if (!IsOfThisReport(kill.pid)) report_ = {};
    report_.by_cgroup = kill.by_cgroup;
    if (kill.by_cgroup) kill.limit = report_.limit;
    kill.with_group = !report_.group.empty();
    kill.cgroup = kill.with_group ? report_.group : report_.cgroup;
    for (const auto& [pid, task] : report_.tasks) {
      if (pid != kill.pid && absl::EndsWith(task.rest, " " + kill.name))
        kill.namesakes.push_back(task.resident);
    }
    report_.killed.insert(kill.pid);
    kills_.push_back(std::move(kill));
  }

  const uint64_t page_size_;
  std::vector<LoggedKill>& kills_;
  Report report_;
};

}  // namespace

OomLog ParseOomLog(absl::string_view records, uint64_t page_size) {
  OomLog log;
  OomReportReader reader(page_size, log.kills);
  for (const KernelMessage& message :
       ParseKernelMessages(records, log.whole_since_nanos)) {
    reader.Read(message);
  }
  return log;
}

std::string ReadKernelLog() {
  constexpr char kDevice[] = "/dev/kmsg";
  // Ends the reading of a log that grows as fast as it is read.
  constexpr size_t kMostLogBytes = 128 << 20;
  // Some containers link it to their console.
  struct stat status {};
  if (stat(kDevice, &status) != 0 || !S_ISCHR(status.st_mode) ||
      status.st_rdev != makedev(1, 11)) {
    return "";
  }
  const File device = File::Open(kDevice, O_RDONLY | O_NONBLOCK);
  std::string records;
  std::array<char, 16 << 10> record;
  while (device.ok() && records.size() < kMostLogBytes) {
    const ssize_t size = read(device.fd(), record.data(), record.size());
    // EPIPE says that some records were overwritten before we came to them.
    if (size < 0 && (errno == EPIPE || errno == EINTR)) continue;
    if (size <= 0) break;
    records.append(record.data(), size);
  }
  return records;
}

}  // namespace heapsift::cli

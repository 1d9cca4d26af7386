#include "cli/ledgers/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"

namespace heapsift::cli {
namespace {

struct Account {
  std::string name;  // Empty if there is none, as for a container's user.
  gid_t group = 0;
};

Account FindAccount(uid_t id) {
  constexpr size_t kLongestEntry = 16 << 10;
  std::vector<char> strings(kLongestEntry);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(id, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? Account{entry.pw_name, entry.pw_gid} : Account{};
}

std::vector<gid_t> GroupsOf(uid_t id) {
  const Account account = FindAccount(id);
  if (account.name.empty()) return {};
  int count = NGROUPS_MAX;
  std::vector<gid_t> groups(count);
  if (getgrouplist(account.name.c_str(), account.group, groups.data(), &count) <
      0) {
    return {};
  }
  groups.resize(count);
  return groups;
}

// Affects this thread alone, where glibc's setgroups would affect them all.
bool LimitThisThread(const User& user, const std::vector<gid_t>& groups) {
  if (syscall(SYS_setgroups, groups.size(), groups.data()) != 0) return false;
  setfsgid(user.group);
  setfsuid(user.id);
  // CAP_SYS_PTRACE would still lead through other processes' links in /proc.
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  // These two report no failure, but return the id that was in force.
  return static_cast<gid_t>(setfsgid(user.group)) == user.group &&
         static_cast<uid_t>(setfsuid(user.id)) == user.id &&
         syscall(SYS_capset, &header, none) == 0;
}

}  // namespace

std::string DescribeUser(uid_t id) {
  const std::string name = FindAccount(id).name;
  return absl::StrCat("uid ", id, name.empty() ? "" : ", ", name);
}

void WithFileRightsOf(const User& user, absl::FunctionRef<void()> action) {
  if (geteuid() != 0 || user.id == 0) return action();
  const std::vector<gid_t> groups = GroupsOf(user.id);
  // The limits end with the thread, so there is nothing to restore.
  std::thread([&] {
    if (LimitThisThread(user, groups)) action();
  }).join();
}

}  // namespace heapsift::cli

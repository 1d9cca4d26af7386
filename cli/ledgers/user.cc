#include "cli/ledgers/user.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/ledgers/accounts.h"

namespace heapsift::cli {
namespace {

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
  const std::string name = UserName(id);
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

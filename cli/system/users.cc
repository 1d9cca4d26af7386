#include "cli/system/users.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/system/files.h"
#include "cli/system/programs.h"

namespace heapsift::cli {
namespace {

struct Account {
  std::string name;
  gid_t group = 0;
  bool local = true;
};

// Not from PATH, since root runs this.
std::string Getent(const char* database, const std::string& key) {
  return CaptureOutput({"/usr/bin/getent", database, key}, {});
}

// `next` is fgetpwent_r or fgetgrent_r, which parse without NSS.
template <typename Entry, typename Visit>
void ForEachEntry(std::string text,
                  int (*next)(FILE*, Entry*, char*, size_t, Entry**),
                  Visit visit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      fmemopen(text.data(), text.size(), "r"), &std::fclose);
  // Room for the longest line, with a pointer for each member that it names.
  std::string buffer(sizeof(char*) * (text.size() + 8), '\0');
  Entry entry{};
  Entry* found = nullptr;
  while (file != nullptr &&
         next(file.get(), &entry, buffer.data(), buffer.size(), &found) == 0)
    visit(entry);
}

std::optional<Account> FindAccount(uid_t id) {
  std::optional<Account> account;
  for (const bool local : {true, false}) {
    ForEachEntry(local ? ReadText("/etc/passwd").value_or("")
                       : Getent("passwd", absl::StrCat(id)),
                 fgetpwent_r, [&](const passwd& user) {
                   if (!account && user.pw_uid == id)
                     account = {user.pw_name, user.pw_gid, local};
                 });
    if (account) break;
  }
  return account;
}

// Empty if there is no account, as for a container's user.
std::vector<gid_t> GroupsOf(uid_t id) {
  const std::optional<Account> account = FindAccount(id);
  if (!account) return {};
  std::vector<gid_t> groups = {account->group};
  if (account->local) {
    ForEachEntry(ReadText("/etc/group").value_or(""), fgetgrent_r,
                 [&](const group& entry) {
                   for (char** member = entry.gr_mem; *member != nullptr;
                        ++member) {
                     if (account->name == *member)
                       groups.push_back(entry.gr_gid);
                   }
                 });
    return groups;
  }
  // The answer is the user's name and then numbers.
  std::istringstream answer(Getent("initgroups", account->name));
  if (std::string name; answer >> name && name == account->name) {
    for (gid_t other = 0; answer >> other;) groups.push_back(other);
  }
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
  const std::string name = FindAccount(id).value_or(Account{}).name;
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

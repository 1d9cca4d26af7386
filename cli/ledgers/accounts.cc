#include "cli/ledgers/accounts.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cli/launch/capture.h"

namespace heapsift::cli {
namespace {

using Fields = std::vector<std::string>;

struct Account {
  std::string name;
  gid_t group = 0;
  bool local = true;
};

// Not from PATH, since root runs this.
std::istringstream Getent(const char* database, const std::string& key) {
  return std::istringstream(
      CaptureOutput({"/usr/bin/getent", database, key}, {}));
}

// A line is NAME:PASSWORD:UID:GID:...
std::optional<Account> FindIn(std::istream&& passwd, uid_t id) {
  for (std::string line; std::getline(passwd, line);) {
    const Fields fields = absl::StrSplit(line, ':');
    gid_t group = 0;
    if (fields.size() > 3 && !line.starts_with('#') &&
        fields[2] == absl::StrCat(id) && absl::SimpleAtoi(fields[3], &group)) {
      return Account{fields[0], group};
    }
  }
  return std::nullopt;
}

std::optional<Account> FindAccount(uid_t id) {
  std::optional<Account> account = FindIn(std::ifstream("/etc/passwd"), id);
  if (account) return account;
  account = FindIn(Getent("passwd", absl::StrCat(id)), id);
  if (account) account->local = false;
  return account;
}

// A line is NAME:PASSWORD:GID:MEMBER,MEMBER...
void AddLocalGroups(const std::string& user, std::vector<gid_t>& groups) {
  std::ifstream file("/etc/group");
  for (std::string line; std::getline(file, line);) {
    const Fields fields = absl::StrSplit(line, ':');
    if (fields.size() < 4 || line.starts_with('#')) continue;
    const Fields members = absl::StrSplit(fields[3], ',');
    gid_t group = 0;
    if (std::ranges::count(members, user) != 0 &&
        absl::SimpleAtoi(fields[2], &group)) {
      groups.push_back(group);
    }
  }
}

// The answer is the user's name and then numbers.
void AddRemoteGroups(const std::string& user, std::vector<gid_t>& groups) {
  std::istringstream answer = Getent("initgroups", user);
  std::string name;
  if (!(answer >> name) || name != user) return;
  for (gid_t group = 0; answer >> group;) groups.push_back(group);
}

}  // namespace

std::string UserName(uid_t id) {
  return FindAccount(id).value_or(Account{}).name;
}

std::vector<gid_t> GroupsOf(uid_t id) {
  const std::optional<Account> account = FindAccount(id);
  if (!account) return {};
  std::vector<gid_t> groups = {account->group};
  (account->local ? AddLocalGroups : AddRemoteGroups)(account->name, groups);
  return groups;
}

}  // namespace heapsift::cli

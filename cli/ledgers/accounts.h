// Looks users up without loading NSS modules, which a static program cannot do
// safely. It reads /etc/passwd and /etc/group, and asks the system's getent
// about a user who is not there, such as one from LDAP.

#ifndef HEAPSIFT_CLI_LEDGERS_ACCOUNTS_H_
#define HEAPSIFT_CLI_LEDGERS_ACCOUNTS_H_

#include <sys/types.h>

#include <string>
#include <vector>

namespace heapsift::cli {

// Both are empty if there is no account, as for a container's user.
std::string UserName(uid_t id);
std::vector<gid_t> GroupsOf(uid_t id);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_LEDGERS_ACCOUNTS_H_

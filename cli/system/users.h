// Looks users up, and keeps root from lending its rights to a ledger's owner.
//
// A static program cannot load NSS modules safely. So this reads /etc/passwd
// and /etc/group, and asks the system's getent about a user who is not there,
// such as one from LDAP.

#ifndef HEAPSIFT_CLI_SYSTEM_USERS_H_
#define HEAPSIFT_CLI_SYSTEM_USERS_H_

#include <sys/types.h>

#include <string>

#include "absl/functional/function_ref.h"

namespace heapsift::cli {

struct User {
  uid_t id = 0;
  gid_t group = 0;
};

// Such as "uid 33, www-data".
std::string DescribeUser(uid_t id);

// Calls `action`, which must not throw. If we are root, it can open only what
// `user` could, and is not called if that cannot be arranged.
void WithFileRightsOf(const User& user, absl::FunctionRef<void()> action);

}  // namespace heapsift::cli

#endif  // HEAPSIFT_CLI_SYSTEM_USERS_H_

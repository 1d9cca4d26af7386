// A launcher whose seccomp filter kills on every call but those that it is
// given. It is not preloaded itself.
// Usage: jailer CALL... -- LIBRARY PROGRAM [ARGUMENT...].

#include <seccomp.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "tests/harness/subject.h"

int main(int /*argc*/, char** argv) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
  while (std::string_view(*++argv) != "--") {
    REQUIRE(seccomp_rule_add(filter, SCMP_ACT_ALLOW,
                             seccomp_syscall_resolve_name(*argv), 0) == 0);
  }
  setenv("LD_PRELOAD", argv[1], 1);
  REQUIRE(seccomp_load(filter) == 0);
  execv(argv[2], argv + 2);
  return 1;
}

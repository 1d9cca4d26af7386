// Runs a program as a strict launcher would.

#ifndef TESTS_DEFAULTS_JAIL_H_
#define TESTS_DEFAULTS_JAIL_H_

#include <set>
#include <string>

#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace heapsift::test {

// With `library` preloaded, under a filter that kills on all but what the
// program calls without it, the calls of docs/deploying.md that a ledger needs,
// and `calls`.
inline Command InJail(Command command, const std::string& library,
                      std::set<std::string> calls = {}) {
  calls.insert({"fcntl", "ftruncate", "futex", "getpid", "mremap",
                "rt_sigprocmask", "unlinkat"});
  Command traced = command;
  traced.argv.insert(traced.argv.begin(),
                     {"strace", "-fqq", "-e", "signal=none"});
  for (std::string line : Lines(RunCommand(traced).err)) {
    if (line.starts_with("[pid")) line.erase(0, line.find("] ") + 2);
    const size_t end = line.find('(');
    if (end < line.find(' ')) calls.insert(line.substr(0, end));
  }
  auto& argv = command.argv;
  argv.insert(argv.begin(), {"--", library});
  argv.insert(argv.begin(), calls.begin(), calls.end());
  argv.insert(argv.begin(), Runfile("tests/defaults/jailer"));
  return command;
}

}  // namespace heapsift::test

#endif  // TESTS_DEFAULTS_JAIL_H_

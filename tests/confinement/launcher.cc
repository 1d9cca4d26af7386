// Calls each function that the library wraps, and prints what came of it. With
// the scenario "confined", it does so under a filter that our start-up offends.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "tests/confinement/filters.h"

namespace heapsift::subject {
namespace {

constexpr char kShell[] = "/bin/sh";
constexpr char kScript[] = "echo \"$0 $1 $WHO\"";

void Reap(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  dprintf(STDOUT_FILENO, "status %d\n", status);
}

template <typename Execute>
void InChild(Execute execute) {
  const pid_t child = vfork();  // NOLINT: what shells and Python do.
  if (child == 0) {
    execute();
    _exit(errno);
  }
  Reap(child);
}

void ExecuteInEveryWay() {
  const char* preloaded = std::getenv("LD_PRELOAD");
  const std::string preload =
      std::string("LD_PRELOAD=") + (preloaded != nullptr ? preloaded : "");
  const char* const given[] = {preload.c_str(), "WHO=given",
                               "HEAPSIFT_LEDGER_DIR=off", nullptr};
  const char* const words[] = {"sh", "-c", kScript, "zero", "one", nullptr};
  auto* const* environment = const_cast<char* const*>(given);
  auto* const* arguments = const_cast<char* const*>(words);
  setenv("WHO", "inherited", 1);
  InChild([&] { execv(kShell, arguments); });
  InChild([&] { execvp("sh", arguments); });
  InChild([&] { execve(kShell, arguments, environment); });
  InChild([&] { execvpe("sh", arguments, environment); });
  InChild([&] { fexecve(open(kShell, O_RDONLY), arguments, environment); });
  InChild([&] { execveat(AT_FDCWD, kShell, arguments, environment, 0); });
  InChild(
      [&] { execl(kShell, "sh", "-c", kScript, "a", "b", "c", "d", nullptr); });
  InChild([&] { execlp("sh", "sh", "-c", kScript, nullptr); });
  InChild([&] {
    execle(kShell, "sh", "-c", kScript, "a", "b", nullptr, environment);
  });
  InChild([&] { execv("/missing", arguments); });
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, kShell, nullptr, nullptr, arguments,
                      environment) == 0);
  Reap(child);
  REQUIRE(posix_spawnp(&child, "sh", nullptr, nullptr, arguments,
                       environment) == 0);
  Reap(child);
  REQUIRE(std::system(kScript) == 0);
  char** const own = std::exchange(environ, const_cast<char**>(environment));
  InChild([&] { execv(kShell, arguments); });
  InChild([&] { execlp(kShell, "sh", "-c", kScript, nullptr); });
  environ = own;
}

void CallTheRest() {
  // The sixth argument is the only one on the stack.
  const int file = memfd_create("file", 0);
  REQUIRE(pwrite(file, "x", 1, 4096) == 1);
  REQUIRE(*reinterpret_cast<char*>(syscall(SYS_mmap, nullptr, 4096, PROT_READ,
                                           MAP_SHARED, file, 4096L)) == 'x');
  REQUIRE(syscall(SYS_close, -1) == -1 && errno == EBADF);
  char name[16] = "";
  REQUIRE(prctl(PR_SET_NAME, "renamed") == 0 && prctl(PR_GET_NAME, name) == 0);
  REQUIRE(strcmp(name, "renamed") == 0);
  REQUIRE(chroot("/missing") == -1 && errno == ENOENT);
  RunInChild(fork, [] {
    REQUIRE(setsid() == getpid() && setsid() == -1 && errno == EPERM);
  });
  InChild([] { _Exit(7); });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(argc, argv,
                     {{"free",
                       [] {
                         CallTheRest();
                         ExecuteInEveryWay();
                       }},
                      {"confined", [] {
                         Filter(SECCOMP_RET_ALLOW)
                             .On({SYS_madvise, SYS_readlinkat},
                                 SECCOMP_RET_KILL_PROCESS)
                             .Install();
                         ExecuteInEveryWay();
                       }}});
}

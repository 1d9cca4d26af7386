// Allocates under system call filters and resource limits.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <iterator>

#include "tests/unwinders/fiber.h"
#include "tests/unwinders/handwritten_frames.h"

namespace heapsift::subject {

SITE void Leaf() { Churn(100); }
SITE void FiberWork() { Leaf(); }

SITE void Work(char* fiber_stack) {
  Leaf();
  RunOnFiber(FiberWork, fiber_stack);
  MisleadOnFiber(BaitAsFrameAddress, fiber_stack);
}

void Filter(uint32_t system_call, uint32_t verdict,
            uint32_t least_first_argument = 0) {
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least_first_argument, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program = {std::size(code), code};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// These are the calls with which other unwinders test an address.
void KillOnOtherProbes() {
  for (const uint32_t call :
       {SYS_process_vm_readv, SYS_mincore, SYS_msync, SYS_pipe2, SYS_ptrace}) {
    Filter(call, SECCOMP_RET_KILL_PROCESS);
  }
#ifdef SYS_pipe
  Filter(SYS_pipe, SECCOMP_RET_KILL_PROCESS);
#endif
  Work(MapMemory(kStackBytes));
}

template <bool kBoth>
void KillOnOurProbes() {
  // Fibers need the valid operations.
  Filter(SYS_rt_sigprocmask, SECCOMP_RET_KILL_PROCESS, SIG_SETMASK + 1);
  if (kBoth) Filter(SYS_futex, SECCOMP_RET_KILL_PROCESS);
  Work(MapMemory(kStackBytes));
}

// Lifts the limit afterwards, so that the profile can be written.
template <int kResource>
void WorkWithNone() {
  char* fiber_stack = MapMemory(kStackBytes);
  Churn(100);
  rlimit before;
  REQUIRE(getrlimit(kResource, &before) == 0);
  const rlimit none = {0, before.rlim_max};
  REQUIRE(setrlimit(kResource, &none) == 0);
  Work(fiber_stack);
  REQUIRE(setrlimit(kResource, &before) == 0);
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(argc, argv,
                     {{"unrestricted", [] { Work(MapMemory(kStackBytes)); }},
                      {"kill_on_other_probes", KillOnOtherProbes},
                      {"kill_on_first_probe", KillOnOurProbes<false>},
                      {"kill_on_both_probes", KillOnOurProbes<true>},
                      {"no_descriptors", WorkWithNone<RLIMIT_NOFILE>},
                      {"no_file_size", WorkWithNone<RLIMIT_FSIZE>},
                      {"no_address_space", WorkWithNone<RLIMIT_AS>}});
}

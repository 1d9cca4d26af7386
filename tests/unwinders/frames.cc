// Allocates under frames that are misleading or hard to unwind.

#include <alloca.h>
#include <sys/time.h>

#include <csignal>
#include <cstring>
#include <ctime>
#include <sstream>

#include "tests/unwinders/fiber.h"
#include "tests/unwinders/handwritten_frames.h"

namespace heapsift::subject {

// Twice, so that the second walk uses cached rules.
SITE void Leaf() {
  for (int i = 0; i < Opaque(2); ++i) Leak(100);
}

SITE void LeafUnderClobberedRegisters() { ClobberRegisters(Leaf); }

// For an aligned local beside alloca, GCC describes the frame by expressions.
SITE void Realigned() {
  alignas(128) char aligned[128];
  Opaque(&aligned[0]);
  Opaque(alloca(Opaque(100)));
  Leaf();
}

SITE void CallsJitCode() {
  char* code = MapMemory(kPageBytes);
  std::memcpy(code, kJitCode, Opaque(&kJitCodeEnd[0]) - kJitCode);
  __builtin___clear_cache(code, code + kPageBytes);
  Protect(code, kPageBytes, PROT_READ | PROT_EXEC);
  reinterpret_cast<void (*)(void (*)())>(code)(Leaf);
}

// The stream's code is in libstdc++.so, which has no frame pointers.
SITE void CallsLibstdcxx() {
  std::ostringstream text;
  text.width(5000);
  text << 1;
}

SITE void Handler(int /*signal*/) { Leaf(); }

SITE void Interrupted(int flags) {
  struct sigaction action = {};
  action.sa_handler = Handler;
  action.sa_flags = flags;
  REQUIRE(sigaction(SIGUSR1, &action, nullptr) == 0);
  REQUIRE(raise(SIGUSR1) == 0);
}

void InterruptOnSignalStack(char* memory) {
  const stack_t stack = {
      .ss_sp = memory, .ss_flags = 0, .ss_size = kStackBytes};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
  Interrupted(SA_ONSTACK);
}

// The walk then has to go down in memory to leave the handler.
void InterruptOnSignalStackInOwnFrame() {
  char memory[kStackBytes];
  InterruptOnSignalStack(memory);
}

#if defined(__x86_64__)
// A bound, since the vDSO starts again whenever the clock ticks.
volatile int steps_left = 5000;

SITE void AfterEachInstruction(int /*signal*/, siginfo_t* /*info*/,
                               void* context) {
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
  if (steps_left == 0) {
    flags &= ~kTrapFlag;
    return;
  }
  steps_left = steps_left - 1;
  flags |= kTrapFlag;
  Churn(100);
}

// Takes a signal at each instruction of a PLT entry, of glibc and of the vDSO.
SITE void SingleStepped() {
  struct sigaction action = {};
  action.sa_sigaction = AfterEachInstruction;
  action.sa_flags = SA_SIGINFO;
  REQUIRE(sigaction(SIGTRAP, &action, nullptr) == 0);
  raise(SIGTRAP);
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  steps_left = 0;
}
#else
volatile int steps_left = 2000;

// One shot at a time, so that the thread advances however slow its handler is.
void ArmTimer() {
  const itimerval once = {.it_interval = {}, .it_value = {0, 200}};
  setitimer(ITIMER_REAL, &once, nullptr);
}

SITE void AfterEachInstruction(int /*signal*/) {
  Churn(100);
  steps_left = steps_left - 1;
  if (steps_left > 0) ArmTimer();
}

// Only a debugger can single-step here, so a timer picks the instructions.
SITE void SingleStepped() {
  REQUIRE(signal(SIGALRM, AfterEachInstruction) != SIG_ERR);
  ArmTimer();
  for (timespec now; steps_left > 0;) clock_gettime(CLOCK_MONOTONIC, &now);
}
#endif

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(
      argc, argv,
      {{"BaitInFrameRegister", [] { MisleadOnFiber(BaitInFrameRegister); }},
       {"BaitAsFrameAddress", [] { MisleadOnFiber(BaitAsFrameAddress); }},
       {"BaitAsReturnAddress", [] { MisleadOnFiber(BaitAsReturnAddress); }},
       {"FrameFromRbx", [] { FrameFromRbx(LeafUnderClobberedRegisters); }},
       {"FrameFromR12", [] { FrameFromR12(LeafUnderClobberedRegisters); }},
       {"FrameFromMemory",
        [] { FrameFromMemory(LeafUnderClobberedRegisters); }},
       {"realigned", Realigned},
       {"jit", CallsJitCode},
       {"libstdcxx", CallsLibstdcxx},
       {"signal", [] { Interrupted(0); }},
       {"signal_stack", [] { InterruptOnSignalStack(MapMemory(kStackBytes)); }},
       {"signal_stack_in_frame", InterruptOnSignalStackInOwnFrame},
       {"single_step", SingleStepped}});
}

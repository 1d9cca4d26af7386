#include "tests/unwinders/fault_handler.h"

#include <sys/mman.h>

#include <csignal>

#include "tests/harness/subject.h"

namespace {

void* expected_address = nullptr;
char signal_stack[64 << 10];

// Prints all that a handler can tell about how it was called.
void Report(int signal) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  stack_t stack;
  sigaltstack(nullptr, &stack);
  dprintf(STDOUT_FILENO, "handled %d, blocked %d %d %d, stack flags %d\n",
          signal, sigismember(&blocked, SIGSEGV), sigismember(&blocked, SIGBUS),
          sigismember(&blocked, SIGUSR1), stack.ss_flags);
}

void ReportAndExit(int signal) {
  Report(signal);
  _exit(42);
}

// As a garbage collector does, makes the access succeed and carries on.
void Repair(int signal, siginfo_t* info, void* /*context*/) {
  Report(signal);
  dprintf(STDOUT_FILENO, "code %d, expected address %d\n", info->si_code,
          info->si_addr == expected_address);
  if (info->si_code <= 0) return;
  if (info->si_addr != expected_address) _exit(43);
  REQUIRE(mmap(expected_address, 1, PROT_READ,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

[[gnu::constructor]] void InstallHandler() {
  const char* variable = std::getenv("FAULT_HANDLER");
  const std::string_view kind = variable != nullptr ? variable : "";
  struct sigaction action = {};
  if (kind == "repair") {
    action.sa_sigaction = Repair;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaddset(&action.sa_mask, SIGUSR1);
  } else if (kind == "exit") {
    action.sa_handler = ReportAndExit;
    action.sa_flags = SA_NODEFER | SA_ONSTACK;
  } else if (kind == "once") {
    action.sa_handler = Report;
    action.sa_flags = SA_RESETHAND;
  } else if (kind == "ignore") {
    action.sa_handler = SIG_IGN;
  } else {
    return;
  }
  const stack_t stack = {
      .ss_sp = signal_stack, .ss_flags = 0, .ss_size = sizeof signal_stack};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
  REQUIRE(sigaction(SIGSEGV, &action, nullptr) == 0);
  REQUIRE(sigaction(SIGBUS, &action, nullptr) == 0);
}

}  // namespace

void ExpectFaultAt(void* address) { expected_address = address; }

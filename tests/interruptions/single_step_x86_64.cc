#include <link.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <bitset>
#include <csignal>
#include <cstdint>
#include <string_view>
#include <utility>

#include "tests/harness/subject.h"
#include "tests/interruptions/single_step.h"

namespace heapsift::subject {
namespace {

constexpr greg_t kTrapFlag = 0x100;

uintptr_t code_start = 0;
size_t code_size = 0;
std::bitset<4 << 20> visited;

thread_local bool (*step_handler)(const Step&) = nullptr;

unsigned char* breakpoint = nullptr;
unsigned char replaced_byte = 0;

void RemoveBreakpoint() {
  if (breakpoint != nullptr)
    *std::exchange(breakpoint, nullptr) = replaced_byte;
}

int FindProfilersCode(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  if (std::string_view(object->dlpi_name).find("libheapsift") ==
      std::string_view::npos) {
    return 0;
  }
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const Elf64_Phdr& segment = object->dlpi_phdr[i];
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      code_start = object->dlpi_addr + segment.p_vaddr;
      code_size = segment.p_memsz;
    }
  }
  return 1;
}

void OnTrap(int /*signal*/, siginfo_t* /*info*/, void* argument) {
  auto* context = static_cast<ucontext_t*>(argument);
  greg_t* registers = context->uc_mcontext.gregs;
  if (breakpoint != nullptr) {
    --registers[REG_RIP];
    RemoveBreakpoint();
  }
  const size_t offset = registers[REG_RIP] - code_start;
  bool goes_on = step_handler != nullptr;
  if (goes_on && offset < code_size) {
    const Step step = {reinterpret_cast<unsigned char*>(registers[REG_RIP]),
                       !visited[offset],
                       sigismember(&context->uc_sigmask, SIGALRM) == 0};
    visited.set(offset);
    goes_on = step_handler(step);
  }
  registers[REG_EFL] =
      (registers[REG_EFL] & ~kTrapFlag) | (goes_on ? kTrapFlag : 0);
}

}  // namespace

void RunStepped(void (*operation)(), bool (*on_step)(const Step&)) {
  if (code_size == 0) {
    dl_iterate_phdr(FindProfilersCode, nullptr);
    REQUIRE(code_size != 0 && code_size <= visited.size());
    REQUIRE(mprotect(reinterpret_cast<void*>(code_start), code_size,
                     PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    struct sigaction action = {};
    action.sa_sigaction = OnTrap;
    action.sa_flags = SA_SIGINFO;
    REQUIRE(sigaction(SIGTRAP, &action, nullptr) == 0);
  }
  step_handler = on_step;
  asm volatile("int3" : : : "memory");
  operation();
  step_handler = nullptr;
}

void RunUntil(unsigned char* instruction, void (*operation)(),
              bool (*on_step)(const Step&)) {
  constexpr unsigned char kInt3 = 0xcc;
  step_handler = on_step;
  breakpoint = instruction;
  replaced_byte = std::exchange(*instruction, kInt3);
  operation();
  RemoveBreakpoint();
  step_handler = nullptr;
}

}  // namespace heapsift::subject

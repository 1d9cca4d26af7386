// Prints how many instructions some calls take in a process with many mappings.
// It counts them by stepping through a child, so the machine's load is no part
// of the figure.
// Usage: mapper flip|reserve|reset|hole MAPPINGS.

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

constexpr size_t kArenaSize = 64 << 20;
constexpr int kWritable = PROT_READ | PROT_WRITE;

char* Reserve(size_t size, char* at = nullptr) {
  void* start = mmap(at, size, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
                         (at != nullptr ? MAP_FIXED : 0),
                     -1, 0);
  REQUIRE(start != MAP_FAILED);
  return static_cast<char*>(start);
}

void Protect(char* start, size_t size, int protection) {
  REQUIRE(mprotect(start, size, protection) == 0);
}

void MakeCalls(std::string_view kind, char* arena) {
  if (kind == "flip") {  // As a JIT does.
    Protect(arena, kArenaSize, PROT_READ | PROT_EXEC);
    Protect(arena, kArenaSize, kWritable);
  } else if (kind == "reserve") {  // As a WebAssembly runtime does.
    constexpr size_t kSize = size_t{8} << 30;
    char* memory = Reserve(kSize);
    Protect(memory, 1 << 20, kWritable);
    munmap(memory, kSize);
  } else if (kind == "reset") {
    Protect(Reserve(kArenaSize, arena), 1 << 20, kWritable);
  } else {
    munmap(arena, kArenaSize);
  }
}

void RunChild(std::string_view kind, int mappings) {
  // Stacks for fibers, each above its guard page.
  constexpr size_t kStackSize = 64 << 10;
  const size_t page = getpagesize();
  for (int i = 0; i < mappings; ++i) {
    Protect(Reserve(page + kStackSize) + page, kStackSize, kWritable);
  }
  char* arena = Reserve(kArenaSize);
  Protect(arena, kArenaSize, kWritable);
  constexpr int kRounds = 10;
  for (int round = 0; round < kRounds; ++round) {
    if (round == kRounds - 1) {
      REQUIRE(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0);
      raise(SIGSTOP);
    }
    MakeCalls(kind, arena);
  }
  raise(SIGSTOP);
}

int Main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const pid_t child = fork();
  if (child == 0) {
    RunChild(argv[1], static_cast<int>(std::strtol(argv[2], nullptr, 10)));
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
  int steps = 0;
  do {
    ++steps;
    REQUIRE(ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr) == 0);
    REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
  } while (WSTOPSIG(status) == SIGTRAP);
  kill(child, SIGKILL);
  std::printf("%d\n", steps);
  return 0;
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

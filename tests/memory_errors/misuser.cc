// Commits one memory error, or causes a fault that has nothing to do with the
// heap. A second argument says how to install a crash handler first.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <thread>

#include "tests/harness/subject.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDelete)
namespace heapsift::subject {

constexpr size_t kSize = 48;

SITE char* MakeBlock(size_t size = kSize) {
  return static_cast<char*>(Opaque(malloc(size)));
}
SITE void Release(void* block) { free(block); }
SITE void BadFree(void* block) { free(block); }
SITE void BadRealloc(void* block) { Opaque(realloc(block, 100)); }
SITE void BadRead(const volatile char* at) { Opaque(*at); }
SITE void BadWrite(volatile char* at) { *at = 1; }

// As a language binding's object: it frees its block when it is finalized.
struct Wrapper {
  char* block;
  [[gnu::noinline]] ~Wrapper() { free(block); }
};

SITE void FinalizeOriginal(Wrapper* wrapper) { delete wrapper; }
SITE void FinalizeCopy(Wrapper* wrapper) { delete wrapper; }

namespace {

char* FreedBlock() {
  char* block = MakeBlock();
  Release(block);
  return block;
}

void TwoWrappers() {
  auto* original = new Wrapper{MakeBlock()};
  auto* copy = new Wrapper{original->block};
  FinalizeOriginal(original);
  FinalizeCopy(copy);
}

// Prints the ids of the threads that allocate, free and read.
void ThreeThreads() {
  const auto on_new_thread = [](auto work) {
    std::thread([&] {
      dprintf(STDOUT_FILENO, "%d\n", gettid());
      work();
    }).join();
  };
  char* block = nullptr;
  on_new_thread([&] { block = MakeBlock(); });
  on_new_thread([&] { Release(block); });
  on_new_thread([&] { BadRead(block); });
}

void ReadLongAfterFree() {
  char* block = FreedBlock();
  for (int i = 0; i < 4000; ++i) Churn(100);
  BadRead(block);
}

void ReadAfterRealloc() {
  char* block = MakeBlock();
  Opaque(realloc(Opaque(block), 1000));
  BadRead(block);
}

void ReadAfterFullPool() {
  static char* blocks[5000];
  for (char*& block : blocks) block = MakeBlock();
  for (char* block : blocks) free(block);
  BadRead(FreedBlock());
}

void WriteAndRelease(size_t size, ptrdiff_t offset) {
  char* block = MakeBlock(size);
  BadWrite(block + offset);
  Release(block);
}

void UnderflowTwice() {
  for (int i = 0; i < Opaque(2); ++i) BadRead(MakeBlock() - 1);
}

char* Map(int protection, int flags, int fd) {
  void* page = mmap(nullptr, 1, protection, MAP_PRIVATE | flags, fd, 0);
  REQUIRE(page != MAP_FAILED);
  return static_cast<char*>(page);
}

// As a garbage collector's write barrier does.
void WriteToOwnProtectedBlock() {
  void* block = valloc(getpagesize());
  REQUIRE(mprotect(block, getpagesize(), PROT_READ) == 0);
  BadWrite(static_cast<char*>(block));
}

sigjmp_buf recovery;

// A runtime that uses faults gets each one, and misuse is still caught.
void RecoverThenMisuse() {
  static void* volatile fault_address;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    fault_address = info->si_addr;
    siglongjmp(recovery, 1);
  };
  struct sigaction previous = {};
  REQUIRE(sigaction(SIGSEGV, &action, &previous) == 0);
  char* const page = Map(PROT_NONE, MAP_ANONYMOUS, -1);
  for (static int i = 0; i < 100; ++i) {
    if (sigsetjmp(recovery, 1) == 0) BadRead(page + i);
    REQUIRE(fault_address == page + i);
  }
  REQUIRE(sigaction(SIGSEGV, &previous, nullptr) == 0);
  BadRead(FreedBlock());
}

// As most crash handlers do, it says something and dies by the same signal.
void CrashHandler(int number) {
  constexpr std::string_view kText = "crash handler ran\n";
  REQUIRE(write(STDOUT_FILENO, kText.data(), kText.size()) > 0);
  signal(number, SIG_DFL);
  raise(number);
}

void InstallCrashHandler(std::string_view how, int number) {
  struct sigaction action = {};
  action.sa_handler = CrashHandler;
  if (how == "sigaction") {
    struct sigaction previous = {};
    REQUIRE(sigaction(number, &action, &previous) == 0);
    REQUIRE(previous.sa_handler == SIG_DFL);
  } else {
    const auto install = how == "signal" ? signal : __sysv_signal;
    REQUIRE(install(number, CrashHandler) == SIG_DFL);
  }
  REQUIRE(sigaction(number, nullptr, &action) == 0);
  REQUIRE(action.sa_handler == CrashHandler);
  REQUIRE((action.sa_flags & SA_SIGINFO) == 0);
}

// Prints whose handler the kernel holds for each signal.
void AskTheKernel() {
  for (const int number : {SIGSEGV, SIGABRT}) {
    struct {
      sighandler_t handler;
      uint64_t flags, restorer, mask;
    } action = {};
    REQUIRE(syscall(SYS_rt_sigaction, number, nullptr, &action,
                    sizeof action.mask) == 0);
    std::puts(action.handler == CrashHandler ? "own" : "other");
  }
  REQUIRE(signal(SIGKILL, CrashHandler) == SIG_ERR && errno == EINVAL);
}

int Main(int argc, char** argv) {
  if (argc > 2) {
    for (const int number : {SIGSEGV, SIGBUS, SIGABRT}) {
      InstallCrashHandler(argv[2], number);
    }
  }
  return RunScenario(
      argc, argv,
      {
          {"two_wrappers", TwoWrappers},
          {"three_threads", ThreeThreads},
          {"double_free", [] { BadFree(FreedBlock()); }},
          {"realloc_after_free", [] { BadRealloc(FreedBlock()); }},
          {"free_inside", [] { BadFree(MakeBlock() + 8); }},
          {"read_after_free", [] { BadRead(FreedBlock() + 5); }},
          {"write_after_free", [] { BadWrite(FreedBlock() + 47); }},
          {"read_long_after_free", ReadLongAfterFree},
          {"read_after_realloc", ReadAfterRealloc},
          {"read_after_full_pool", ReadAfterFullPool},
          {"read_past_end", [] { BadRead(MakeBlock() + kSize); }},
          {"write_past_end", [] { WriteAndRelease(kSize, kSize + 2); }},
          {"write_past_largest", [] { WriteAndRelease(65536, 65536); }},
          {"write_into_padding", [] { WriteAndRelease(41, 41); }},
          {"write_before_start", [] { WriteAndRelease(kSize, -3); }},
          {"write_before_leaked", [] { BadWrite(MakeBlock() - 3); }},
          {"read_before_two", UnderflowTwice},
          {"recover_then_misuse", RecoverThenMisuse},
          {"null_write", [] { BadWrite(nullptr); }},
          {"own_mapping", [] { BadRead(Map(PROT_NONE, MAP_ANONYMOUS, -1)); }},
          {"own_protection", WriteToOwnProtectedBlock},
          {"empty_file",
           [] { BadRead(Map(PROT_READ, 0, memfd_create("empty", 0))); }},
          {"raised", [] { raise(SIGSEGV); }},
          {"ask_the_kernel", AskTheKernel},
      });
}

}  // namespace
}  // namespace heapsift::subject
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDelete)

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

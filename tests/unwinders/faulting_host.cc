// Makes libunwind and libgcc fault, has faults of its own, and throws.

#include <dlfcn.h>

#include <csignal>
#include <cstdint>

#include "tests/unwinders/fault_handler.h"
#include "tests/unwinders/fiber.h"
#include "tests/unwinders/handwritten_frames.h"
#include "tests/unwinders/thread.h"

namespace heapsift::subject {

SITE void Afterwards() { Leak(100); }

// A page that is readable until Spoil().
class Page {
 public:
  Page() : file_(memfd_create("page", 0)) {
    REQUIRE(ftruncate(file_, kPageBytes) == 0);
    start_ = static_cast<char*>(
        mmap(nullptr, kPageBytes, PROT_READ, MAP_SHARED, file_, 0));
    REQUIRE(start_ != MAP_FAILED);
  }

  char* start() const { return start_; }

  void Write(off_t offset, uintptr_t word) const {
    REQUIRE(pwrite(file_, &word, sizeof word, offset) == sizeof word);
  }

  // Makes a read raise `signal`.
  void Spoil(int signal) const {
    if (signal == SIGBUS) {
      REQUIRE(ftruncate(file_, 0) == 0);
    } else {
      Protect(start_, kPageBytes, PROT_NONE);
    }
  }

 private:
  int file_;
  char* start_;
};

// libunwind tests a page before its first read, and then remembers the answer.
void FaultInUnwinder(int signal) {
  const Page page;
  // With a null return address, libunwind 1.8 would not look there again.
  page.Write(128 + 8, 1 << 20);
  for (int i = 0; i < Opaque(3); ++i) {
    std::free(BaitAsFrameAddress(page.start() + 128));
    page.Spoil(signal);
  }
  Afterwards();
}

void FaultWithSignalsBlocked() {
  sigset_t signals;
  sigfillset(&signals);
  REQUIRE(pthread_sigmask(SIG_BLOCK, &signals, nullptr) == 0);
  Churn(100);
  FaultInUnwinder(SIGSEGV);
  REQUIRE(pthread_sigmask(SIG_BLOCK, nullptr, &signals) == 0);
  for (const int signal : {SIGSEGV, SIGBUS, SIGUSR1}) {
    REQUIRE(sigismember(&signals, signal) == 1);
  }
}

void Read(int signal) {
  const Page page;
  page.Spoil(signal);
  Churn(100);
  ExpectFaultAt(page.start());
  Opaque(*static_cast<volatile char*>(page.start()));
}

void ReadAfterFaultInUnwinder() {
  FaultInUnwinder(SIGSEGV);
  Read(SIGSEGV);
}

SITE void Overflow() {
  char padding[1024];
  if (Opaque(&padding[0]) != nullptr) Overflow();
}

void OverflowStack() {
  char* memory = MapMemory(kStackBytes);
  Protect(memory, kPageBytes, PROT_NONE);
  RunOnFiber(Overflow, memory);
}

// Prints who provides exceptions, and whether libunwind is loaded.
SITE void Throw() {
  try {
    throw 0;
  } catch (int) {
    Afterwards();
  }
  Dl_info provider;
  REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &provider));
  std::puts(provider.dli_fname);
  REQUIRE(dlsym(RTLD_DEFAULT, "unw_backtrace") == nullptr);
  const bool loaded = dlopen("libunwind.so.8", RTLD_NOW | RTLD_NOLOAD);
  std::puts(loaded ? "libunwind is loaded" : "libunwind is absent");
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(
      argc, argv,
      {{"unwinder_segv", [] { FaultInUnwinder(SIGSEGV); }},
       {"unwinder_bus", [] { FaultInUnwinder(SIGBUS); }},
       {"unwinder_blocked", [] { RunOnThread(FaultWithSignalsBlocked); }},
       {"host_segv", [] { Read(SIGSEGV); }},
       {"host_bus", [] { Read(SIGBUS); }},
       {"host_raise", [] { raise(SIGSEGV); }},
       {"host_overflow", OverflowStack},
       {"host_after_unwinder", ReadAfterFaultInUnwinder},
       {"throw", Throw}});
}

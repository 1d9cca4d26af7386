// Allocates while libgcc, the loader or glibc holds a lock, and takes over
// descriptors.

#include <dlfcn.h>
#include <fcntl.h>

#include <atomic>
#include <cstdint>

#include "tests/unwinders/fiber.h"
#include "tests/unwinders/handwritten_frames.h"
#include "tests/unwinders/thread.h"

extern "C" void __register_frame(const void* table);

namespace heapsift::subject {

// The smallest table that a JIT could register.
struct JitTable {
  uint32_t cie_length = 12;
  uint32_t cie_id = 0;
  // Version, augmentation, code and data alignment, return address column.
  uint8_t cie_body[8] = {1, 0, 1, 0x78, 16};
  uint32_t fde_length = 20;
  uint32_t distance_to_cie = 20;
  uint64_t code_start = 0x2000;
  uint64_t code_size = 64;
  uint32_t terminator = 0;
};

// libgcc sorts a new table at its next search, and allocates for that under its
// lock. Registering from a destructor leaves no other allocation in between.
SITE void ThrowPastRegistration() {
  static constexpr JitTable kTable;
  struct Registration {
    ~Registration() { __register_frame(&kTable); }
  } registration;
  throw 0;
}

SITE void CatchAfterRegistration() {
  try {
    ThrowPastRegistration();
  } catch (int) {
    return;
  }
  REQUIRE(false);
}

std::atomic<bool> stop = false;
std::atomic<bool> started = false;

SITE void KeepAllocating() {
  while (!stop) {
    Churn(100);
    started = true;
  }
}

void RepeatBesideAllocator(void (*work)()) {
  const pthread_t allocator = StartThread(KeepAllocating);
  while (!started) sched_yield();
  for (int i = 0; i < 100; ++i) work();
  stop = true;
  Join(allocator);
}

SITE void LoadAndUnload() {
  void* library = dlopen("libresolv.so.2", RTLD_NOW);
  REQUIRE(library != nullptr && dlclose(library) == 0);
}

void ForkAndAllocate() {
  RunInChild(fork, [] {
    Churn(100);
    _exit(0);
  });
}

// An unwinder that tests addresses by writing to a pipe of its own would now
// use the host's.
void ReuseDescriptors() {
  MisleadOnFiber(BaitInFrameRegister);
  closefrom(STDERR_FILENO + 1);
  int ends[2];
  REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
  constexpr std::string_view kMessage = "the host's own";
  REQUIRE(write(ends[1], kMessage.data(), kMessage.size()) > 0);
  MisleadOnFiber(BaitInFrameRegister);
  char received[100] = {};
  REQUIRE(read(ends[0], received, sizeof received - 1) == kMessage.size());
  REQUIRE(received == kMessage);
}

// This thread's first allocation is made under its descriptor's lock.
SITE void AskForStackBounds() {
  pthread_attr_t attributes;
  REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
  pthread_attr_destroy(&attributes);
}

}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  return RunScenario(
      argc, argv,
      {{"registered_frames", CatchAfterRegistration},
       {"load_libraries", [] { RepeatBesideAllocator(LoadAndUnload); }},
       {"fork_children", [] { RepeatBesideAllocator(ForkAndAllocate); }},
       {"reuse_descriptors", ReuseDescriptors},
       {"stack_bounds", [] { RunOnThread(AskForStackBounds); }}});
}

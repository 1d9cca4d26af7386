// Hosts whose RSS the ledger should remember, and ones that make it hard to.
// Usage: sweller SCENARIO

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "tests/confinement/filters.h"

namespace heapsift::subject {
namespace {

constexpr size_t kMiB = 1 << 20;

void Die() { raise(SIGKILL); }

void* Touched(size_t size) {
  return Opaque(std::memset(Opaque(std::malloc(size)), 1, size));
}

void Swell(size_t mebibytes) {
  for (size_t i = 0; i < mebibytes * 256; ++i) Touched(4096);
}

void MapAndTouch(size_t size, int sharing = MAP_PRIVATE) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     sharing | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  std::memset(pages, 1, size);
}

// It is sure to be one, and takes no pages.
void TakeSample() { Churn(16 * kMiB); }

void SampleWhenALookIsDue() {
  usleep(1'100'000);
  TakeSample();
}

int LowestFreeDescriptor() {
  const int fd = dup(STDOUT_FILENO);
  close(fd);
  return fd;
}

void SwellAndDie() {
  Swell(100);
  Die();
}

// Each of these blocks is a sample, and so many put a thread in a lane.
void SwellInALane() {
  constexpr size_t kBlock = kMiB / 4;
  std::thread(TakeSample).join();
  for (int i = 0; i < 400; ++i) {
    for (int pair = 0; pair < 100; ++pair) Churn(kBlock);
    Touched(kBlock);
  }
  Die();
}

void SwellByMappings() {
  for (int i = 0; i < 100; ++i) {
    MapAndTouch(kMiB, i % 2 == 0 ? MAP_PRIVATE : MAP_SHARED);
  }
  Die();
}

void LiveSmall() {
  for (int i = 0; i < 3; ++i) SampleWhenALookIsDue();
  Die();
}

void SwellAndShrink() {
  std::vector<void*> blocks(100);
  for (void*& block : blocks) block = Touched(kMiB);
  for (void* block : blocks) std::free(block);
}

// No sample follows the touching.
void TouchOneBlock() { Touched(64 * kMiB); }

void ForkChildren() {
  Swell(50);
  SampleWhenALookIsDue();
  const pid_t idle = fork();
  if (idle == 0) {
    // That gives it a ledger, but no occasion to look.
    setsid();
    Die();
  }
  REQUIRE(waitpid(idle, nullptr, 0) == idle);
  std::printf("%d\n", idle);
  std::printf("%d\n", RunInChild(fork, [] {
                Swell(50);
                _exit(0);
              }));
}

void OutliveMainThread() {
  std::thread([] {
    for (std::string line; line.find("(zombie)") == line.npos;) {
      std::ifstream status("/proc/self/status");
      while (std::getline(status, line) && !line.starts_with("State")) {
      }
    }
    SwellAndDie();
  }).detach();
  pthread_exit(nullptr);
}

void StartThreads() {
  for (int i = 0; i < 10; ++i) std::thread(pause).detach();
  usleep(1'100'000);
  std::thread(pause).detach();
  Die();
}

void RunOutOfDescriptors() {
  TakeSample();
  rlimit usual = {};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none = {0, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  errno = EDOM;
  Swell(50);
  REQUIRE(errno == EDOM && setrlimit(RLIMIT_NOFILE, &usual) == 0);
  SampleWhenALookIsDue();
  Die();
}

// The test sends SIGURG in the middle of each look.
void JumpOutOfHandler() {
  static sigjmp_buf target;
  static int jumps = 0;
  TakeSample();
  const int lowest = LowestFreeDescriptor();
  std::signal(SIGURG, [](int) { siglongjmp(target, 1); });
  if (sigsetjmp(target, 1) != 0) ++jumps;
  if (jumps < 2) SampleWhenALookIsDue();
  std::signal(SIGURG, SIG_IGN);
  REQUIRE(jumps == 2 && LowestFreeDescriptor() == lowest);
}

void InstallMildFilter() {
  Filter(SECCOMP_RET_ALLOW)
      .On({SYS_ptrace}, SECCOMP_RET_KILL_PROCESS)
      .Install();
}

void SwellUnderFilter() {
  InstallMildFilter();
  SwellAndDie();
}

void ShrinkUnderFilter() {
  Swell(20);
  InstallMildFilter();
  SwellAndShrink();
}

void SwellInJail() {
  REQUIRE(chroot(std::getenv("JAIL")) == 0 && chdir("/") == 0);
  SwellAndDie();
}

// Samples flat out for a few seconds, with a heap that keeps rising notably.
// The two calls of getppid mark that stretch in a trace.
void Seesaw() {
  TakeSample();
  getppid();
  for (const time_t end = time(nullptr) + 3; time(nullptr) < end;) {
    void* blocks[8];
    for (void*& block : blocks) block = Opaque(std::malloc(8 * kMiB));
    for (void* block : blocks) std::free(block);
  }
  getppid();
}

// Prints the most bytes of stack that looks took.
void MeasureStack() {
  constexpr char kPaint = 0x5a;
  alignas(4096) static char stack[256 << 10];
  // The loader binds these on its caller's stack.
  std::free(Touched(1));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
  std::memset(stack, kPaint, sizeof stack);
  const auto swell = [](void*) -> void* {
    Swell(100);
    const char* deepest =
        std::ranges::find_if(stack, [](char byte) { return byte != kPaint; });
    std::printf("%td\n",
                static_cast<char*>(__builtin_frame_address(0)) - deepest);
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, swell, nullptr) == 0);
  pthread_join(thread, nullptr);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  using namespace heapsift::subject;  // NOLINT(google-build-using-namespace)
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  return RunScenario(argc, argv,
                     {{"swell", SwellAndDie},
                      {"mappings", SwellByMappings},
                      {"in_a_lane", SwellInALane},
                      {"small", LiveSmall},
                      {"brief", [] { Churn(kMiB); }},
                      {"shrink", SwellAndShrink},
                      {"one_block", TouchOneBlock},
                      {"children", ForkChildren},
                      {"no_main_thread", OutliveMainThread},
                      {"threads", StartThreads},
                      {"no_descriptors", RunOutOfDescriptors},
                      {"jump", JumpOutOfHandler},
                      {"filter", SwellUnderFilter},
                      {"shrink_in_filter", ShrinkUnderFilter},
                      {"jail", SwellInJail},
                      {"seesaw", Seesaw},
                      {"stack", MeasureStack}});
}

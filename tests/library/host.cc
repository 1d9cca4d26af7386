// A program that watches for side effects of the profiler, or acts as services
// do. Every scenario allocates enough to be sampled at any likely interval.

#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {

constexpr size_t kLargeSize = size_t{64} << 20;

SITE void Allocate() { Leak(kLargeSize); }

namespace {

int errno_at_start;

void PrintEntries(const char* path) {
  DIR* directory = opendir(path);
  REQUIRE(directory != nullptr);
  while (const dirent* entry = readdir(directory)) std::puts(entry->d_name);
  closedir(directory);
}

// Prints what a process could notice: descriptors, threads, signal state and
// its environment.
void PrintState() {
  Allocate();
  PrintEntries("/proc/self/fd");
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    for (const char* field :
         {"Threads:", "SigPnd:", "ShdPnd:", "SigBlk:", "SigIgn:", "SigCgt:"}) {
      if (line.starts_with(field)) std::puts(line.c_str());
    }
  }
  stack_t signal_stack;
  REQUIRE(sigaltstack(nullptr, &signal_stack) == 0);
  std::printf("signal stack: %zu\n", signal_stack.ss_size);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) {
      std::puts(*variable);
    }
  }
}

// Keeps enough blocks for the tables to grow, and to reach a small cap.
void WatchErrno() {
  REQUIRE(errno_at_start == 0);
  for (const EntryPoint& entry : AllEntryPoints()) {
    errno = EDOM;
    for (int i = 0; i < 1000; ++i) {
      void* block = entry.allocate(100);
      if (i % 2 == 0 || entry.alignment == kPageSize) entry.release(block, 100);
    }
    Require(errno == EDOM, entry.site, __FILE__, __LINE__);
  }
}

constexpr char kPaint = 0x5a;
alignas(kPageSize) char painted_stack[256 << 10];

// Uses every entry point on a new thread, whose first sample is among them.
void* UseStack(void* entries) {
  const char* top = static_cast<char*>(__builtin_frame_address(0));
  for (const EntryPoint& entry :
       *static_cast<std::vector<EntryPoint>*>(entries)) {
    entry.release(entry.allocate(kLargeSize), kLargeSize);
    for (int i = 0; i < 100; ++i) entry.allocate(100);
  }
  const char* deepest =
      std::find_if(std::begin(painted_stack), std::end(painted_stack),
                   [](char byte) { return byte != kPaint; });
  std::printf("%td\n", top - deepest);
  return nullptr;
}

// Prints the most bytes of stack that any call used.
void MeasureStack() {
  std::vector<EntryPoint> entries = AllEntryPoints();
  std::memset(painted_stack, kPaint, sizeof painted_stack);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstack(&attributes, painted_stack,
                                sizeof painted_stack) == 0);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, UseStack, &entries) == 0);
  pthread_join(thread, nullptr);
}

// As Redis and nginx do, to make room for a process title.
void Daemonize() {
  for (char** variable = environ; *variable != nullptr; ++variable) {
    std::memset(*variable, 'x', std::strlen(*variable));
  }
  std::memset(program_invocation_name, 'x',
              std::strlen(program_invocation_name));
  clearenv();
  REQUIRE(chdir("/") == 0);
  Allocate();
}

void DropPrivileges() {
  constexpr uid_t kNobody = 65534;
  REQUIRE(geteuid() != 0 || setuid(kNobody) == 0);
  Allocate();
}

int Main(int argc, char** argv) {
  errno_at_start = errno;
  return RunScenario(argc, argv,
                     {
                         {"allocate", Allocate},
                         {"print_state", PrintState},
                         {"watch_errno", WatchErrno},
                         {"measure_stack", MeasureStack},
                         {"daemonize", Daemonize},
                         {"drop_privileges", DropPrivileges},
                     });
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) { return heapsift::subject::Main(argc, argv); }

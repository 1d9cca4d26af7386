// A program that knows nothing of gperftools' API and is profiled through its
// variables. Scenarios that wait for a dump expect the prefix "app".

#include <dlfcn.h>

#include <csignal>

#include "tests/harness/subject.h"

using heapsift::subject::Churn;
using heapsift::subject::Leak;
using heapsift::subject::Opaque;
using heapsift::subject::RunInChild;

constexpr size_t kMiB = size_t{1} << 20;

SITE void KeepSmall() {
  for (int i = 0; i < 1000; ++i) Leak(100);
}

SITE void KeepLarge(int mebibytes) {
  for (int i = 0; i < mebibytes; ++i) Leak(kMiB);
}

SITE void KeepMany() {
  for (int i = 0; i < 40000; ++i) {
    Leak(1000);
    Churn(100);
  }
}

SITE void ChurnLarge(int mebibytes) {
  for (int i = 0; i < mebibytes; ++i) Churn(kMiB);
}

SITE void KeepInChild() { Leak(777); }

namespace {

char* program = nullptr;

bool Exists(const char* path) { return access(path, F_OK) == 0; }

void KnownTotals() {
  KeepSmall();
  KeepLarge(3);
  ChurnLarge(5);
}

void FreeWithoutAllocating() {
  void* blocks[10];
  for (void*& block : blocks) block = Opaque(std::malloc(kMiB));
  REQUIRE(!Exists("app.0001.heap"));
  for (void* block : blocks) std::free(block);
  REQUIRE(Exists("app.0002.heap") && !Exists("app.0003.heap"));
}

void AllocateUntilSecondDump() {
  while (!Exists("app.0002.heap")) {
    ChurnLarge(1);
    usleep(10000);
  }
}

void SignalSelf() {
  KeepSmall();
  REQUIRE(raise(SIGUSR2) == 0);
  REQUIRE(Exists("app.0001.heap"));
  KeepLarge(1);
}

// Spends nearly all its time inside the profiler, where signals then land.
void AllocateUntilStopped() {
  REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
  while (!Exists("stop")) {
    for (int i = 0; i < 1000; ++i) Churn(64);
  }
}

// The parent has a file before the child starts, and prints the child's id.
void WithChild(void (*child_work)()) {
  KeepSmall();
  REQUIRE(raise(SIGUSR2) == 0);
  std::printf("%d", RunInChild(fork, child_work));
}

void ExecuteChild() {
  execl(program, program, "child", nullptr);
  _exit(1);
}

void DumpAndExecuteSelf() {
  SignalSelf();
  ExecuteChild();
}

void LoadGperftools() {
  REQUIRE(dlopen("libtcmalloc.so.4", RTLD_NOW) != nullptr);
  SignalSelf();
}

void PrintVariables() {
  for (const char* name : {"HEAPPROFILE", "TCMALLOC_SAMPLE_PARAMETER"}) {
    const char* value = std::getenv(name);
    std::printf("%s;", value != nullptr ? value : "unset");
  }
}

void ChangeDirectory() {
  REQUIRE(chdir("elsewhere") == 0);
  KeepSmall();
}

}  // namespace

int main(int argc, char** argv) {
  program = argv[0];
  // Go pprof gives other columns to a text profile in which nothing was freed.
  Churn(1);
  return heapsift::subject::RunScenario(
      argc, argv,
      {{"known", KnownTotals},
       {"many", KeepMany},
       {"keep_10M", [] { KeepLarge(10); }},
       {"keep_250M", [] { KeepLarge(250); }},
       {"churn_10M", [] { ChurnLarge(10); }},
       {"churn_2500M", [] { ChurnLarge(2500); }},
       {"only_free", FreeWithoutAllocating},
       {"until_second_dump", AllocateUntilSecondDump},
       {"signal", SignalSelf},
       {"until_stopped", AllocateUntilStopped},
       {"fork", [] { WithChild(KeepInChild); }},
       {"exec", [] { WithChild(ExecuteChild); }},
       {"child", KeepInChild},
       {"exec_self", DumpAndExecuteSelf},
       {"load_gperftools", LoadGperftools},
       {"variables", PrintVariables},
       {"chdir", ChangeDirectory}});
}

// Fills the profiler's tables, then prints its private memory in KiB. Each
// scenario allocates 2^18 blocks of 200 bytes and keeps half of them.

#include <cstdio>
#include <cstdlib>

#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

constexpr int kPathBits = 17;
constexpr size_t kSize = 200;

SITE void KeepOneOfTwo() {
  Churn(kSize);
  Leak(kSize);
}

SITE void Descend(int path, int depth);
SITE void Left(int path, int depth) { Descend(path, depth); }
SITE void Right(int path, int depth) { Descend(path, depth); }

// The bits of `path` choose the callers, so each path is a stack of its own.
SITE void Descend(int path, int depth) {
  if (depth == 0) {
    KeepOneOfTwo();
  } else {
    (path % 2 == 0 ? Left : Right)(path / 2, depth - 1);
  }
}

void ManyStacks() {
  for (int path = 0; path < 1 << kPathBits; ++path) Descend(path, kPathBits);
}

void ManyLiveBlocks() {
  for (int i = 0; i < 1 << kPathBits; ++i) KeepOneOfTwo();
}

void PrintPrivateMemory() {
  FILE* status = std::fopen("/proc/self/status", "re");
  REQUIRE(status != nullptr);
  constexpr std::string_view kField = "VmData:";
  char line[256];
  while (std::fgets(line, sizeof line, status) != nullptr) {
    if (std::string_view(line).starts_with(kField)) {
      std::fputs(line + kField.size(), stdout);
    }
  }
  std::fclose(status);
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  namespace subject = heapsift::subject;
  const int status =
      subject::RunScenario(argc, argv,
                           {{"many_stacks", subject::ManyStacks},
                            {"many_live_blocks", subject::ManyLiveBlocks}});
  subject::PrintPrivateMemory();
  return status;
}

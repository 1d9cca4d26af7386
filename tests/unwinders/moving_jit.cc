// Allocates through generated code that is at a new address each time.

#include <fcntl.h>

#include <cstring>
#include <string>

#include "tests/harness/subject.h"
#include "tests/unwinders/fiber.h"
#include "tests/unwinders/handwritten_frames.h"

namespace heapsift::subject {
namespace {

SITE void Leaf() { Leak(1000); }

SITE void CallsMovingCode() {
  constexpr size_t kPlaces = 5000;
  const size_t size = Opaque(&kJitCodeEnd[0]) - kJitCode;
  char* code = MapMemory(kPlaces * size);
  for (size_t i = 0; i < kPlaces; ++i) {
    std::memcpy(code + i * size, kJitCode, size);
  }
  __builtin___clear_cache(code, code + kPlaces * size);
  Protect(code, kPlaces * size, PROT_READ | PROT_EXEC);
  for (size_t i = 0; i < kPlaces; ++i) {
    reinterpret_cast<void (*)(void (*)())>(code + i * size)(Leaf);
  }
}

void WithPerfMap() {
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  REQUIRE(creat(path.c_str(), 0600) >= 0);
  CallsMovingCode();
  unlink(path.c_str());
}

}  // namespace
}  // namespace heapsift::subject

int main(int argc, char** argv) {
  namespace subject = heapsift::subject;
  return subject::RunScenario(
      argc, argv,
      {{"unnamed", subject::CallsMovingCode}, {"named", subject::WithPerfMap}});
}

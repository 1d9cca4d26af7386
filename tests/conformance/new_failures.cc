#include "tests/conformance/new_failures.h"

#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "tests/harness/entry_points.h"
#include "tests/harness/subject.h"

namespace heapsift::subject {
namespace {

constexpr size_t kImpossibleSize = PTRDIFF_MAX / 2;
int handler_calls = 0;
rlimit original_limit;

struct HandlersOwnError : std::bad_alloc {};

// Whether an impossible request fails as its form must: by `Error` or by null.
template <typename Error>
bool Fails(const EntryPoint& entry) {
  try {
    return entry.allocate(kImpossibleSize) == nullptr && !entry.throws;
  } catch (const Error&) {
    return entry.throws;
  }
}

void CheckWithoutHandler(const EntryPoint& entry) {
  REQUIRE(Fails<std::bad_alloc>(entry));
}

void CheckHandlerThatGivesUp(const EntryPoint& entry) {
  handler_calls = 0;
  std::set_new_handler([] {
    Churn(100);
    if (++handler_calls == 3) std::set_new_handler(nullptr);
  });
  REQUIRE(Fails<std::bad_alloc>(entry));
  REQUIRE(handler_calls == 3);
}

void CheckHandlerThatThrows(const EntryPoint& entry) {
  std::set_new_handler([] { throw HandlersOwnError(); });
  REQUIRE(Fails<HandlersOwnError>(entry));
  std::set_new_handler(nullptr);
}

void CheckHandlerThatFindsMemory(const EntryPoint& entry) {
  // More than any allocator holds in reserve, so it must ask the kernel.
  constexpr size_t kSize = size_t{256} << 20;
  REQUIRE(getrlimit(RLIMIT_AS, &original_limit) == 0);
  const rlimit tight = {kSize, original_limit.rlim_max};
  handler_calls = 0;
  std::set_new_handler([] {
    ++handler_calls;
    REQUIRE(setrlimit(RLIMIT_AS, &original_limit) == 0);
  });
  REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
  void* block = entry.allocate(kSize);
  REQUIRE(block != nullptr && handler_calls == 1);
  REQUIRE(reinterpret_cast<uintptr_t>(block) % entry.alignment == 0);
  // The block stays allocated, or the allocator could reuse it next time.
  std::set_new_handler(nullptr);
}

void CheckThatMallocIgnoresTheHandler() {
  std::set_new_handler([] { std::abort(); });
  REQUIRE(Opaque(std::malloc(kImpossibleSize)) == nullptr);
  std::set_new_handler(nullptr);
}

}  // namespace

SITE void AfterFailures() { Opaque(operator new(1000)); }

extern "C" void CheckNewFailures() {
  for (const EntryPoint& entry : OperatorEntryPoints()) {
    std::printf("%s\n", entry.site);
    std::fflush(stdout);
    CheckWithoutHandler(entry);
    CheckHandlerThatGivesUp(entry);
    CheckHandlerThatThrows(entry);
    CheckHandlerThatFindsMemory(entry);
  }
  CheckThatMallocIgnoresTheHandler();
  AfterFailures();
}

}  // namespace heapsift::subject

// Helpers for the programs that tests profile.

#ifndef TESTS_HARNESS_SUBJECT_H_
#define TESTS_HARNESS_SUBJECT_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

// Marks a function that tests look for by name: it is not mangled, inlined,
// cloned or merged with an identical one.
#if __has_attribute(noipa)
#define SITE extern "C" __attribute__((noipa))
#else
#define SITE extern "C" __attribute__((noinline))
#endif

// Ends the program with status 1 unless `condition` holds.
#define REQUIRE(condition) \
  ::heapsift::subject::Require(condition, #condition, __FILE__, __LINE__)

namespace heapsift::subject {

inline void Require(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  _exit(1);
}

// Hides a value from the optimiser, so that it neither drops the allocation
// behind a pointer nor folds a call with a constant argument.
template <typename T>
[[gnu::always_inline]] inline T Opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

// Allocates a block that is never freed, with the caller as its leaf.
[[gnu::always_inline]] inline void Leak(size_t size) {
  REQUIRE(Opaque(std::malloc(size)) != nullptr);
}

// Allocates a block and frees it, with the caller as its leaf.
[[gnu::always_inline]] inline void Churn(size_t size) {
  void* block = Opaque(std::malloc(size));
  REQUIRE(block != nullptr);
  std::free(block);
}

// Runs `work` in a child made by `fork_function`, which then calls exit().
// Waits for the child to succeed, and returns its id.
template <typename Work>
pid_t RunInChild(pid_t (*fork_function)(), Work work) {
  const pid_t child = fork_function();
  REQUIRE(child >= 0);
  if (child == 0) {
    work();
    std::exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  return child;
}

struct Scenario {
  std::string_view name;
  void (*run)();
};

// Runs the scenario that the first argument names, and returns main's status.
inline int RunScenario(int argc, char** argv,
                       std::initializer_list<Scenario> scenarios) {
  for (const Scenario& scenario : scenarios) {
    if (argc > 1 && scenario.name == argv[1]) {
      scenario.run();
      return 0;
    }
  }
  std::fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
  return 2;
}

}  // namespace heapsift::subject

#endif  // TESTS_HARNESS_SUBJECT_H_

// Holds a block from each of 100,000 stacks, whose functions all differ.

#include <array>

#include "tests/harness/subject.h"

void Descend(int rest, int depth);

#define BRANCH(digit) \
  SITE void Branch##digit(int rest, int depth) { Descend(rest, depth); }
#define ENTRY(digit) Branch##digit,
#define FOR_EACH_DIGIT(DO) \
  DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9)

FOR_EACH_DIGIT(BRANCH)

// The test gives it a name that would be an element, were it not kept as text.
SITE void Hostile() { heapsift::subject::Opaque(std::malloc(4 << 20)); }

[[gnu::noinline]] void Descend(int rest, int depth) {
  static constexpr std::array kBranches = {FOR_EACH_DIGIT(ENTRY)};
  if (depth == 0) return heapsift::subject::Leak(200);
  kBranches.at(rest % 10)(rest / 10, depth - 1);
}

int main() {
  for (int i = 0; i < 100'000; ++i) Descend(i, 10);
  Hostile();
  REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
  pause();
}

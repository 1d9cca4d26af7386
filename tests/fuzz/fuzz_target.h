// What a fuzz target defines. libFuzzer and the property tests both drive it.

#ifndef TESTS_FUZZ_FUZZ_TARGET_H_
#define TESTS_FUZZ_FUZZ_TARGET_H_

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace heapsift::fuzz {

// Valid inputs, from which mutation starts.
std::vector<std::string> Seeds();

// Aborts if `input` breaks a property. Returns whether the input was sound
// enough to reach the deepest one, so that seeds cannot rot unnoticed.
bool CheckInput(std::string_view input);

inline void Require(bool holds, const char* property) {
  if (holds) return;
  fprintf(stderr, "broken property: %s\n", property);
  abort();
}

}  // namespace heapsift::fuzz

#endif  // TESTS_FUZZ_FUZZ_TARGET_H_

// Runs a command under the gate and under valgrind, for tests and benchmarks.

#ifndef TESTS_HOLDERS_LEAK_CHECKERS_H_
#define TESTS_HOLDERS_LEAK_CHECKERS_H_

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace heapsift::test {

using Words = std::vector<std::string>;

// Everyday commands of Debian's, which need no input and change nothing.
std::vector<Words> OrdinaryCommands();

struct GateRun {
  // The sum over its violations.
  int64_t Bytes() const;

  Outcome outcome;
  nlohmann::json gate;
};

// `heapsift` is the command's path.
GateRun RunGate(const std::string& heapsift, const Words& flags,
                const Words& command, const Environment& environment = {});

// What is definitely or indirectly lost, in all its processes.
int64_t LostByValgrind(const Words& command);

}  // namespace heapsift::test

#endif  // TESTS_HOLDERS_LEAK_CHECKERS_H_

// Lets a native test run programs that were built for another CPU.
//
// scripts/test-aarch64 sets FOREIGN_BUILD to a directory whose files take the
// place of Bazel's, and EMULATOR to the qemu-user command that runs them.

#ifndef TESTS_HARNESS_EMULATOR_H_
#define TESTS_HARNESS_EMULATOR_H_

#include "tests/harness/process.h"

namespace heapsift::test {

bool SubjectsAreEmulated();
bool SubjectsAreAarch64();

// Puts the emulator in front of a foreign program, and leaves others alone.
Command UnderEmulator(Command command);

}  // namespace heapsift::test

#endif  // TESTS_HARNESS_EMULATOR_H_

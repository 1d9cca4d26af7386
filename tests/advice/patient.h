// Runs patient.c or patient.py, and reads what `heapsift why` promises for it.

#ifndef TESTS_ADVICE_PATIENT_H_
#define TESTS_ADVICE_PATIENT_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/why.h"

namespace heapsift::test {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// What most scenes waste.
inline constexpr double kWasted = 48 * kMebibyte;

// scripts/matrix builds patient.c for other versions of glibc, and names the
// folder in HOST_PROGRAMS.
Command Scene(std::vector<std::string> arguments, Environment environment = {});
Command PythonScene(std::vector<std::string> arguments,
                    Environment environment = {});

double ResidentBytesOf(pid_t pid);

class Patient {
 public:
  // Waits until it has played its scene. Throws if it fails.
  explicit Patient(const Command& command);

  pid_t pid() const { return pid_; }
  // The 36 of 2.36.
  int glibc_minor() const { return glibc_minor_; }
  double Rss() const { return ResidentBytesOf(pid_); }
  Why Ask() const { return Why(pid_, {"--no-dwarf"}); }
  // Has it apply its scene's remedy, and returns by how much RSS fell.
  double Remedy() const;

 private:
  std::string AwaitLine(size_t index) const;

  ScratchDirectory directory_;
  Process process_;
  pid_t pid_ = 0;
  int glibc_minor_ = 0;
};

// The sentence of a fact. Throws if the answer lacks it.
std::string Sentence(const Why& why, const std::string& id);
// The first size in that sentence.
double Promise(const Why& why, const std::string& id);
// The NAME=VALUE in that sentence, added to the command's environment.
Command Following(const Why& why, const std::string& id, Command command);

// The promise was of much memory, and RSS fell by that, within a fifth.
void ExpectKept(double promised, double fall);
// Asks about `command`, and starts it again with the setting that `id` names.
void ExpectSettingWorks(const Command& command, const std::string& id);

}  // namespace heapsift::test

#endif  // TESTS_ADVICE_PATIENT_H_

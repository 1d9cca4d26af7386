// What the tests of `heapsift attach` share.

#ifndef TESTS_ATTACH_ATTACH_TEST_H_
#define TESTS_ATTACH_ATTACH_TEST_H_

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/emulator.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/why.h"

namespace heapsift::test {

// scripts/matrix builds host.c for other C libraries.
inline std::string HostFile(const std::string& name) {
  const char* folder = std::getenv("HOST_PROGRAMS");
  return folder != nullptr ? std::string(folder) + "/" + name
                           : Runfile("tests/attach/" + name);
}

inline std::string ProcFile(pid_t pid, const std::string& name) {
  return "/proc/" + std::to_string(pid) + "/" + name;
}

inline std::vector<pid_t> ChildrenOf(pid_t pid) {
  std::vector<pid_t> children;
  std::istringstream text(
      ReadFile(ProcFile(pid, "task/" + std::to_string(pid) + "/children")));
  for (pid_t child = 0; text >> child;) children.push_back(child);
  return children;
}

// A scene of host.c.
class Host {
 public:
  explicit Host(const std::string& scene, Command command = {.argv = {}},
                const std::string& program = "host")
      : process_(Prepare(scene, program, std::move(command))) {
    if (!WaitUntil([&] { return Rounds()[0] != 0 || !process_.Running(); }))
      ADD_FAILURE() << "it did not start";
  }

  const Process& process() const { return process_; }
  pid_t pid() const { return process_.pid(); }

  // Whether each thread that has counted a round counts some more.
  testing::AssertionResult RunsOn() const {
    const std::vector<int64_t> before = Rounds();
    const bool has_advanced = WaitUntil([&] {
      const std::vector<int64_t> now = Rounds();
      for (size_t i = 0; i < now.size(); ++i) {
        if (before[i] != 0 && now[i] < before[i] + 3)
          return !process_.Running();
      }
      return true;
    });
    return testing::AssertionResult(has_advanced && process_.Running())
           << (has_advanced ? "it died: " : "it hangs: ") << process_.err();
  }

 private:
  Command Prepare(const std::string& scene, const std::string& program,
                  Command command) const {
    ShareWithAllUsers(directory_.path());
    WriteFile(directory_.Path("rounds"), std::string(4096, '\0'));
    std::filesystem::permissions(directory_.Path("rounds"),
                                 std::filesystem::perms::all);
    // Where any user can run it.
    std::filesystem::copy_file(HostFile(program), directory_.Path("host"));
    command.argv.insert(command.argv.end(),
                        {directory_.Path("host"), scene,
                         directory_.Path("rounds"), HostFile("plugin.so")});
    return command;
  }

  std::vector<int64_t> Rounds() const {
    std::vector<int64_t> rounds(8);
    std::memcpy(rounds.data(), ReadFile(directory_.Path("rounds")).data(),
                rounds.size() * sizeof(int64_t));
    return rounds;
  }

  ScratchDirectory directory_;
  Process process_;
};

class AttachTest : public testing::Test {
 protected:
  AttachTest() { ShareWithAllUsers(ledgers_.path()); }
  void SetUp() override {
    if (SubjectsAreAarch64()) GTEST_SKIP() << "attach refuses on arm64";
  }

  Command AttachCommand(pid_t pid, std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"attach", std::to_string(pid), "--ledger-dir",
                                 ledgers_.path()});
    return HeapsiftCommand(flags);
  }
  Outcome Attach(pid_t pid, std::vector<std::string> flags = {}) const {
    return RunAttach(AttachCommand(pid, std::move(flags)));
  }
  // On a loaded machine, one try may find no safe moment.
  static Outcome RunAttach(const Command& command) {
    const Outcome outcome = RunCommand(command);
    return LackedAMoment(outcome) ? RunCommand(command) : outcome;
  }
  static bool LackedAMoment(const Outcome& outcome) {
    return testing::Value(
        outcome.err,
        testing::ContainsRegex("safe point|its thread does not run"));
  }

  ScratchDirectory ledgers_;
};

// What an attach that is refused, or is over, must have left as it was.
struct Footprint {
  explicit Footprint(pid_t pid)
      : threads(ListDirectory(ProcFile(pid, "task")).size()),
        descriptors(ListDirectory(ProcFile(pid, "fd")).size()) {}
  bool operator==(const Footprint&) const = default;

  size_t threads;
  size_t descriptors;
};

inline bool MapsLibrary(pid_t pid) {
  return ReadFile(ProcFile(pid, "maps")).find("libheapsift") !=
         std::string::npos;
}

}  // namespace heapsift::test

#endif  // TESTS_ATTACH_ATTACH_TEST_H_

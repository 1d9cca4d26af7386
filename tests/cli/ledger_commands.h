// The fixture for tests of `heapsift ps`, `dump` and `set`.

#ifndef TESTS_CLI_LEDGER_COMMANDS_H_
#define TESTS_CLI_LEDGER_COMMANDS_H_

#include <csignal>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/cli/heapsift_run.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profile.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {

inline constexpr int64_t kOldLeakBytes = 32 << 20;
inline constexpr int64_t kNewLeakBytes = 64 << 20;

class LedgerCommands : public HeapsiftRun {
 protected:
  using Words = std::vector<std::string>;

  Command Heapsift(Words arguments) const {
    arguments.insert(arguments.begin(), heapsift_);
    return {.argv = arguments,
            .environment = {{"HEAPSIFT_LEDGER_DIR", ledgers_.path()}},
            .directory = scratch_.path()};
  }
  Outcome Try(const Words& arguments) const {
    return RunCommand(Heapsift(arguments));
  }

  test::Profile Dump(const std::string& target, Words flags = {}) const {
    flags.insert(flags.begin(), {"dump", target});
    return ReadProfile(scratch_.Path(Lines(OutputOf(Heapsift(flags))).at(0)));
  }

  void ExpectFailure(const Words& arguments, const std::string& message,
                     int status = 1) const {
    const Outcome outcome = Try(arguments);
    EXPECT_EQ(outcome.exit_code, status) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }

  // The rows of `heapsift ps` that hold `text`.
  Words PsRows(const std::string& text) const {
    Words rows = Lines(Try({"ps"}).out);
    std::erase_if(rows, [&](const std::string& row) {
      return row.find(text) == std::string::npos;
    });
    return rows;
  }

  // Starts a command that prints a line when it is idle. Returns its pid.
  std::string StartUnprofiled(const Command& command) {
    processes_.push_back(std::make_unique<Process>(command));
    WaitForLines(1);
    return std::to_string(process().pid());
  }
  std::string Start(const Words& argv, Environment environment = {}) {
    environment.emplace("HEAPSIFT_LEDGER_DIR", ledgers_.path());
    return StartUnprofiled(
        Profiled({.argv = argv, .environment = environment}, scratch_.path()));
  }

  // The rest are about the process started last.
  const Process& process() const { return *processes_.back(); }
  std::string ledger() const {
    return LedgerOf(ledgers_.path(), process().pid());
  }
  void LeakMore() const {
    const size_t lines = Lines(process().out()).size();
    process().Signal(SIGUSR1);
    WaitForLines(lines + 1);
  }
  void Kill() const {
    process().Signal(SIGKILL);
    process().Wait();
  }
  void WaitForLines(size_t count) const {
    const auto printed = [&] { return Lines(process().out()).size() >= count; };
    WaitUntil([&] { return printed() || !process().Running(); });
    if (!printed()) {
      throw std::runtime_error("the service failed: " + process().err());
    }
  }

  ScratchDirectory ledgers_;
  std::string service_ = Runfile("tests/cli/service");
  std::vector<std::unique_ptr<Process>> processes_;
};

}  // namespace heapsift::test

#endif  // TESTS_CLI_LEDGER_COMMANDS_H_

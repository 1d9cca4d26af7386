#include "tests/defaults/defaults_test.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

namespace heapsift::test {

void DefaultsTest::SetUp() {
  shm_.emplace(kShm, "64m");
  if (!shm_->mounted()) GTEST_SKIP() << "needs the right to mount";
  ShareWithAllUsers(directory());
  ShareWithAllUsers(installed_.path());
  std::filesystem::copy_file(ShimPath(), library());
  std::filesystem::copy_file(Runfile("tests/defaults/holdout"),
                             installed_.Path(name()));
}

std::string DefaultsTest::name() {
  return "holdout" + std::to_string(getpid());
}

Command DefaultsTest::Plain(Words argv, Environment environment) const {
  return {.argv = std::move(argv),
          .environment = std::move(environment),
          .directory = directory(),
          .before_exec = [] { unsetenv("HEAPSIFT_LEDGER_DIR"); },
          .time_limit = 5 * kDefaultTimeLimit};
}

Command DefaultsTest::Preloaded(Words argv, Environment environment) const {
  environment.emplace("LD_PRELOAD", library());
  return Plain(std::move(argv), std::move(environment));
}

Command DefaultsTest::Heapsift(Words arguments) const {
  return Plain(HeapsiftCommand(std::move(arguments)).argv);
}

Command DefaultsTest::HeapsiftAlone(Words arguments) const {
  Command command = Heapsift(std::move(arguments));
  command.argv.insert(command.argv.begin(), {"unshare", "-pf", "--mount-proc"});
  return command;
}

Command DefaultsTest::Holdout(Words arguments, Environment environment) const {
  arguments.insert(arguments.begin(), installed_.Path(name()));
  return Preloaded(std::move(arguments), std::move(environment));
}

Why DefaultsTest::Ask(const std::string& target) const {
  return Why(Heapsift({"why", target, "--json"}));
}

Why DefaultsTest::AskAfter(const Command& command) const {
  const Outcome outcome = RunCommand(command);
  EXPECT_EQ(outcome.err, "");
  return Ask(std::to_string(outcome.pid));
}

std::string NotesOf(const Why& why) { return why["notes"].dump(); }

}  // namespace heapsift::test

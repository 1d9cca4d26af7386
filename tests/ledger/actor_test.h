// Runs the actor (see actor.cc for its steps) and looks at what it leaves.

#ifndef TESTS_LEDGER_ACTOR_TEST_H_
#define TESTS_LEDGER_ACTOR_TEST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "profiler/snapshot/take_snapshot.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {

inline constexpr int64_t kMiB = 1 << 20;

class ActorTest : public testing::Test {
 protected:
  const std::string& output() const { return output_.path(); }
  const std::string& ledgers() const { return ledgers_.path(); }

  // `steps` are separated by spaces.
  Command Actor(const std::string& steps, Environment environment = {}) const;
  // Expects success and silence on stderr.
  Outcome Run(const std::string& steps, Environment environment = {}) const;

 private:
  ScratchDirectory output_;
  ScratchDirectory ledgers_;
};

// Returns once the actor has said "waiting" `times` times; throws if it ends.
void AwaitWaiting(const Process& actor, size_t times = 1);
// Ends the actor's last wait, and expects it to succeed.
Outcome Finish(const Process& actor);

// `quick`, or `full` if LONG_TESTS is set.
int Rounds(int quick, int full);

// Throws unless the ledger is valid, and its values are ones that the actor
// could have caused.
void ReadSoundLedger(const std::string& path, Snapshot& snapshot);

}  // namespace heapsift::test

#endif  // TESTS_LEDGER_ACTOR_TEST_H_

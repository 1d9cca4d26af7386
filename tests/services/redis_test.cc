// Redis overwrites its environment, and its save child leaves by _exit.

#include <cstring>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

// Returns the id of the child that saved.
pid_t SaveInTheBackground(const RedisServer& redis) {
  redis.Call({"bgsave"});
  EXPECT_TRUE(WaitUntil([&] {
    return redis.process().out().find("saving terminated with success") !=
           std::string::npos;
  }));
  const std::string log = redis.process().out();
  constexpr char kStarted[] = "saving started by pid ";
  return std::stoi(log.substr(log.find(kStarted) + std::strlen(kStarted)));
}

// Values of 4,000 bytes, with Redis's headers and rounding.
void ExpectStoredValues(const Profile& profile, int64_t keys) {
  const int64_t bytes = profile.Under("processMultibulkBuffer").inuse_space;
  EXPECT_GE(bytes, keys * 4000);
  EXPECT_LE(bytes, keys * 4200);
  EXPECT_EQ(profile.Under("[unwind failed]"), Values());
}

int64_t StoreValues(const RedisServer& redis) {
  redis.Benchmark(
      {"-t", "set", "-n", "2000", "-r", "1000000", "-c", "2", "-d", "4000"});
  return std::stoll(redis.Call({"dbsize"}));
}

TEST(RedisTest, TheServerAndItsSaveChildEachHaveAProfile) {
  const ScratchDirectory output;
  const ScratchDirectory ledgers;
  const RedisServer redis(Profiled(
      {.argv = {},
       .environment =
           RecordEverything({{"HEAPSIFT_LEDGER_DIR", ledgers.path()}})},
      output.path()));
  const int64_t keys_at_save = StoreValues(redis);
  ASSERT_GT(keys_at_save, 1900);
  const pid_t child = SaveInTheBackground(redis);
  const int64_t keys = StoreValues(redis);

  const Profile server = OutsideDump(redis.process().pid()).Read();
  ExpectStoredValues(server, keys);
  EXPECT_EQ(server.Under("rdbSave"), Values());

  const std::string child_ledger = LedgerOf(ledgers.path(), child);
  const Profile saver = OutsideDump(child_ledger).Read();
  EXPECT_THAT(saver.Comment("process"), EndsWith(" " + std::to_string(child)));
  ExpectStoredValues(saver, keys_at_save);
  EXPECT_GT(saver.Under("rdbSave").alloc_space, 0);

  const Outcome outcome = redis.Stop();
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(outcome.err, "");
  ExpectStoredValues(ReadExitProfile(output.path(), outcome.pid), keys);
  ExpectStoredValues(OutsideDump(LedgerOf(ledgers.path(), outcome.pid)).Read(),
                     keys);
  EXPECT_THAT(FindLedgers(ledgers.path(), child), ElementsAre(child_ledger));
  OutputOf({.argv = {"redis-check-rdb", output.Path("dump.rdb")}});
}

}  // namespace
}  // namespace heapsift::test

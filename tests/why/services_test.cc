// `heapsift why` on real services.

#include <csignal>
#include <iostream>
#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/redis_server.h"
#include "tests/harness/why.h"

namespace heapsift::test {
namespace {

using testing::HasSubstr;

void ExpectExplained(const Why& why) {
  EXPECT_LT(why.Part("unexplained"), why.Rss() / 10) << why.Summary();
  std::cout << why["program"] << ": " << why["memory"] << "\n";
}

double NumberAfter(const std::string& key, const std::string& text) {
  return std::stod(text.substr(text.find(key) + key.size()));
}

class ServicesTest : public testing::Test {
 protected:
  // Once the program has printed something.
  Why AskWhenReady(const std::vector<std::string>& argv) const {
    const Process process(Profiled({.argv = argv}, directory_.path()));
    WaitUntil([&] { return !process.out().empty() || !process.Running(); });
    return Why(process.pid(), {"--no-dwarf"});
  }

  ScratchDirectory directory_;
};

TEST_F(ServicesTest, RedisAfterMostKeysAreDeleted) {
  const RedisServer redis(
      Profiled({.argv = {}, .environment = {{"HEAPSIFT_SEED", "1"}}},
               directory_.path()));
  redis.Call(
      {"eval",
       "for i = 1, 400000 do redis.call('set', i, string.rep('v', 300)) end",
       "0"});
  redis.Call(
      {"eval",
       "for i = 1, 400000 do if i % 8 ~= 0 then redis.call('del', i) end end",
       "0"});
  const Why why(redis.process().pid());
  ExpectExplained(why);
  EXPECT_NEAR(why.Part("malloc_in_use"),
              NumberAfter("used_memory:", redis.Call({"info", "memory"})),
              2 * why["malloc_in_use_error"].get<double>());
  EXPECT_THAT(why["answer"], HasSubstr("jemalloc has not given it back"));
}

TEST_F(ServicesTest, PostgresWithTwentyClients) {
  if (!PostgresServer::CanStart()) GTEST_SKIP() << "needs root and postgresql";
  const PostgresServer server;
  OutputOf(server.Client("pgbench", {"-i", "-s", "3"}));
  const Process clients(
      server.Client("pgbench", {"-c", "20", "-T", "600", "-P", "2"}));
  ASSERT_TRUE(WaitUntil(
      [&] { return clients.err().find("progress") != std::string::npos; }));
  clients.Signal(SIGSTOP);
  const Why why(server.pid(), {"--tree"});
  ExpectExplained(why);
  EXPECT_GT(why["processes"], 20);

  const std::string parent = std::to_string(server.pid());
  std::istringstream pids(
      parent + " " +
      ReadFile("/proc/" + parent + "/task/" + parent + "/children"));
  double proportional = 0;
  for (std::string pid; pids >> pid;) {
    proportional +=
        1024 *
        NumberAfter("\nPss:", ReadFile("/proc/" + pid + "/smaps_rollup"));
  }
  EXPECT_NEAR(why.Rss(), proportional, proportional / 10) << why.Summary();
  std::cout << "total over PSS: " << why.Rss() / proportional << "\n";
}

TEST_F(ServicesTest, RocksDb) {
  const Process bench(Profiled(
      {.argv = {"db_bench", "--db=" + directory_.Path("db"),
                "--benchmarks=fillrandom,readwhilewriting", "--num=200000",
                "--value_size=400", "--cache_size=67108864", "--threads=2",
                "--reads=1000000000"}},
      directory_.path()));
  ASSERT_TRUE(WaitUntil([&] {
    return bench.out().find("fillrandom ") != std::string::npos;
  })) << bench.err();
  ExpectExplained(Why(bench.pid(), {"--no-dwarf"}));
}

TEST_F(ServicesTest, Node) {
  const Why why = AskWhenReady(
      {"node", "-e",
       "const kept = []; for (let i = 0; i < 1e6; i++) kept.push({i, s: 'x' + "
       "i});"
       "for (let i = 0; i < 500; i++) kept.push(Buffer.alloc(1e5, 1));"
       "console.log('ready'); setInterval(() => kept.length, 1000)"});
  ExpectExplained(why);
  EXPECT_GT(why.Part("mappings"), 40 * kMebibyte);
  EXPECT_GT(why.Part("malloc_in_use"), 40 * kMebibyte);
}

TEST_F(ServicesTest, Java) {
  WriteFile(directory_.Path("Holder.java"), R"(
      class Holder {
        static byte[][] kept = new byte[2000][];
        public static void main(String[] unused) throws Exception {
          for (int i = 0; i < kept.length; i++) kept[i] = new byte[100000];
          System.out.println("ready");
          Thread.sleep(600000);
        }
      })");
  const Why why = AskWhenReady({"java", "Holder.java"});
  ExpectExplained(why);
  EXPECT_GT(why.Part("mappings"), 190 * kMebibyte);
  // A site that has grown throughout this short life may come first.
  EXPECT_THAT(why.FactIds(), testing::Contains("jvm_heap"));
}

}  // namespace
}  // namespace heapsift::test

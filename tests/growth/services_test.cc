// Verdicts on real services under load.

#include <httplib.h>

#include <thread>

#include "tests/growth/grower_test.h"
#include "tests/harness/nginx_server.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using GrowthInServicesTest = GrowerTest;

// Fine enough that a small heap has the samples for a wrong verdict.
Environment Finely() { return {{"HEAPSIFT_SAMPLE_BYTES", "8K"}}; }

// Past the warm-up, in which a service really grows.
void ExpectNoGrowth(pid_t pid) {
  std::this_thread::sleep_for(std::chrono::seconds(8));
  for (int i = 0; i < 5; ++i) {
    const Why why(pid, {"--tree", "--no-dwarf"});
    EXPECT_THAT(why.FactIds(), testing::Contains("no_growth")) << why.Summary();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

Command LoadOn(const RedisServer& redis) {
  return {.argv = {"redis-benchmark", "-p", std::to_string(redis.port()), "-l",
                   "-q", "-r", "10000", "-d", "1000", "-P", "8", "-n", "50000",
                   "-t", "set,get,incr"}};
}

TEST_F(GrowthInServicesTest, RedisIsSteadyUntilAModuleLeaks) {
  const RedisServer redis(
      Profiled({.argv = {"sh", "-c", R"(exec "$@" --loadmodule "$0")",
                         Runfile("tests/growth/redis_module.so")},
                .environment = Finely()},
               directory_.path()));
  const Process load(LoadOn(redis));
  ExpectNoGrowth(redis.process().pid());
  const Process leak({.argv = {"redis-cli", "-p", std::to_string(redis.port()),
                               "-r", "-1", "-i", "0.02", "leak"}});
  ASSERT_TRUE(WaitUntil([&] {
    return Why(redis.process().pid()).FactIds().at(0) != "no_growth";
  }));
  EXPECT_THAT(
      Why(redis.process().pid())["growth"],
      ContainsRegex("^PlantedLeak .redis_module.c:[0-9]+. has been growing"));
}

TEST_F(GrowthInServicesTest, PostgresIsSteady) {
  if (!PostgresServer::CanStart()) GTEST_SKIP() << "needs root and postgresql";
  const PostgresServer server(Finely());
  OutputOf(server.Client("pgbench", {"-i"}));
  const Process clients(server.Client("pgbench", {"-c", "8", "-T", "600"}));
  ExpectNoGrowth(server.pid());
}

TEST_F(GrowthInServicesTest, NginxIsSteady) {
  const NginxServer nginx(
      Profiled({.argv = {}, .environment = Finely()}, directory_.path()));
  std::atomic<int> answers = 0;
  std::vector<std::jthread> clients(4);
  for (std::jthread& client : clients) {
    client = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        answers += httplib::Client("127.0.0.1", nginx.port()).Get("/") ? 1 : 0;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    });
  }
  ExpectNoGrowth(nginx.master());
  EXPECT_GT(answers, 100);
}

}  // namespace

}  // namespace heapsift::test

// Verdicts on real services under load.

#include <httplib.h>

#include <filesystem>
#include <iostream>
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

// A service really grows while it warms up, and a slow machine takes longer. So
// this waits for five answers in a row with no growth in RSS, heap or site.
void ExpectNoGrowth(pid_t pid) {
  constexpr int kInARow = 5;
  std::this_thread::sleep_for(std::chrono::seconds(8));
  int calm = 0;
  std::string last_alarm;
  EXPECT_TRUE(WaitUntil([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    const Why why(pid, {"--tree", "--no-dwarf"});
    if (why["answer"].get<std::string>().find(" is growing") ==
        std::string::npos)
      return ++calm == kInARow;
    last_alarm = why["growth"];
    std::cout << "at " << why["age_seconds"] << " s: " << last_alarm << "\n";
    calm = 0;
    return false;
  })) << last_alarm;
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
  std::string growth;
  EXPECT_TRUE(WaitUntil([&] {
    growth = Why(redis.process().pid())["growth"];
    return growth.starts_with("PlantedLeak");
  }));
  EXPECT_THAT(
      growth,
      ContainsRegex("^PlantedLeak .redis_module.c:[0-9]+. has been growing"));
}

TEST_F(GrowthInServicesTest, MariaDbIsSteady) {
  if (!std::filesystem::exists("/usr/sbin/mariadbd"))
    GTEST_SKIP() << "needs mariadb-server-core";
  const std::string socket = "--socket=" + directory_.Path("socket");
  std::filesystem::create_directory(directory_.Path("data"));
  const Process server(Profiled(
      {.argv = {"/usr/sbin/mariadbd", "--no-defaults", "--user=root",
                "--skip-networking", "--skip-grant-tables",
                "--innodb-log-file-size=8M", "--innodb-buffer-pool-size=8M",
                socket, "--datadir=" + directory_.Path("data")},
       .environment = Finely()},
      directory_.path()));
  ASSERT_TRUE(WaitUntil([&] {
    return server.err().find("ready for connections") != std::string::npos;
  })) << server.err();
  const Process client({.argv = {"sh", "-c", R"((
      echo 'create database d; use d; create table t (k int primary key, v text);'
      yes 'replace t values (rand() * 2000, repeat("x", 500)); select count(*) from t;'
    ) | mariadb --no-defaults --unbuffered )" + socket}});
  ExpectNoGrowth(server.pid());
  EXPECT_GT(Lines(client.out()).size(), 100) << client.err();
}

TEST_F(GrowthInServicesTest, AJvmIsSteady) {
  const Process jvm(Profiled(
      {.argv = {"java", "-Xmx64m", "-cp", Runfile("tests/growth/service.jar"),
                "Service", "steady"},
       .environment = Finely()},
      directory_.path()));
  ExpectNoGrowth(jvm.pid());
  EXPECT_THAT(jvm.out(), HasSubstr("5 s"));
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

// `heapsift serve` for a fleet: its metrics, and its bounds.

#include <arpa/inet.h>
#include <httplib.h>
#include <sys/socket.h>

#include <filesystem>
#include <future>
#include <list>
#include <regex>

#include "tests/growth/grower_test.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

// A client that does only what the test tells it to.
class Socket {
 public:
  explicit Socket(int port)
      : fd_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address = {
        AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    EXPECT_EQ(connect(fd_, reinterpret_cast<const sockaddr*>(&address),
                      sizeof address),
              0);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(fd_); }

  bool Send(const std::string& text) const {
    return std::cmp_equal(send(fd_, text.data(), text.size(), MSG_NOSIGNAL),
                          text.size());
  }
  // Empty if nothing has come.
  std::string Receive() const {
    std::string text(4096, '\0');
    text.resize(std::max<ssize_t>(
        recv(fd_, text.data(), text.size(), MSG_DONTWAIT), 0));
    return text;
  }

 private:
  int fd_;
};

httplib::Response Get(int port, const std::string& path) {
  httplib::Client client("127.0.0.1", port);
  client.set_read_timeout(kDefaultTimeLimit);
  const httplib::Result result = client.Get(path);
  return result ? *result : httplib::Response();
}

class FleetTest : public GrowerTest {
 protected:
  void Serve(const std::vector<std::string>& wrapper = {}) {
    Command command = HeapsiftCommand({"serve", "--listen", Address()});
    command.argv.insert(command.argv.begin(), wrapper.begin(), wrapper.end());
    server_ = std::make_unique<Process>(command);
    ASSERT_TRUE(WaitUntil([&] { return !server_->err().empty(); }));
  }
  std::string Address() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string HeapPath() const { return "/debug/pprof/heap?pid=" + pid_; }
  Profile Scrape(const std::string& more = "") const {
    WriteFile(directory_.Path("scraped"), Get(port_, HeapPath() + more).body);
    return ReadProfile(directory_.Path("scraped"));
  }

  int port_ = FreeLoopbackPort();
  std::unique_ptr<Process> server_;
};

TEST_F(FleetTest, PrometheusScrapesDiscoversAndFiresTheExampleAlerts) {
  if (!std::filesystem::exists("/usr/bin/prometheus"))
    GTEST_SKIP() << "needs prometheus";
  Start({grower_, "serve"}, "32K", "1 s");
  Serve();
  WriteFile(directory_.Path("alerts.yml"),
            std::regex_replace(ReadFile(Runfile("docs/alerts.yml")),
                               std::regex("for: .*"), "for: 2s"));
  WriteFile(directory_.Path("prometheus.yml"),
            std::regex_replace(R"(
global: {scrape_interval: 3s, evaluation_interval: 1s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: host
    static_configs: [{targets: ["ADDRESS"]}]
  - job_name: each
    honor_labels: true
    http_sd_configs: [{url: "http://ADDRESS/targets"}]
    relabel_configs: [{source_labels: [service_name], regex: grower, action: keep}]
)",
                               std::regex("ADDRESS"), Address()));
  const int port = FreeLoopbackPort();
  const Process prometheus(
      {.argv = {"prometheus", "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--web.listen-address=127.0.0.1:" + std::to_string(port)},
       .directory = directory_.path()});
  const auto finds = [&](const std::string& query) {
    return WaitUntil([&] {
      const std::string answer =
          Get(port, "/api/v1/query?query=" +
                        httplib::detail::encode_query_param(query))
              .body;
      return answer.find(R"("value")") != std::string::npos;
    });
  };
  const std::string own = R"(service_name="grower",pid=")" + pid_ + R"(")";
  ASSERT_TRUE(
      finds(R"(heapsift_heap_live_bytes{job="host",)" + own + "} > 2e7"))
      << prometheus.err();
  EXPECT_TRUE(finds(R"(heapsift_resident_bytes{job="each",)" + own + "}"));
  EXPECT_TRUE(finds(R"(ALERTS{alertname="HeapsiftLeak",alertstate="firing",)" +
                    own + "}"));
  Kill();
  EXPECT_TRUE(finds(
      R"(ALERTS{alertname="HeapsiftKilled",alertstate="firing",service_name="grower"})"));
}

TEST_F(FleetTest, ANameStaysInsideItsLabel) {
  const std::string program = directory_.Path(R"(a"b\c)");
  std::filesystem::copy_file(grower_, program);
  Start({program, "serve"}, "32K", "1 s");
  Serve();
  EXPECT_THAT(
      Get(port_, "/metrics?pid=" + pid_).body,
      ContainsRegex(
          R"(live_bytes.pid="[0-9]+",service_name="a(_|\\")b(_|\\\\)c". [0-9]+)"));
}

TEST_F(FleetTest, ProfilesAreAsScrapersNeedThem) {
  Start({grower_, "serve"}, "4K", "4 s");
  Serve();
  const Profile old = Scrape("&older_than=3500ms");
  EXPECT_GT(old.Under("LoadConfig").inuse_space, 15'000'000);
  EXPECT_EQ(old.Under("ParseRequest").inuse_space, 0);
  EXPECT_EQ(Get(port_, HeapPath() + "&older_than=ages").status, 400);
  for (const Sample& sample : old.samples) {
    for (const Frame& frame : sample.frames)
      ASSERT_THAT(frame.function, ContainsRegex("^([^_]|_[^Z])"));
  }
  Kill();
  // Only the time can differ, and Parca adds up profiles of the same time.
  EXPECT_NE(Get(port_, HeapPath()).body, Get(port_, HeapPath()).body);
}

TEST_F(FleetTest, SlowClientsDelayNoScrapeAndAreSentAway) {
  Start({grower_, "serve"}, "512K", "1 s");
  Serve();
  std::list<Socket> slow;
  for (int i = 0; i < 100; ++i)
    slow.emplace_back(port_).Send("GET / HTTP/1.1\r\nX: ");
  EXPECT_EQ(Get(port_, HeapPath()).status, 200);
  // It is never silent for long, but the whole request has a deadline.
  std::string answer;
  EXPECT_TRUE(WaitUntil([&] {
    return !(answer = slow.back().Receive()).empty() || !slow.back().Send("x");
  }));
  EXPECT_THAT(answer, HasSubstr(" 408 "));
  slow.clear();
  for (int i = 0; i < 600; ++i) slow.emplace_back(port_).Send("GET /");
  EXPECT_EQ(Get(port_, HeapPath()).status, 200);
}

TEST_F(FleetTest, RefusesEndlessHeaders) {
  Serve();
  const Socket client(port_);
  const std::string header = "X: " + std::string(1000, 'x') + "\r\n";
  client.Send("GET / HTTP/1.1\r\n");
  for (int i = 0; i < 100; ++i) client.Send(header);
  std::string answer;
  EXPECT_TRUE(WaitUntil([&] {
    return !(answer += client.Receive()).empty() && answer.ends_with("KiB\n");
  }));
  EXPECT_THAT(answer, HasSubstr(" 431 "));
  int sent = 0;
  while (sent < 96'000 && client.Send(header)) ++sent;
  EXPECT_LT(sent, 20'000);
}

TEST_F(FleetTest, SixtyScrapesAtOnceTakeTheMemoryOfAFew) {
  Start({Runfile("tests/growth/many_stacks")}, "1", "ready");
  Serve();
  const auto highest = [&] {
    const std::string status =
        ReadFile("/proc/" + std::to_string(server_->pid()) + "/status");
    return std::stol(status.substr(status.find("VmHWM:") + 6));
  };
  ASSERT_EQ(Get(port_, HeapPath()).status, 200);
  const int64_t for_one = highest();
  std::vector<std::future<int>> statuses(60);
  for (auto& status : statuses)
    status = std::async(std::launch::async,
                        [&] { return Get(port_, HeapPath()).status; });
  for (auto& status : statuses)
    EXPECT_THAT(status.get(), testing::AnyOf(200, 503));
  EXPECT_LT(highest(), 6 * for_one);
}

TEST_F(FleetTest, MetricsGoBeforeSixtyClientsThatNeverRead) {
  Start({Runfile("tests/growth/many_stacks")}, "1", "ready");
  Serve();
  for (const char* path : {"heap?debug=1&", "mappings?"}) {
    std::list<Socket> clients;
    for (int i = 0; i < 60; ++i) {
      clients.emplace_back(port_).Send("GET /debug/pprof/" + std::string(path) +
                                       "pid=" + pid_ + " HTTP/1.1\r\n\r\n");
    }
    EXPECT_THAT(Get(port_, "/metrics").body, HasSubstr("pid=\"" + pid_));
    EXPECT_GT(std::ranges::count(clients, "", &Socket::Receive), 15) << path;
    // The next round must not wait for this one.
    port_ = FreeLoopbackPort();
    Serve();
  }
}

TEST_F(FleetTest, ListsEveryProcessOrRefuses) {
  std::list<Process> crowd;
  for (int i = 0; i < 80; ++i) {
    crowd.emplace_back(
        Profiled({.argv = {"sleep", "60"}, .environment = RecordEverything()},
                 directory_.path()));
  }
  const auto lists_all = [&] {
    const std::string targets = Get(port_, "/targets").body;
    return std::ranges::all_of(crowd, [&](const Process& one) {
      return targets.find('"' + std::to_string(one.pid()) + '"') !=
             std::string::npos;
    });
  };
  Serve({"prlimit", "--nofile=32"});
  EXPECT_TRUE(WaitUntil(lists_all));
  port_ = FreeLoopbackPort();
  // Three standard ones, the listener and the connection leave none.
  Serve({"prlimit", "--nofile=5"});
  const httplib::Response refusal = Get(port_, "/targets");
  EXPECT_EQ(refusal.status, 503);
  EXPECT_THAT(refusal.body, HasSubstr("Too many open files"));
}

}  // namespace

}  // namespace heapsift::test

#include <httplib.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <map>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>

#include "tests/harness/redis_server.h"  // FreeLoopbackPort
#include "tests/serve/service_test.h"

namespace heapsift::test {
namespace {

using ::testing::StartsWith;

constexpr int64_t kCacheBytes = 8 << 20;
constexpr int64_t kSpikeBytes = 64 << 20;
constexpr int64_t kPlantedBytes = 300'000;
constexpr const char* kSymbol = "/debug/pprof/symbol";

class ServeTest : public ServiceTest {
 protected:
  // With no target, it serves every process.
  void Start(std::vector<std::string> target) {
    target.insert(target.begin(), {"serve", "--listen", "127.0.0.1:0"});
    server_.emplace(Heapsift(target));
    ASSERT_TRUE(WaitForOutput(*server_, "/debug/pprof/")) << server_->err();
    const std::string message = server_->err();
    port_ = std::stoi(message.substr(message.rfind(':') + 1));
  }

  std::string Address() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string Url(const std::string& profile) const {
    return "http://" + Address() + "/debug/pprof/" + profile;
  }

  httplib::Client Client() const {
    httplib::Client client("127.0.0.1", port_);
    client.set_read_timeout(kDefaultTimeLimit);
    client.set_decompress(false);
    client.set_url_encode(false);
    return client;
  }
  static httplib::Response Checked(const httplib::Result& result) {
    if (!result) throw std::runtime_error(to_string(result.error()));
    return *result;
  }
  httplib::Response Get(const std::string& path) const {
    return Checked(Client().Get(path, {{"Accept-Encoding", "gzip, br"}}));
  }
  httplib::Response Post(const std::string& path,
                         const std::string& body) const {
    return Checked(Client().Post(path, body, "application/octet-stream"));
  }

  // Runs pprof as a user would, with its own symbolization left on.
  Profile Fetch(const std::string& profile) const {
    return ReadProfile(Url(profile), {});
  }
  std::string Save(const std::string& name) const {
    WriteFile(scratch_.Path(name), Get("/debug/pprof/heap").body);
    return scratch_.Path(name);
  }

  std::optional<Process> server_;
  int port_ = 0;
};

void ExpectError(const httplib::Response& response, int status,
                 const std::string& cause) {
  EXPECT_EQ(response.status, status) << cause;
  EXPECT_THAT(response.body, HasSubstr(cause));
  EXPECT_THAT(response.get_header_value("Content-Type"),
              StartsWith("text/plain"));
  EXPECT_TRUE(response.has_header("X-Go-Pprof"));
}

std::string HexAddress(const Frame& frame) {
  std::ostringstream text;
  text << "0x" << std::hex << frame.address;
  return text.str();
}

TEST_F(ServeTest, ATargetsMetricsFollowItsHeap) {
  Start({pid_});
  const auto allocated = [&](const std::string& query) {
    const std::string text = Client().Get("/metrics" + query)->body;
    const size_t series = text.find("heapsift_heap_allocated_bytes_total{");
    return std::stod(text.substr(text.find("} ", series) + 2));
  };
  const double least = allocated("") + 300'000;
  PlantLeak();
  EXPECT_TRUE(WaitUntil([&] { return allocated("") >= least; }));
  EXPECT_GE(allocated("?pid=" + pid_), least);
}

TEST_F(ServeTest, PprofFetchesEachProfile) {
  Start({pid_});
  const Profile heap = Fetch("heap?gc=1");
  EXPECT_EQ(heap.Under("Cache").inuse_space, kCacheBytes);
  EXPECT_EQ(heap.Under("Spike").inuse_space, 0);
  EXPECT_EQ(Fetch("allocs").Under("Spike").alloc_space, kSpikeBytes);
  EXPECT_EQ(Fetch("peak").Under("Spike").inuse_space, kSpikeBytes);
  const std::string allocs = OutputOf(Pprof({"-top", Url("allocs")}));
  EXPECT_THAT(allocs, HasSubstr("Type: alloc_space"));
  EXPECT_THAT(allocs, Not(HasSubstr("Duration")));
}

TEST_F(ServeTest, BodiesAreSentAsTheyAre) {
  Start({pid_});
  const httplib::Response proto = Get("/debug/pprof/allocs");
  EXPECT_EQ(proto.status, 200);
  EXPECT_EQ(proto.get_header_value("Content-Type"), "application/octet-stream");
  EXPECT_FALSE(proto.has_header("Content-Encoding"));
  EXPECT_THAT(proto.body, StartsWith("\x1f\x8b"));

  const httplib::Response text = Get("/debug/pprof/heap?debug=1");
  EXPECT_THAT(text.get_header_value("Content-Type"), StartsWith("text/plain"));
  EXPECT_THAT(text.body, StartsWith("heap profile:"));
  EXPECT_THAT(text.body, ContainsRegex("#\t0x[0-9a-f]+\tCache\t.*service.cc"));
  EXPECT_THAT(Get("/pprof/heap").body, StartsWith("heap profile:"));
  EXPECT_EQ(Get("/pprof/cmdline").body, "service\n");
}

TEST_F(ServeTest, DiffBaseShowsAPlantedLeak) {
  Start({pid_});
  const std::string before = Save("before.pb.gz");
  PlantLeak();
  // Only the profiles' own names: cached ones, and a frame that is new.
  const Profile change = ReadProfile(
      Save("after.pb.gz"), {"-symbolize=none", "-diff_base=" + before});
  EXPECT_EQ(change.Under("PlantedLeak").inuse_space, kPlantedBytes);
  EXPECT_EQ(change.Under("Cache").inuse_space, 0);
}

TEST_F(ServeTest, NamesAreKeptBetweenScrapes) {
  Start({pid_});
  const auto cache_frames = [&](const std::string& file) {
    return ReadProfile(Save(file)).SamplesUnder("Cache").at(0).Functions();
  };
  const std::vector<std::string> first = cache_frames("first.pb.gz");
  EXPECT_THAT(first, ::testing::Contains("main"));
  EXPECT_EQ(cache_frames("second.pb.gz"), first);
}

TEST_F(ServeTest, SecondsGivesADifference) {
  Start({pid_});
  const Profile change = Fetch("heap?seconds=1");
  EXPECT_GT(change.Under("Growing").inuse_space, 0);
  EXPECT_LT(change.Under("Shrinking").inuse_space, 0);
  EXPECT_EQ(change.Under("Cache"), Values{});
  EXPECT_THAT(OutputOf(Pprof({"-top", "-seconds=1", Url("allocs")})),
              HasSubstr("Duration: "));
}

TEST_F(ServeTest, RefusesADifferenceAcrossAnExec) {
  Start({pid_});
  httplib::Response response;
  // Repeats if the exec misses the wait.
  for (int attempt = 0; attempt < 10 && response.status != 409; ++attempt) {
    auto pending = std::async(
        std::launch::async, [&] { return Get("/debug/pprof/heap?seconds=1"); });
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    service_.Signal(SIGUSR2);
    response = pending.get();
  }
  ExpectError(response, 409, "replaced");
  PlantLeak();
  EXPECT_EQ(Fetch("heap").Under("PlantedLeak").inuse_space, kPlantedBytes);
}

TEST_F(ServeTest, WaitingRequestsBlockNeitherScrapesNorAStop) {
  Start({pid_});
  constexpr int kAllowed = 32;
  constexpr int kSent = 60;  // More than the server has threads.
  std::atomic<int> refused = 0;
  std::atomic<int> stopped = 0;
  {
    std::vector<std::jthread> clients(kSent);
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        const auto result = Client().Get("/debug/pprof/heap?seconds=900");
        if (!result || result->status != 503) return;
        ++(result->body.starts_with("32 requests") ? refused : stopped);
      });
    }
    EXPECT_TRUE(WaitUntil([&] { return refused == kSent - kAllowed; }));
    EXPECT_EQ(Get("/debug/pprof/allocs").status, 200);
    server_->Signal(SIGTERM);
    const Outcome outcome = server_->Wait();
    EXPECT_TRUE(outcome.ok()) << outcome;
  }
  EXPECT_EQ(stopped, kAllowed);
}

TEST_F(ServeTest, RejectsBadRequests) {
  Start({pid_});
  const std::string heap = "/debug/pprof/heap?";
  for (const char* value :
       {"", "0", "-1", "1.5", "1s", "x", "901", "18446744073709551617"}) {
    ExpectError(Get(heap + "seconds=" + value), 400, "from 1 to 900");
  }
  for (const char* value : {"", "0", "-1", "x", "../1", "4294967297"}) {
    ExpectError(Get(heap + "pid=" + value), 400, "pid must be");
  }
  ExpectError(Get(heap + "debug=yes"), 400, "debug must be");
  ExpectError(Get(heap + "debug=%1b%ff"), 400, "'?\?'");
  ExpectError(Get(heap + "gc=x"), 400, "gc must be");
  ExpectError(Get(heap + "seconds=1&seconds=2"), 400, "more than once");
  ExpectError(Get(heap + "seconds=1&debug=1"), 400, "cannot be combined");
  ExpectError(Get("/debug/pprof/peak?seconds=1"), 400, "not with peak");
  ExpectError(Get(heap + "pid=1"), 404, "only pid " + pid_);
  ExpectError(Get("/debug/pprof/goroutine"), 404, "unknown profile");
  ExpectError(Post("/debug/pprof/heap", ""), 405, "POST");
  ExpectError(Get(heap + std::string(10'000, 'x')), 414, "too long");
  EXPECT_THAT(RunCommand(Pprof({"-top", Url("heap?debug=x")})).err,
              HasSubstr("debug must be"));
  EXPECT_EQ(Get(heap + "unknown=1&debug=0&pid=" + pid_).status, 200);
}

TEST_F(ServeTest, OnLoopbackAnswersOnlyToLocalhostAndAddresses) {
  Start({pid_});
  for (const char* host :
       {"localhost", "LocalHost:1", "127.0.0.1", "[::1]", "[::1]:6060"}) {
    EXPECT_EQ(Checked(Client().Get("/targets", {{"Host", host}})).status, 200)
        << host;
  }
  for (const char* host :
       {"example.test", "example.test:6060", "localhost.example.test",
        "127.0.0.1.example.test", "[example.test]", "6060"}) {
    const httplib::Headers headers = {{"Host", host}};
    ExpectError(Checked(Client().Get("/targets", headers)), 403, "Host");
    ExpectError(Checked(Client().Post(kSymbol, headers, "", "text/plain")), 403,
                "Host");
  }
}

TEST_F(ServeTest, NamesAddresses) {
  Start({pid_});
  EXPECT_EQ(Get(kSymbol).body, "num_symbols: 1\n");
  const std::string address =
      HexAddress(Fetch("heap").SamplesUnder("Cache").at(0).frames.at(0));
  EXPECT_EQ(Post(kSymbol, "0x10+" + address + "\n").body,
            address + "\tCache\n");
  EXPECT_EQ(Post(kSymbol, "").status, 200);
  EXPECT_EQ(ReadProfile(Url("heap"), {"-symbolize=remote:force"})
                .Under("Cache")
                .inuse_space,
            kCacheBytes);
  ExpectError(Post(kSymbol, "0x10+main"), 400, "'main'");
  ExpectError(Post(kSymbol, "0x10000000000000000"), 400, "addresses");

  const std::string largest(8 << 20, '+');
  EXPECT_EQ(Post(kSymbol, largest).status, 200);
  ExpectError(Post(kSymbol, largest + "+"), 413, "8 MiB");
  httplib::Client compressing = Client();
  compressing.set_compress(true);
  ExpectError(Checked(compressing.Post(kSymbol, largest + "+", "text/plain")),
              413, "8 MiB");
}

// Sends `request` as it is, and returns all that comes back.
std::string Exchange(int port, const std::string& request) {
  return OutputOf(
      {.argv = {"bash", "-c",
                R"(exec 3<>/dev/tcp/127.0.0.1/$0; printf %s "$1" >&3; cat <&3)",
                std::to_string(port), request}});
}

TEST_F(ServeTest, SpeaksHttpAsOtherClientsDo) {
  Start({pid_});
  EXPECT_THAT(Exchange(port_, "GET /targets HTTP/1.0\r\n\r\n"),
              HasSubstr(Address()));
  EXPECT_THAT(
      Exchange(port_, "HEAD /pprof/%63mdline?x=%&y=%4 HTTP/1.1\r\n\r\n"),
      testing::AllOf(HasSubstr("Content-Length: 8\r\n"),
                     testing::EndsWith("\r\n\r\n")));
  const std::string post = "POST /pprof/symbol HTTP/1.1\r\n";
  EXPECT_THAT(
      Exchange(port_,
               post +
                   "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
                   "2\r\nma\r\n2\r\nin\r\n0\r\n\r\n"),
      testing::AllOf(StartsWith("HTTP/1.1 100 "), HasSubstr("not 'main'")));
  EXPECT_THAT(
      Exchange(port_, post + "Transfer-Encoding: chunked\r\n\r\n900000\r\n"),
      StartsWith("HTTP/1.1 413 "));
  EXPECT_THAT(
      Exchange(port_,
               post + "Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nno"),
      HasSubstr("the body is incomplete"));
  EXPECT_THAT(Exchange(port_, "nonsense\r\n\r\n"), StartsWith("HTTP/1.1 400 "));
  EXPECT_EQ(Get("/targets?pid=" + pid_ + "&pid=" + pid_).status, 200);
}

TEST_F(ServeTest, TakesATargetInAbsoluteForm) {
  Start({pid_});
  const auto get = [&](const std::string& target, const std::string& host) {
    return Exchange(
        port_, "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
  };
  const std::string origin = "http://" + Address();
  EXPECT_THAT(get(origin + "/pprof/cmdline?pid=" + pid_, Address()),
              testing::EndsWith("\r\n\r\nservice\n"));
  for (const std::string& index : {origin, "HTTP://" + Address() + "?a=/b"})
    EXPECT_THAT(get(index, Address()), HasSubstr("text/html")) << index;
  // Its host takes the place of the header's.
  EXPECT_THAT(get(origin + "/targets", "other.invalid"), HasSubstr(Address()));
  EXPECT_THAT(get("http://other.invalid/targets", Address()),
              StartsWith("HTTP/1.1 403 "));
  for (const char* bad : {"http:///targets", "http://me@localhost/targets"})
    EXPECT_THAT(get(bad, Address()), StartsWith("HTTP/1.1 400 ")) << bad;
}

TEST_F(ServeTest, RefusesAnOversizedTrailer) {
  Start({pid_});
  const auto post = [&](size_t size) {
    return Exchange(port_,
                    "POST /pprof/symbol HTTP/1.1\r\nTransfer-Encoding: chunked"
                    "\r\n\r\n3\r\n0x1\r\n0\r\nNote: " +
                        std::string(size, 'x') + "\r\n\r\n");
  };
  EXPECT_THAT(post(60 << 10), StartsWith("HTTP/1.1 200 "));
  for (const size_t size : {64 << 10, 70 << 10, 120 << 10})
    EXPECT_THAT(post(size), StartsWith("HTTP/1.1 431 ")) << size;
}

// Alloy's rule. It adds up the samples that have the same addresses and labels,
// and subtracts what it last saw of those, however long ago that was.
class DeltaScraper {
 public:
  // Pyroscope then drops the samples that are negative.
  int64_t AllocatedSinceLast(const Profile& profile) {
    std::map<Key, int64_t> now;
    for (const Sample& sample : profile.samples) {
      Key key = {{}, sample.labels};
      for (const Frame& frame : sample.frames)
        key.first.push_back(frame.address);
      now[key] += sample.values.alloc_space;
    }
    int64_t sum = 0;
    for (const auto& [key, bytes] : now) {
      const int64_t delta = bytes - std::exchange(last_[key], bytes);
      if (delta < 0) ++falls_;
      sum += std::max<int64_t>(delta, 0);
    }
    return sum;
  }
  int falls() const { return falls_; }

 private:
  using Key =
      std::pair<std::vector<uint64_t>, std::map<std::string, std::string>>;

  std::map<Key, int64_t> last_;
  int falls_ = 0;
};

TEST_F(ServeTest, AlloysDeltasAreRightWhileStacksRetire) {
  Command command = Service(program_);
  command.argv.emplace_back("wander");
  command.environment["HEAPSIFT_MAX_MEMORY"] = "256K";
  const Process wanderer(command);
  ASSERT_TRUE(WaitForOutput(wanderer, "round 0\n"));
  Start({std::to_string(wanderer.pid())});
  const auto fetch = [&](const char* name) { return ReadProfile(Url(name)); };
  // The second scrapes half as often.
  DeltaScraper scrapers[2];
  int64_t counted[2] = {};
  for (int round = 1; round <= 6; ++round) {
    wanderer.Signal(SIGUSR1);
    ASSERT_TRUE(WaitForOutput(wanderer, "round " + std::to_string(round)));
    const int64_t truth = fetch("heap").Total().alloc_space;
    for (int i = 0; i < 2 - round % 2; ++i) {
      const Profile allocs = fetch("allocs");
      EXPECT_EQ(allocs.Total().alloc_space, truth) << round;
      counted[i] += scrapers[i].AllocatedSinceLast(allocs);
      EXPECT_EQ(counted[i], truth) << round;
    }
  }
  EXPECT_EQ(scrapers[0].falls() + scrapers[1].falls(), 0);
  EXPECT_GT(fetch("heap").Under("[retired stacks]").alloc_space,
            fetch("allocs").Under("[retired stacks]").alloc_space);
}

TEST_F(ServeTest, ServesEveryProcessByPid) {
  // Stripped, so that pprof has addresses to ask about.
  const std::string odd_name = scratch_.Path("a\"<b>\\");
  OutputOf({.argv = {"strip", "-o", odd_name, program_}});
  const Process other(Service(odd_name));
  ASSERT_TRUE(WaitForOutput(other, "ready"));
  const std::string other_pid = std::to_string(other.pid());
  PlantLeak();
  Start({});

  EXPECT_EQ(Fetch("heap?pid=" + pid_).Under("PlantedLeak").inuse_space,
            kPlantedBytes);
  const Profile stripped =
      ReadProfile(Url("heap?pid=" + other_pid), {"-symbolize=remote"});
  EXPECT_THAT(stripped.Comment("process"), HasSubstr(other_pid));
  EXPECT_EQ(Post(kSymbol, "0x1000").status, 200);
  ExpectError(Get("/debug/pprof/heap"), 400, "?pid=");
  ExpectError(Get("/debug/pprof/heap?pid=2147483647"), 404, "2147483647");
  const std::string unprofiled = std::to_string(getpid());
  ExpectError(Get("/debug/pprof/heap?pid=" + unprofiled), 404, unprofiled);

  const httplib::Response targets = Get("/targets");
  EXPECT_EQ(targets.get_header_value("Content-Type"), "application/json");
  EXPECT_THAT(targets.body,
              HasSubstr(R"({"targets": [")" + Address() +
                        R"("], "labels": {"__param_pid": ")" + pid_ + "\""));
  EXPECT_THAT(targets.body, HasSubstr(R"("service_name": "a\"<b>\\")"));
  EXPECT_THAT(Get("/").body, HasSubstr("&lt;b&gt;\\, pid " + other_pid));

  EndService(SIGKILL);
  EXPECT_THAT(Get("/targets").body, Not(HasSubstr("\"" + pid_ + "\"")));
  EXPECT_THAT(Get("/debug/pprof/").body, HasSubstr("pid " + pid_ + ", dead"));
  EXPECT_EQ(Fetch("heap?pid=" + pid_).Under("Cache").inuse_space, kCacheBytes);
}

TEST_F(ServeTest, OutlivesItsProcess) {
  Start({pid_});
  EndService(SIGTERM);
  EXPECT_EQ(Fetch("heap").Under("Cache").inuse_space, kCacheBytes);
  server_->Signal(SIGINT);
  const Outcome outcome = server_->Wait();
  EXPECT_TRUE(outcome.ok()) << outcome;
}

TEST_F(ServeTest, ReportsALedgerThatIsCutWhileServed) {
  EndService(SIGKILL);
  const std::string ledger = ListDirectory(scratch_.path()).at(0);
  Start({ledger});
  EXPECT_EQ(Get("/debug/pprof/heap").status, 200);
  std::filesystem::resize_file(ledger, 1000);
  ExpectError(Get("/debug/pprof/heap"), 500, "truncated");
  EXPECT_EQ(Post(kSymbol, "0x1000").status, 200);
}

TEST_F(ServeTest, SaysWhyItCannotStart) {
  port_ = FreeLoopbackPort();
  const Command serve = Heapsift({"serve", pid_, "--listen", Address()});
  const Process first(serve);
  ASSERT_TRUE(WaitForOutput(first, Url("heap"))) << first.err();
  const Outcome second = RunCommand(serve);
  EXPECT_EQ(second.exit_code, 1) << second;
  EXPECT_THAT(second.err, HasSubstr(Address() + ": Address already in use"));

  for (const char* address : {"localhost", "127.0.0.1:65536",
                              "127.0.0.1:", "::1:0", "http://127.0.0.1:0"}) {
    const Outcome outcome =
        RunCommand(Heapsift({"serve", pid_, "--listen", address}));
    EXPECT_EQ(outcome.exit_code, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("--listen takes HOST:PORT"));
  }
  const Outcome missing =
      RunCommand(Heapsift({"serve", "2147483647", "--listen", "127.0.0.1:0"}));
  EXPECT_EQ(missing.exit_code, 1) << missing;
  EXPECT_THAT(missing.err, HasSubstr("2147483647"));
}

}  // namespace
}  // namespace heapsift::test

// nginx daemonizes, and its workers change user and lose their environment.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/nginx_server.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/why.h"

namespace heapsift::test {
namespace {

using testing::IsEmpty;

// Makes one request and starts another, so that a worker holds a buffer for it.
class SlowClient {
 public:
  explicit SlowClient(int port) {
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const timeval limit = {kDefaultTimeLimit.count(), 0};
    setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    const std::string request =
        "GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET /";
    if (connect(fd_, reinterpret_cast<sockaddr*>(&address), sizeof address) !=
            0 ||
        send(fd_, request.data(), request.size(), MSG_NOSIGNAL) < 0) {
      throw std::runtime_error("cannot reach nginx");
    }
    std::string reply;
    for (char next = 0; next != ';' && read(fd_, &next, 1) == 1;) reply += next;
    worker_ = std::stoi(reply.substr(reply.rfind('=') + 1));
  }
  ~SlowClient() { close(fd_); }
  SlowClient(const SlowClient&) = delete;
  SlowClient& operator=(const SlowClient&) = delete;

  pid_t worker() const { return worker_; }

 private:
  int fd_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  pid_t worker_ = 0;
};

Values HeaderBuffers(const Profile& profile) {
  EXPECT_GT(profile.Under("ngx_init_cycle").inuse_space, 0);
  EXPECT_EQ(profile.Under("[unwind failed]"), Values());
  Values buffers;
  for (const Sample& sample : profile.SamplesUnder("ngx_alloc")) {
    if (sample.values.alloc_space ==
        sample.values.alloc_objects * NginxServer::kBufferBytes) {
      buffers += sample.values;
    }
  }
  return buffers;
}

class NginxTest : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) {
      GTEST_SKIP() << "needs root, for workers to change user";
    }
    ShareWithAllUsers(output_.path());
    ShareWithAllUsers(ledgers_.path());
    nginx_ = std::make_unique<NginxServer>(Profiled(
        {.argv = {},
         .environment =
             RecordEverything({{"HEAPSIFT_LEDGER_DIR", ledgers_.path()}})},
        output_.path()));
  }

  void ExpectMasterProfilesAndACleanStop() const {
    EXPECT_EQ(HeaderBuffers(OutsideDump(nginx_->master()).Read()), Values());
    ASSERT_TRUE(nginx_->Stop()) << nginx_->ErrorLog();
    EXPECT_EQ(nginx_->ErrorLog(), "");
    EXPECT_THAT(FindLedgers(ledgers_.path(), nginx_->master()), IsEmpty());
    // A worker may have had a heap worth asking about.
    for (const std::string& ledger : FindLedgers(ledgers_.path())) {
      EXPECT_EQ(Why(HeapsiftCommand({"why", ledger, "--json"}))["ended_by"],
                "exit");
    }
  }

  ScratchDirectory output_;
  ScratchDirectory ledgers_;
  std::unique_ptr<NginxServer> nginx_;
};

TEST_F(NginxTest, EachProcessHasAProfileThroughAReload) {
  std::list<SlowClient> clients;
  std::map<pid_t, int64_t> clients_by_worker;
  for (int i = 0; i < 41; ++i) {
    ++clients_by_worker[clients.emplace_back(nginx_->port()).worker()];
  }
  ASSERT_EQ(clients_by_worker.size(), 2U);
  for (const auto& [worker, count] : clients_by_worker) {
    EXPECT_EQ(HeaderBuffers(OutsideDump(worker).Read()).inuse_objects, count);
  }

  clients.clear();
  kill(nginx_->master(), SIGHUP);
  for (const auto& [worker, count] : clients_by_worker) {
    std::vector<std::string> paths;
    ASSERT_TRUE(WaitUntil([&, pid = worker] {
      paths = FindProfiles(output_.path(), "exit", pid);
      return !paths.empty();
    }));
    EXPECT_EQ(HeaderBuffers(ReadProfile(paths[0])).alloc_objects, count);
    struct stat file = {};
    ASSERT_EQ(stat(paths[0].c_str(), &file), 0);
    EXPECT_NE(file.st_uid, 0U);
  }
  ExpectMasterProfilesAndACleanStop();
  EXPECT_EQ(HeaderBuffers(ReadExitProfile(output_.path(), nginx_->master())),
            Values());
}

// Until a reload, the master may allocate nothing after it has daemonized.
TEST_F(NginxTest, AMasterThatOnlyInheritedItsHeapHasAProfile) {
  EXPECT_NE(SlowClient(nginx_->port()).worker(), nginx_->master());
  ExpectMasterProfilesAndACleanStop();
}

}  // namespace
}  // namespace heapsift::test

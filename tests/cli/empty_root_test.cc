// The one file, copied into a root that holds nothing else.

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;

class EmptyRootTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!RunCommand({.argv = {"chroot", "/", "true"}}).ok()) {
      GTEST_SKIP() << "needs the right to chroot";
    }
    Add(Runfile("cli/heapsift"), "/bin/heapsift");
  }

  void Add(const std::string& source, const std::string& path) const {
    const fs::path target = root_.path() + path;
    fs::create_directories(target.parent_path());
    fs::copy_file(source, target, fs::copy_options::skip_existing);
  }

  void AddWithLibraries(const std::string& program) const {
    Add(program, program);
    for (const std::string& library : Lines(OutputOf(
             {.argv = {"sh", "-c", "ldd $0 | grep -o '/[^ ]*'", program}}))) {
      Add(library, library);
    }
  }

  void Configure(const std::string& name, const std::string& content) const {
    fs::create_directories(root_.Path("etc"));
    WriteFile(root_.Path("etc/" + name), content);
  }

  Command Heapsift(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(),
                     {"chroot", root_.path(), "/bin/heapsift"});
    return {.argv = arguments,
            .environment = {{"HEAPSIFT_LEDGER_DIR", "/ledgers"}}};
  }

  // Returns the path, inside the root, of a killed service's ledger.
  std::string AddDeadService() const {
    const std::string program = Runfile("tests/serve/service");
    Add(program, program);
    const ScratchDirectory output;
    const Process service(
        Profiled({.argv = {program},
                  .environment = RecordEverything(
                      {{"HEAPSIFT_LEDGER_DIR", root_.Path("ledgers")}})},
                 output.path()));
    EXPECT_TRUE(WaitUntil([&] { return !service.out().empty(); }));
    service.Signal(SIGKILL);
    service.Wait();
    return ListDirectory(root_.Path("ledgers"))
        .at(0)
        .substr(root_.path().size());
  }

  ScratchDirectory root_;
};

TEST_F(EmptyRootTest, ListsAndDumpsWithLines) {
  const std::string ledger = AddDeadService();
  EXPECT_THAT(OutputOf(Heapsift({"ps"})), HasSubstr(ledger));
  OutputOf(Heapsift({"dump", ledger, "-o", "/heap.pb.gz"}));
  EXPECT_THAT(OutputOf(Pprof({"-symbolize=none", "-top", "-lines",
                              root_.Path("heap.pb.gz")})),
              ContainsRegex("Cache .*service.cc:[0-9]+"));
}

TEST_F(EmptyRootTest, ServesOnNamesAndNumbers) {
  const std::string ledger = AddDeadService();
  // Modules that are not there, and that a static program must not load.
  Configure("nsswitch.conf", "hosts: myhostname [UNAVAIL=return] files\n");
  Configure("hosts", "127.0.0.2 box\n");
  for (const std::string host : {"127.0.0.1", "localhost", "box"}) {
    const Process server(Heapsift({"serve", ledger, "--listen", host + ":0"}));
    ASSERT_TRUE(WaitUntil([&] { return server.err().ends_with('\n'); }));
    const std::string message = Lines(server.err()).at(0);
    ASSERT_THAT(message, HasSubstr(host == "box" ? "http://127.0.0.2:"
                                                 : "http://127.0.0.1:"));
    const std::string url = message.substr(message.find("http://"));
    EXPECT_EQ(ReadProfile(url).Under("Cache").inuse_space, 8 << 20);
  }
}

TEST_F(EmptyRootTest, NamesUsersFromTheFileOrFromGetent) {
  const std::string ledger = root_.path() + AddDeadService();
  // Two users' ledgers with one pid make it list their owners.
  const std::string rival = ledger.substr(0, ledger.rfind('.')) + "0.ledger";
  fs::copy_file(ledger, rival);
  ASSERT_EQ(chown(rival.c_str(), 4321, 4321), 0);
  const std::string row = Lines(OutputOf(Heapsift({"ps"}))).at(1);
  const Command dump = Heapsift({"dump", std::to_string(std::stoi(row))});
  Configure("passwd", "admin:x:0:0::/:/bin/sh\n");
  EXPECT_THAT(RunCommand(dump).err, HasSubstr("uid 0, admin"));

  AddWithLibraries("/bin/sh");
  WriteFile(root_.Path("getent"), "#!/bin/sh\necho remote:x:$2:1::/:/bin/sh\n");
  fs::permissions(root_.Path("getent"), fs::perms::owner_all);
  Add(root_.Path("getent"), "/usr/bin/getent");
  EXPECT_THAT(RunCommand(dump).err, HasSubstr("uid 4321, remote"));
}

TEST_F(EmptyRootTest, ChecksAndRunsWithNoProcAndNoShell) {
  Add(ShimPath(), "/lib/libheapsift.so");
  EXPECT_THAT(RunCommand(Heapsift({"check"})).out,
              HasSubstr("no dynamic loader was found"));
  AddWithLibraries("/bin/ls");
  EXPECT_THAT(OutputOf(Heapsift({"check"})),
              HasSubstr("ok    method cfi (chosen) finds every caller"));
  const Outcome run =
      RunCommand(Heapsift({"run", "--sample-bytes", "1", "--", "/bin/ls"}));
  EXPECT_TRUE(run.ok()) << run;
  EXPECT_EQ(FindProfiles(root_.path(), "exit").size(), 1U) << run;
}

}  // namespace
}  // namespace heapsift::test

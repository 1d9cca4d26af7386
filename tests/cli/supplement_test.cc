// Debug information that dwz has moved to a supplement.

#include <httplib.h>

#include <thread>

#include "tests/cli/ledger_commands.h"

namespace heapsift::test {
namespace {

using ::testing::AllOf;
using ::testing::Not;

// Serves a directory on loopback. Real debuginfod cannot be kept to that.
class FileServer {
 public:
  explicit FileServer(const std::string& directory) {
    server_.set_mount_point("/", directory);
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    WaitUntil([this] { return server_.is_running(); });
  }
  ~FileServer() { server_.stop(); }

  std::string url() const {
    return "http://127.0.0.1:" + std::to_string(port_);
  }

 private:
  httplib::Server server_;
  int port_ = 0;
  std::jthread thread_;
};

class Supplement : public LedgerCommands {
 protected:
  void Shell(const std::string& script) const {
    OutputOf({.argv = {"sh", "-ec",
                       R"(id() { readelf -n $1 | sed -n 's/.*Build ID: //p'; }
                          by_id() { id $1 | sed 's|..|.build-id/&/|; s|$|.debug|'; }
                          serve() { install -D $1 server/buildid/$(id $1)/debuginfo; }
                       )" + script},
              .directory = scratch_.path()});
  }

  // Leaves a running program that is stripped, its file `debug`, and the file
  // `common`, which that knows as `name`.
  void StartSplit(const std::string& name) {
    const std::string program = Copy(service_, "program");
    Shell(
        "chmod u+w program; objcopy --only-keep-debug program debug; "
        "strip program; cp debug twin; dwz -m common -M " +
        name + " debug twin; mkdir server root");
    pid_ = Start({program, "leak"});
  }

  // Returns what it says on stderr.
  std::string ExpectLines(bool expected, Words flags,
                          const Environment& environment = {}) const {
    flags.insert(flags.begin(), {"dump", pid_});
    Command command = Heapsift(flags);
    command.environment.insert(environment.begin(), environment.end());
    const Outcome dump = RunCommand(command);
    const test::Profile profile =
        ReadProfile(scratch_.Path(Lines(dump.out).at(0)));
    const Sample leak = profile.SamplesUnder("OldLeak").at(0);
    EXPECT_EQ(leak.Has("InlinedHelper"), expected) << dump;
    EXPECT_EQ(leak.frames.at(0).line != 0, expected) << dump;
    if (expected) {
      EXPECT_THAT(dump.err, Not(HasSubstr("supplement")));
    }
    return dump.err;
  }

  std::string pid_;
};

TEST_F(Supplement, IsFetchedByItsOwnBuildId) {
  StartSplit("/usr/lib/debug/.dwz/heapsift-test/common");
  const FileServer server(scratch_.Path("server"));
  const auto fetch = [&](bool expected, const std::string& cache) {
    return ExpectLines(expected, {"--debuginfod"},
                       {{"DEBUGINFOD_URLS", server.url()},
                        {"DEBUGINFOD_CACHE_PATH", scratch_.Path(cache)}});
  };
  Shell("serve debug");
  EXPECT_THAT(fetch(false, "first"), HasSubstr("supplement"));
  Shell("serve common");
  fetch(true, "second");
}

TEST_F(Supplement, IsFetchedOnlyWhenAsked) {
  StartSplit("common.debug");
  const FileServer server(scratch_.Path("server"));
  const Environment environment = {
      {"DEBUGINFOD_URLS", server.url()},
      {"DEBUGINFOD_CACHE_PATH", scratch_.Path("cache")}};
  Shell("install -D debug root/usr/lib/debug/$(by_id debug); serve common");
  ExpectLines(false, {"--sysroot", "root"}, environment);
  ExpectLines(true, {"--sysroot", "root", "--debuginfod"}, environment);
}

TEST_F(Supplement, IsFoundWhereDistributionsPutIt) {
  StartSplit("../../.dwz/common.debug");
  Shell("install -D debug root/usr/lib/debug/$(by_id debug); id common >id");
  const Words flags = {"--sysroot", "root"};
  EXPECT_THAT(ExpectLines(false, flags),
              AllOf(HasSubstr("no lines for "), HasSubstr("common.debug"),
                    HasSubstr(Lines(ReadFile(scratch_.Path("id"))).at(0))));
  Shell("install -D twin root/usr/lib/debug/.dwz/common.debug");
  ExpectLines(false, flags);
  Shell("cp common root/usr/lib/debug/.dwz/common.debug");
  ExpectLines(true, flags);
  Shell(
      "rm -r root/usr/lib/debug/.dwz; "
      "install -D common root/usr/lib/debug/$(by_id common)");
  ExpectLines(true, flags);
}

TEST_F(Supplement, IsFoundInTheFolderOfSupplementsFromAnyDepth) {
  // As Fedora names it, from where the debug file really is.
  StartSplit("../../../../.dwz/common.debug");
  Shell(
      "install -D debug root/usr/lib/debug/$(by_id debug); "
      "install -D common root/usr/lib/debug/.dwz/common.debug");
  ExpectLines(true, {"--sysroot", "root"});
}

}  // namespace
}  // namespace heapsift::test

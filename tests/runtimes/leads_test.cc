// The right frame names a site, in real programs.

#include <httplib.h>

#include <filesystem>
#include <set>

#include "tests/harness/redis_server.h"
#include "tests/runtimes/runtime_test.h"

namespace heapsift::test {
namespace {

using testing::Contains;
using testing::UnorderedElementsAre;

constexpr char kPython[] = "/usr/bin/python3";

// Of the sites of blocks that hold over 6 MiB.
std::vector<std::string> LargeLeads(const Why& why) {
  std::vector<std::string> leads;
  for (const nlohmann::json& site : why["sites"]) {
    if (site["kind"] == "malloc" && site["bytes"] > 6 * kMebibyte)
      leads.push_back(LeadOf(site));
  }
  return leads;
}

class LeadsTest : public RuntimeTest {
 protected:
  // Of the profile that the program leaves at its exit.
  Why WhyOfExit(const std::string& program) const {
    const ProfiledRun run({.argv = {directory_.Path(program)}});
    return Why(HeapsiftCommand(
        {"why", "--json", FindProfiles(run.directory()).back()}));
  }

  // As pip does it, with a dependency beside it.
  void InstallShop() const {
    std::filesystem::create_directories(directory_.Path("site-packages/shop"));
    std::filesystem::create_directories(directory_.Path("bin"));
    WriteFile(directory_.Path("site-packages/codec.py"),
              "TABLE = bytes(5 << 20)\n"
              "def encode(size): return bytes(size)\n");
    WriteFile(directory_.Path("site-packages/shop/__init__.py"),
              R"(import codec, time
ITEMS, OPEN = [], []
def load():
    for _ in range(4000): ITEMS.append(bytes(10_000))
def open_session(): OPEN.append(codec.encode(100_000))
def app(environ, start):
    open_session(); start("200 OK", []); return [b"ok"]
def serve():
    print("ready", flush=True)
    while True: open_session(); time.sleep(0.01)
load()
)");
    WriteFile(directory_.Path("bin/shop"), "import shop\nshop.serve()\n");
  }
  Environment WithShop() const {
    return {{"PYTHONPATH", directory_.Path("site-packages")},
            {"HEAPSIFT_SAMPLE_BYTES", "64K"},
            {"HEAPSIFT_SEED", "1"}};
  }
};

TEST_F(LeadsTest, AnInstalledServiceIsNotOneRow) {
  InstallShop();
  const pid_t pid = Start({kPython, directory_.Path("bin/shop")}, WithShop());
  EXPECT_TRUE(WaitUntil([&] {
    std::set<std::string> verdicts;
    for (const Why why(pid, {"--no-dwarf"});
         const nlohmann::json& site : why["sites"])
      verdicts.insert(LeadOf(site) + " " + site["verdict"].get<std::string>());
    return verdicts.contains("open_session growing") &&
           verdicts.contains("load steady");
  })) << Why(pid).Summary();
}

TEST_F(LeadsTest, NorIsItUnderGunicorn) {
  InstallShop();
  const int port = FreeLoopbackPort();
  const Process server(
      Profiled({.argv = {"gunicorn", "--bind=127.0.0.1:" + std::to_string(port),
                         "shop:app"},
                .environment = WithShop()},
               directory_.path()));
  const auto get = [&] {
    return static_cast<bool>(httplib::Client("127.0.0.1", port).Get("/"));
  };
  ASSERT_TRUE(WaitUntil(get)) << server.err();
  for (int i = 0; i < 300; ++i) ASSERT_TRUE(get());
  EXPECT_THAT(LargeLeads(Why(server.pid(), {"--tree", "--no-dwarf"})),
              testing::IsSupersetOf({"load", "open_session"}));
}

// PyInstaller stores byte code whose file names are relative, as these are.
TEST_F(LeadsTest, ABundledStandardLibraryDoesNotLead) {
  Shell(std::string("cp -r /usr/lib/python3*/json .; ") + kPython +
        " -m compileall -q -b -d json json; rm -r json/*.py json/__pycache__");
  WriteFile(directory_.Path("app.py"), R"(import json, signal
assert json.loads.__code__.co_filename == "json/__init__.py"
def keep(): return json.loads("[" + '"a string",' * 500_000 + "0]")
KEPT = keep()
print("ready", flush=True); signal.pause())");
  EXPECT_THAT(LargeLeads(Why(Start({kPython, "app.py"}))), ElementsAre("keep"));
}

TEST_F(LeadsTest, GeneratedCodeDoesNotLead) {
  std::vector<std::string> leads =
      LargeLeads(Why(Start({kPython, Source("generated.py")})));
  // What the imports hold is now and then estimated to be large.
  std::erase(leads, "<module>");
  EXPECT_THAT(leads, UnorderedElementsAre("take_orders", "track_points"));
}

TEST_F(LeadsTest, GreenletsAreNotBlamedOnAnUnwindTable) {
  const Why why(Start({kPython, Source("greenlets.py")}));
  EXPECT_THAT(LargeLeads(why), ElementsAre("work"));
  EXPECT_THAT(why.FactIds(), Not(Contains("no_unwind_table")));
  EXPECT_THAT(Dump().SamplesUnder("[unwind failed]"), Not(IsEmpty()));
  EXPECT_THAT(
      Why(HeapsiftCommand({"why", "--json", directory_.Path("dumped.pb.gz")}))
          .FactIds(),
      Not(Contains("no_unwind_table")));
}

TEST_F(LeadsTest, NamesakesKeepTheirRows) {
  for (const std::string flags : {"-g", ""}) {
    Shell("c++ -O1 " + flags + " " + Source("namesakes.cc") + " -o namesakes");
    EXPECT_THAT(LargeLeads(WhyOfExit("namesakes")),
                UnorderedElementsAre(
                    "core::Cache::Load", "alloc::Index", "Pool<Session>::Grow",
                    "Pool<Texture>::Grow", testing::EndsWith("Path::Open"),
                    testing::EndsWith("Path::Copy")));
  }
}

TEST_F(LeadsTest, AWrapperIsKnownByItsCallersAndItsType) {
  Shell("cc -O2 -g -fno-optimize-sibling-calls " + Source("wrappers.c") +
        " -o wrappers");
  EXPECT_THAT(LargeLeads(WhyOfExit("wrappers")),
              UnorderedElementsAre("Leaks", "Pairs", "Names", "session_alloc"));
  Shell("strip wrappers");
  const Why stripped = WhyOfExit("wrappers");
  EXPECT_EQ(
      std::ranges::count_if(stripped["sites"],
                            [](const auto& site) { return site["lead"] == 1; }),
      2)
      << "the callers of Refill and of strdup";
}

TEST_F(LeadsTest, MariaDbsPreparedStatementsLeadAndNotTheirArena) {
  if (!std::filesystem::exists("/usr/sbin/mariadbd"))
    GTEST_SKIP() << "needs mariadb-server-core";
  const std::string socket = "--socket=" + directory_.Path("socket");
  std::filesystem::create_directory(directory_.Path("data"));
  const Process server(
      Profiled({.argv = {"/usr/sbin/mariadbd", "--no-defaults", "--user=root",
                         "--skip-networking", "--skip-grant-tables",
                         "--innodb-log-file-size=8M", socket,
                         "--datadir=" + directory_.Path("data")}},
               directory_.path()));
  ASSERT_TRUE(WaitUntil([&] {
    return server.err().find("ready for connections") != std::string::npos;
  })) << server.err();
  const Process client({.argv = {"sh", "-c",
                                 "(seq -f \"prepare s%g from 'select 1';\" "
                                 "4000; echo 'select 1; do sleep(99);') | "
                                 "mariadb --no-defaults --unbuffered " +
                                     socket}});
  ASSERT_TRUE(WaitUntil([&] { return !client.out().empty(); })) << client.err();
  EXPECT_THAT(
      LargeLeads(Why(server.pid())),
      testing::AllOf(Contains(ContainsRegex("Prepared_statement|stmt_prepare")),
                     Not(Contains(HasSubstr("alloc_root")))));
}

TEST_F(LeadsTest, AnInterpreterWhoseLinesAreNotReadSaysSo) {
  const std::string php =
      R"($a = str_repeat("x", 50 << 20); echo "ready"; sleep(99);)";
  const struct {
    std::vector<std::string> argv;
    const char* fact;
    Environment environment = {};
  } cases[] = {
      {{"perl", "-e",
        R"($| = 1; push @a, "x" x 4000 . $_ for 1..9000; print 1; sleep)"},
       "perl_lines_unread"},
      {{"php", "-n", "-r", php}, "php_lines_unread"},
      {{"php", "-n", "-r", php}, "php_lines_unread", {{"USE_ZEND_ALLOC", "0"}}},
      {{"lua5.4", "-e",
        R"(a = ("x"):rep(50 << 20); print(1); io.flush(); os.execute("sleep 99"))"},
       "lua_lines_unread"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(
        Why(Start(one.argv, one.environment)).FactIds(),
        testing::AllOf(Contains(one.fact), Not(Contains("look_at_keepers"))));
    EXPECT_THAT(Heapsift({"why", pid_}).err, Not(HasSubstr("dbgsym")));
  }
}

}  // namespace
}  // namespace heapsift::test

// What the commands say of a process that is not profiled, or was attached.

#include <csignal>
#include <filesystem>
#include <memory>
#include <thread>

#include "httplib.h"
#include "tests/attach/attach_test.h"
#include "tests/harness/allocators.h"
#include "tests/harness/ledgers.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// A scene of keeper.cc, over glibc or a preloaded allocator.
class Keeper : public Process {
 public:
  explicit Keeper(const std::string& scene, const std::string& allocator = "")
      : Process({.argv = {Runfile("tests/attach/keeper"), scene,
                          Runfile("tests/attach/plugin.so"),
                          Runfile("tests/attach/successor.so")},
                 .environment = {{"LD_PRELOAD", allocator}}}) {
    AwaitRounds(1);
  }

  void AwaitRounds(size_t count) const {
    const size_t goal = Lines(out()).size() + count;
    EXPECT_TRUE(
        WaitUntil([&] { return Lines(out()).size() >= goal || !Running(); }));
    EXPECT_TRUE(Running()) << err();
  }
};

// These lift the scan's budget, which a loaded machine could use up.
Why WhyWithHolders(pid_t pid) { return Why(pid, {"--holders"}); }
std::string TextOfWhy(pid_t pid) {
  return OutputOf(HeapsiftCommand({"why", "--holders", std::to_string(pid)}));
}

double HeldIn(const nlohmann::json& holders, const std::string& path_or_state) {
  double bytes = 0;
  for (const nlohmann::json& holder : holders) {
    if (holder["state"] == path_or_state ||
        holder["path"].dump().find(path_or_state) != std::string::npos)
      bytes += holder["bytes"].get<double>();
  }
  return bytes;
}

// Asks until the growth is put on `function`.
testing::AssertionResult NamesLeak(pid_t pid, const std::string& function) {
  std::string growth;
  const bool is_named = WaitUntil([&] {
    growth = Why(pid)["growth"];
    return testing::Value(
        growth,
        testing::ContainsRegex(function + "[^ ]* [^ ]* has been growing"));
  });
  return testing::AssertionResult(is_named) << growth;
}

class OverAllocatorTest : public AttachTest,
                          public testing::WithParamInterface<std::string> {};

TEST_P(OverAllocatorTest, UnprofiledFragmentationIsToldFromALeak) {
  const Keeper keeper("fragments", GetParam());
  const Why why(keeper.pid());
  EXPECT_NEAR(why.Part("malloc_in_use"), 16 * kMebibyte, 2 * kMebibyte)
      << why.Summary();
  // jemalloc and tcmalloc may have given some pages back by now.
  EXPECT_GT(why.Part("allocator_free"),
            (GetParam().empty() ? 46 : 8) * kMebibyte)
      << why.Summary();
  EXPECT_EQ(why["trends"]["rss"]["verdict"], "unknown");
  EXPECT_THAT(why.FactIds(), Contains("attach"));
  EXPECT_FALSE(MapsLibrary(keeper.pid()));
}

TEST_P(OverAllocatorTest, ALeakIsSeenBeforeTheAttachAndNamedAfterIt) {
  const Keeper keeper("leak", GetParam());
  EXPECT_TRUE(WaitUntil([&] {
    return Why(keeper.pid())["growth"].dump().find("mostly in blocks in use") !=
           std::string::npos;
  }));
  const double older = Why(keeper.pid()).Part("malloc_in_use");
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "32K"}).ok());
  const double at_most = Why(keeper.pid(), {"--no-holders"}).Rss();
  EXPECT_TRUE(NamesLeak(keeper.pid(), "Leak"));
  const Why why = WhyWithHolders(keeper.pid());
  EXPECT_GT(why["before_attach"], 0.8 * older) << why.Summary();
  EXPECT_LT(why["before_attach"], at_most) << why.Summary();
  EXPECT_LT(why.Part("allocator_free"), 0.1 * why.Rss()) << why.Summary();
  EXPECT_GT(HeldIn(why.SitesUnder("Leak").at(0)["holders"], "g_sessions"),
            0.8 * why.Under("Leak"));
  const std::string text = TextOfWhy(keeper.pid());
  EXPECT_THAT(text, HasSubstr("in use since before the attach"));
  EXPECT_THAT(text, Not(HasSubstr("freed during the scan")));

  keeper.Signal(SIGKILL);
  keeper.Wait();
  const Why dead(keeper.pid(), {"--ledger-dir", ledgers_.path()});
  EXPECT_EQ(dead["ended_by"], "kill or crash");
  EXPECT_GT(dead.Under("Leak"), 0.8 * why.Under("Leak"));
  EXPECT_THAT(dead.FactIds(), Not(Contains("outside_sites")));
}

TEST_P(OverAllocatorTest, AFreeThroughAPointerInTheHeapIsNoLeak) {
  for (const std::string scene : {"heap_pointer", "one_burst"}) {
    const Keeper keeper(scene, GetParam());
    ASSERT_TRUE(Attach(keeper.pid()).ok());
    keeper.AwaitRounds(300);
    EXPECT_EQ(keeper.out().find("burst") != std::string::npos,
              scene == "one_burst");
    // A megabyte is in use, in two samples or so.
    const Why why(keeper.pid());
    EXPECT_LT(why["malloc_requested"], 10 * kMebibyte) << why.Summary();
    EXPECT_THAT(why.FactIds(), Not(Contains("growing"))) << why.Summary();
  }
}

INSTANTIATE_TEST_SUITE_P(All, OverAllocatorTest,
                         testing::Values("", kJemalloc, kTcmalloc),
                         [](const auto& info) {
                           return info.param.empty() ? "glibc"
                                                     : info.param.substr(3, 8);
                         });

using AnswersTest = AttachTest;

TEST_F(AnswersTest, AnUnprofiledHeapHasItsGlobalsAndTypes) {
  const Keeper keeper("holders");
  const nlohmann::json holders = WhyWithHolders(keeper.pid())["holders"];
  EXPECT_NEAR(HeldIn(holders, "g_cache"), 64 * kMebibyte, 2 * kMebibyte)
      << holders;
  EXPECT_NEAR(HeldIn(holders, "g_sessions"), 31 * kMebibyte, 2 * kMebibyte);
  EXPECT_NEAR(HeldIn(holders, "lost"), 16 * kMebibyte, 2 * kMebibyte);
  EXPECT_THAT(TextOfWhy(keeper.pid()),
              testing::ContainsRegex("held by g_sessions.*, as Session"));
}

TEST_F(AnswersTest, OnlyOlderBlocksAreFromBeforeTheAttach) {
  const Keeper keeper("among_mappings");
  EXPECT_NEAR(HeldIn(WhyWithHolders(keeper.pid())["holders"], "g_cache"),
              32 * kMebibyte, kMebibyte);
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "4K"}).ok());
  keeper.AwaitRounds(3);
  // Nor are the headers of a million new ones, which take 24 MiB.
  EXPECT_NEAR(Why(keeper.pid())["before_attach"], 32 * kMebibyte,
              5 * kMebibyte);
}

TEST_F(AnswersTest, APluginsAllocatorIsNotTheProgramsMalloc) {
  EXPECT_EQ(Why(Keeper("plugin_allocator").pid())["allocator"], "glibc");
}

TEST_F(AnswersTest, AnOlderBlockGoesBackToTheDeleteOfItsNew) {
  const Keeper keeper("old_new", "libtcmalloc_minimal_debug.so.4");
  ASSERT_TRUE(Attach(keeper.pid()).ok());
  keeper.AwaitRounds(10);
}

// Nothing can read its records.
TEST_F(AnswersTest, OlderBlocksOfAnUnknownAllocatorAreNeverFreeMemory) {
  const Keeper keeper("leak", kMimalloc);
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "32K"}).ok());
  EXPECT_TRUE(NamesLeak(keeper.pid(), "Leak"));
  const Why why(keeper.pid());
  EXPECT_EQ(why.Part("allocator_free"), 0);
  EXPECT_THAT(why.FactIds(), Contains("undivided"));
}

TEST_F(AnswersTest, BlocksThatReplaceOlderOnesAreNotGrowth) {
  const Keeper keeper("turnover");
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "32K"}).ok());
  EXPECT_TRUE(WaitUntil([&] {
    const std::vector<std::string> ids = Why(keeper.pid()).FactIds();
    EXPECT_THAT(ids, Not(Contains(testing::HasSubstr("growing"))));
    return testing::Value(ids, Contains("may_replace"));
  }));
}

// The ledger rounds their sizes, and half of them up.
TEST_F(AnswersTest, BlocksThatCreepAreNotTakenForFreed) {
  const Keeper keeper("creeping");
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "16K"}).ok());
  keeper.AwaitRounds(5);
  const Why why = WhyWithHolders(keeper.pid());
  EXPECT_NEAR(why.Under("Lengthen"), 2e6, 2e5) << why.Summary();
  EXPECT_THAT(why.FactIds(), Not(Contains("freed_unseen")));
  EXPECT_GT(HeldIn(why.SitesUnder("Lengthen").at(0)["holders"], "held"), 1.5e6);
}

// A dump takes the ledger as it is, so here the hooks have seen every free.
TEST_F(AnswersTest, AFreeThroughAStaticPointerIsSeen) {
  for (const std::string scene : {"static_pointer", "libraries"}) {
    const Keeper keeper(scene);
    ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "4K"}).ok());
    keeper.AwaitRounds(30);
    const Profile profile = OutsideDump(keeper.pid()).Read();
    const Values values = profile.Under("main");
    EXPECT_GT(values.alloc_space, 20 * kMebibyte) << scene;
    EXPECT_LT(values.inuse_space, 2 * kMebibyte) << scene;
    EXPECT_THAT(profile.comments, Not(Contains(HasSubstr("freed unseen"))))
        << scene;
  }
}

TEST_F(AnswersTest, TheLedgerDropsASampleWhoseAddressIsHandedOutAgain) {
  const Keeper keeper("heap_pointer", kJemalloc);
  ASSERT_TRUE(Attach(keeper.pid()).ok());
  keeper.AwaitRounds(200);
  keeper.Signal(SIGKILL);
  keeper.Wait();
  const Why dead(keeper.pid(), {"--ledger-dir", ledgers_.path()});
  EXPECT_LT(dead["malloc_requested"], 10 * kMebibyte) << dead.Summary();
  EXPECT_THAT(dead.FactIds(), Contains("may_be_freed_unseen"));
}

TEST_F(AnswersTest, APluginFromBeforeTheAttachMayBeUnloaded) {
  const Keeper keeper("plugin");
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "1"}).ok());
  keeper.AwaitRounds(50);
  const Profile profile = OutsideDump(keeper.pid()).Read();
  EXPECT_EQ(profile.Under("OlderSite"), (Values{2, 8192, 1, 4096}));
  const Values values = profile.Under("NewerSite");
  EXPECT_GT(values.inuse_objects, 40);
  // Each later copy is bound to our free, and a round may be half done.
  EXPECT_NEAR(values.alloc_objects, 2 * values.inuse_objects, 4);
}

TEST_F(AnswersTest, AThreadKeepsTheNameThatItHad) {
  const Keeper keeper("named_thread");
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "4K"}).ok());
  keeper.AwaitRounds(20);
  EXPECT_GT(Why(keeper.pid(), {"--label", "thread=sessions-N"}).Under("Leak"),
            0);
}

TEST_F(AnswersTest, ALaterChildIsProfiledToo) {
  const Keeper keeper("fork");
  ASSERT_TRUE(Attach(keeper.pid(), {"--sample-bytes", "32K"}).ok());
  EXPECT_TRUE(WaitUntil(
      [&] { return Why(keeper.pid(), {"--tree"}).Under("Leak") > 0; }));
  // What it has inherited from before the attach is no free memory either.
  const pid_t child_pid = ChildrenOf(keeper.pid()).at(0);
  const Why child(child_pid);
  EXPECT_NEAR(child["before_attach"], 64 * kMebibyte, 10 * kMebibyte)
      << child.Summary();
  EXPECT_LT(child.Part("allocator_free"), 4 * kMebibyte) << child.Summary();

  const auto tree_in = [&](const ScratchDirectory& directory) {
    Command command = HeapsiftCommand(
        {"why", "--tree", FindLedgers(directory.path(), keeper.pid()).at(0)});
    command.argv.insert(command.argv.begin(),
                        {"env", "-u", "HEAPSIFT_LEDGER_DIR"});
    return OutputOf(command);
  };
  // Copies make a tree of their own, without the running child.
  const ScratchDirectory copies;
  std::filesystem::copy(ledgers_.path(), copies.path());
  EXPECT_THAT(tree_in(copies),
              HasSubstr("with 1 descendant still runs. This copy"));

  // Given the parent's ledger, the command looks for the child's beside it.
  kill(child_pid, SIGKILL);
  keeper.Signal(SIGKILL);
  keeper.Wait();
  EXPECT_THAT(tree_in(ledgers_), HasSubstr("with 1 descendant"));
}

TEST_F(AnswersTest, AWorkerFromBeforeTheAttachStaysInTheTreeAfterAKill) {
  for (const bool with_parent : {true, false}) {
    const Keeper keeper("prefork");
    const pid_t worker = ChildrenOf(keeper.pid()).at(0);
    ASSERT_TRUE(Attach(worker, {"--sample-bytes", "32K"}).ok());
    ASSERT_TRUE(!with_parent || Attach(keeper.pid()).ok());
    EXPECT_TRUE(WaitUntil([&] { return Why(worker).Under("Leak") > 0; }));
    const std::vector<std::string> flags = {"--tree", "--ledger-dir",
                                            ledgers_.path()};
    kill(worker, SIGKILL);
    ASSERT_TRUE(WaitUntil([&] {
      return testing::Value(
          ReadFile("/proc/" + std::to_string(worker) + "/status"),
          HasSubstr("zombie"));
    }));
    if (with_parent) {
      EXPECT_THAT(Why(keeper.pid(), flags).FactIds(),
                  Contains("children_killed"));
    }
    keeper.Signal(SIGKILL);
    keeper.Wait();
    EXPECT_GT(Why(keeper.pid(), flags).Under("Leak"), 0) << with_parent;
  }
}

TEST_F(AnswersTest, AttachingAgainIsHarmlessAndSetPauses) {
  const Host host("eight_threads");
  const std::string pid = std::to_string(host.pid());
  std::vector<std::unique_ptr<Process>> attaches(3);
  for (std::unique_ptr<Process>& attach : attaches)
    attach = std::make_unique<Process>(AttachCommand(host.pid()));
  int first = 0;
  for (const std::unique_ptr<Process>& attach : attaches) {
    const Outcome outcome = attach->Wait();
    EXPECT_TRUE(outcome.ok()) << outcome;
    first += outcome.out.find("already") == std::string::npos ? 1 : 0;
  }
  EXPECT_EQ(first, 1);
  const auto is_paused = [&] {
    return testing::Value(OutsideDump(host.pid()).Read().comments,
                          Contains(HasSubstr("still paused")));
  };
  OutputOf(HeapsiftCommand({"set", pid, "--sample-bytes", "0"}));
  EXPECT_TRUE(WaitUntil(is_paused));
  EXPECT_TRUE(Attach(host.pid()).ok());
  EXPECT_TRUE(WaitUntil([&] { return !is_paused(); }));
  EXPECT_TRUE(host.RunsOn());
}

TEST_F(AnswersTest, ItWritesAnExitProfileOnlyIfAsked) {
  for (const bool is_asked : {false, true}) {
    const ScratchDirectory directory;
    const Process python(
        {.argv = {"/usr/bin/python3", "-c",
                  "import signal; signal.pthread_sigmask(0, {10}); "
                  "print(flush=True); signal.sigwait({10}); "
                  "kept = bytes(1 << 24)"},
         .directory = directory.path()});
    ASSERT_TRUE(WaitUntil([&] { return !python.out().empty(); }));
    Command command = AttachCommand(python.pid());
    command.directory = directory.path();
    if (is_asked) command.argv.insert(command.argv.end(), {"-o", "."});
    ASSERT_TRUE(RunAttach(command).ok());
    python.Signal(SIGUSR1);
    const Outcome outcome = python.Wait();
    EXPECT_TRUE(outcome.ok() && outcome.err.empty()) << outcome;
    EXPECT_EQ(ListDirectory(directory.path()).empty(), !is_asked);
  }
}

TEST_F(AnswersTest, PythonSaysWhenItsSmallObjectsCannotBeHooked) {
  const Process python({.argv = {"/usr/bin/python3", "-X", "tracemalloc",
                                 Runfile("tests/attach/programs/busy.py")}});
  ASSERT_TRUE(WaitUntil([&] { return !python.out().empty(); }));
  ASSERT_TRUE(Attach(python.pid()).ok());
  EXPECT_THAT(Why(python.pid(), {"--no-holders"}).FactIds(),
              Contains("python_trouble"));
}

TEST_F(AnswersTest, ALeakInRedisIsNamed) {
  const RedisServer redis(
      {.argv = {"sh", "-c", R"(exec "$@" --loadmodule "$0")",
                Runfile("tests/growth/redis_module.so")},
       .directory = ledgers_.path()});
  redis.Benchmark(
      {"-n", "50000", "-P", "50", "-r", "1000000", "-d", "300", "-t", "set"});
  const Process leak({.argv = {"redis-cli", "-p", std::to_string(redis.port()),
                               "-r", "-1", "-i", "0.002", "leak", "written"}});
  ASSERT_TRUE(Attach(redis.process().pid()).ok());
  EXPECT_TRUE(NamesLeak(redis.process().pid(), "PlantedLeak"));
}

TEST_F(AnswersTest, ALeakInFlaskIsNamedWithItsHolder) {
  const int port = FreeLoopbackPort();
  std::filesystem::copy_file(Runfile("tests/runtimes/programs/web_app.py"),
                             ledgers_.Path("web_app.py"));
  const Process server(
      {.argv = {"gunicorn", "--threads=4",
                "--bind=127.0.0.1:" + std::to_string(port), "web_app:app"},
       .directory = ledgers_.path()});
  const auto get = [&] { return httplib::Client("127.0.0.1", port).Get("/"); };
  ASSERT_TRUE(WaitUntil([&] { return get(); })) << server.err();
  for (int i = 0; i < 500; ++i) get();
  const pid_t worker = ChildrenOf(server.pid()).at(0);
  const Why before = WhyWithHolders(worker);
  EXPECT_GT(HeldIn(before["holders"], "web_app.VISITS"), 15 * kMebibyte)
      << before.Summary();

  ASSERT_TRUE(Attach(worker).ok());
  const std::jthread load([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); get())
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  });
  EXPECT_TRUE(NamesLeak(worker, "index"));
  // Under load, a scan now and then gets no further than Python's collector.
  EXPECT_TRUE(WaitUntil([&] {
    return HeldIn(WhyWithHolders(worker).SitesUnder("index").at(0)["holders"],
                  "web_app.VISITS") > 0;
  }));
}

}  // namespace
}  // namespace heapsift::test

// Holders in Python. The variable PYTHON names another interpreter than
// Debian's.

#include <httplib.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "tests/harness/redis_server.h"
#include "tests/holders/holders_test.h"

namespace heapsift::test {
namespace {

using PythonHoldersTest = HoldersTest;

bool IsDebiansPython() { return std::getenv("PYTHON") == nullptr; }

std::string Python() {
  return IsDebiansPython() ? "/usr/bin/python3" : std::getenv("PYTHON");
}

Command Script(const std::string& name) {
  return {{Python(), Runfile("tests/holders/programs/" + name)}};
}

TEST_F(PythonHoldersTest, GivesThePathFromAModuleOrAFrameAndNoKey) {
  if (OutputOf({.argv = {Python(), "-VV"}}).find("free-threading") !=
      std::string::npos)
    GTEST_SKIP() << "the objects of a free-threaded build are not recorded";
  const bool loops_need_iterators =
      RunCommand({.argv = {Python(), "-c",
                           "import sys; assert sys.version_info < (3, 15)"}})
          .ok();
  for (const char* allocator : {"pymalloc", "malloc"}) {
    SCOPED_TRACE(allocator);
    Command script = Script("kept.py");
    script.environment["PYTHONMALLOC"] = allocator;
    Start(script);
    const Why why = Ask();
    for (const auto& [function, path] : std::map<std::string, std::string>{
             {"make_recent", "__main__.RECENT[*]"},
             {"make_seen", "__main__.SEEN[*]"},
             {"make_class_attribute", "__main__.Registry.everyone[*]"},
             {"make_slot", "__main__.SLOTTED[*].payload"},
             {"make_cached", "__main__.make_cached -> _lru_cache_wrapper[*]"},
             {"make_in_closure", "__main__.RECORD.__closure__.history[*]"},
             {"make_in_subclass", "__main__.TABLES[*][*]"},
             {"make_passed", "__main__.REGISTRY.nested[*].payload[*]"},
             {"make_looped_over", loops_need_iterators
                                      ? "serve() -> list_iterator[*]"
                                      : "serve()[*]"},
             {"make_local", "serve().pending[*]"}}) {
      ExpectMostly(why, function, HeldBy(path), 0.5);
    }
    // How much the instances take beside their tokens depends on the version.
    ExpectMostly(why, "make_token", HeldUnder("__main__.REGISTRY.by_name"),
                 0.8);
    EXPECT_THAT(HoldersUnder(why, "make_token"),
                HasSubstr("__main__.REGISTRY.by_name[*].token"));
    // A module's way is preferred to a frame's, so any stale word would show.
    const HolderFilter is_misled = [](const json& holder) {
      return holder["type"] == "bytes" && HeldUnder("__main__")(holder);
    };
    EXPECT_EQ(BytesWith(why, "make_local", is_misled), 0)
        << HoldersUnder(why, "make_local");
    EXPECT_THAT(HoldersUnder(why, "make_dynamic"),
                HasSubstr("__main__.DYNAMIC[*][*]"));
    ExpectMostly(why, "make_awaited", HeldUnder("__main__.TASK"));
    EXPECT_THAT(HoldersUnder(why, "make_awaited"),
                HasSubstr(".make_awaited().rows[*]"));
    ExpectMostly(why, "make_in_generator", HeldUnder("__main__.STREAM"));
    EXPECT_THAT(HoldersUnder(why, "make_in_generator"),
                HasSubstr(".make_in_generator().batch[*]"));
    EXPECT_THAT(
        HoldersUnder(why, "make_in_traceback"),
        HasSubstr("__main__.FAILURE -> "
                  "ConnectionError.__traceback__.make_in_traceback().body"));
    ExpectMostly(why, "make_recent", Where("type", "bytes"));
    ExpectMostly(why, "make_seen", Where("type", "str"), 0.8);
    EXPECT_EQ(
        BytesWith(why, "main", Lost()) + BytesWith(why, "<module>", Lost()), 0);
    EXPECT_THAT(why["sites"].dump(), Not(HasSubstr("hunter2")));
  }
}

TEST_F(PythonHoldersTest, ATracebackHoldsTheLocalsOfEndedGreenlets) {
  if (!IsDebiansPython()) GTEST_SKIP() << "only Debian's Python has gevent";
  Start(Script("failed_result.py"));
  const Why why = Ask();
  ExpectMostly(why, "receive", HeldUnder("__main__.status"));
  EXPECT_THAT(TextOf(why, "look_at_holder"),
              HasSubstr("__traceback__.respond().request"));
}

TEST_F(PythonHoldersTest, TheLineThatFirstMadeARecycledObjectIsNotBlamed) {
  if (!IsDebiansPython()) GTEST_SKIP() << "free lists differ between versions";
  Start(Script("recycler.py"));
  std::optional<Why> why;
  ASSERT_TRUE(WaitUntil([&] {
    return why.emplace(Ask())["growth"].get<std::string>().find("decode") !=
           std::string::npos;
  }));
  EXPECT_THAT((*why)["growth"], HasSubstr("What was first made by decode"));
  EXPECT_THAT(TextOf(*why, "look_at_holder"),
              HasSubstr("Look at __main__.log[*], which"));
  Kill();
  const Why dead(process_->pid());
  EXPECT_THAT(dead["growth"], HasSubstr("What was first made by decode"));
  EXPECT_THAT(dead.FactIds(),
              testing::IsSupersetOf({"recycled", "ask_for_holder"}));
  EXPECT_THAT(dead["advice"].dump(), Not(HasSubstr("decode")));
}

TEST_F(PythonHoldersTest, AFlaskServicesLeakHasItsPathInEachWorker) {
  if (!IsDebiansPython()) GTEST_SKIP() << "only Debian's Python has Flask";
  const int port = FreeLoopbackPort();
  std::filesystem::copy_file(Runfile("tests/runtimes/programs/web_app.py"),
                             directory_.Path("web_app.py"));
  const Process server(Profiled(
      {.argv = {"gunicorn", "--workers=2", "--threads=4",
                "--bind=127.0.0.1:" + std::to_string(port), "web_app:app"},
       .environment = {{"HEAPSIFT_SAMPLE_BYTES", "64K"}}},
      directory_.path()));
  const auto get = [&] {
    const httplib::Result result = httplib::Client("127.0.0.1", port).Get("/");
    return result && result->status == 200;
  };
  ASSERT_TRUE(WaitUntil(get)) << server.err();
  for (int i = 0; i < 600; ++i) ASSERT_TRUE(get());
  const Why why(server.pid(), {"--tree", "--holders"});
  ExpectMostly(why, "index", HeldUnder("web_app.VISITS[*]"));
  EXPECT_THAT(TextOf(why, "look_at_holder"), HasSubstr("web_app.VISITS[*]"))
      << why.Summary();
}

}  // namespace
}  // namespace heapsift::test

// Python's frames and small objects. The variable PYTHON names another
// interpreter than Debian's.

#include <httplib.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>

#include "absl/strings/str_join.h"
#include "tests/harness/redis_server.h"
#include "tests/runtimes/runtime_test.h"

namespace heapsift::test {
namespace {

std::string Python() {
  const char* other = std::getenv("PYTHON");
  return other != nullptr ? other : "/usr/bin/python3";
}

class PythonTest : public RuntimeTest {
 protected:
  void SetUp() override {
    if (Ask("sysconfig.get_config_var('Py_GIL_DISABLED')") == "1")
      GTEST_SKIP() << "free-threaded";
  }
  static std::string Ask(const std::string& expression) {
    return Lines(OutputOf({.argv = {Python(), "-c",
                                    "import sys, sysconfig; print(" +
                                        expression + ")"}}))
        .at(0);
  }
  static std::string Library() {
    return Ask(
        "'%s/libpython%d.%d.so.1.0' % "
        "(sysconfig.get_config_var('LIBDIR'), *sys.version_info[:2])");
  }
  std::vector<std::string> Embedder() const {
    Shell("cc -O1 -g " + Source("embedder.c") + " -o embedder");
    return {directory_.Path("embedder"), Library()};
  }
};

bool IsPython(const Frame& frame) {
  return frame.mapping_id == 0 && !frame.file.empty();
}

TEST_F(PythonTest, TheLeakingLinesLeadAliveAndDead) {
  const pid_t pid = Start({Python(), Source("leaks.py")});
  EXPECT_LT(Why(pid).Part("mappings") + Why(pid).Part("unexplained"),
            Why(pid).Rss() / 10);
  for (const bool is_dead : {false, true}) {
    if (is_dead) Kill();
    std::vector<std::string> leads;
    const Why why(pid);
    for (const nlohmann::json& site : why["sites"]) {
      if (site["kind"] == "malloc" && site["bytes"] > 8 * kMebibyte)
        leads.push_back(LeadOf(site));
    }
    EXPECT_THAT(leads, testing::IsSupersetOf({"remember", "audit"}))
        << why.Summary();
    EXPECT_THAT(leads, testing::Contains(testing::AnyOf("embed", "ones")));
    EXPECT_THAT(Heapsift({"why", pid_}).out,
                HasSubstr("remember (leaks.py:24)"));
  }
}

TEST_F(PythonTest, TotalsByLineAgreeWithTracemalloc) {
  constexpr double kInterval = 16 << 10;
  const auto traced = nlohmann::json::parse(
      OutputOf({.argv = {Python(), Source("leaks.py"), "trace"}}));
  Start({Python(), Source("leaks.py")}, {{"HEAPSIFT_SAMPLE_BYTES", "16K"}});
  std::map<std::string, double> sampled;
  for (const Sample& sample : Dump().samples) {
    const auto own =
        std::ranges::find(sample.frames, Source("leaks.py"), &Frame::file);
    if (own != sample.frames.end())
      sampled[std::to_string(own->line)] +=
          static_cast<double>(sample.values.inuse_space);
  }
  int compared = 0;
  for (const auto& [line, bytes] : traced.items()) {
    if (bytes < kMebibyte) continue;
    EXPECT_NEAR(sampled[line], bytes,
                4.5 * std::sqrt(bytes.get<double>() * kInterval))
        << "line " << line;
    ++compared;
  }
  EXPECT_GE(compared, 4);
}

TEST_F(PythonTest, SmallObjectsAreSampledUnderEveryAllocator) {
  for (const char* allocator : {"", "pymalloc", "debug", "malloc"}) {
    const pid_t pid = Start({Python(), Source("small.py"), "traced"},
                            {{"PYTHONMALLOC", allocator}});
    Kill();
    const Why why(pid, {"--no-dwarf"});
    EXPECT_EQ(LeadOf(why["sites"][0]), "chain") << allocator << process_->err();
    EXPECT_GT(why.Under("chain"), 60 * kMebibyte) << allocator;
  }
}

TEST_F(PythonTest, NoMovedSampleIsLostOrOutlivesItsObject) {
  const pid_t pid = Start({Python(), Source("moved.py"), "alone"},
                          {{"HEAPSIFT_SAMPLE_BYTES", "64K"}});
  ASSERT_EQ(process_->out(), "ready\n") << process_->err();
  const Why why(pid, {"--no-dwarf", "--no-holders"});
  EXPECT_NEAR(why.Under("shrunk"), 22e6, 6e6);
  EXPECT_LT(why.Under("dropped"), kMebibyte);
  // One missed sample would leave it unmeasured.
  const Outcome gated =
      Heapsift({"run", "--sample-bytes=64K", "--fail-on-peak=10G", "--",
                Python(), Source("moved.py"), "exits"});
  EXPECT_TRUE(gated.ok()) << gated;
}

TEST_F(PythonTest, ArenasThatAWorkerHasCopiedAreNotCalledFree) {
  const pid_t pid = Start({Python(), Source("moved.py"), "forked"},
                          {{"HEAPSIFT_SAMPLE_BYTES", "64K"}});
  const Why why(pid, {"--tree", "--no-dwarf", "--no-holders"});
  EXPECT_LT(why.Part("allocator_free"), why.Rss() / 6) << why.Summary();
}

TEST_F(PythonTest, EachBlockCountsOnce) {
  for (const char* interval : {"1", "2K"}) {
    const Profile profile =
        ProfiledRun({.argv = {Python(), Source("small.py"), "exact"},
                     .environment = {{"HEAPSIFT_SAMPLE_BYTES", interval}}})
            .ExitProfile();
    Values direct;
    for (const Sample& sample : profile.SamplesUnder("exact")) {
      const bool is_called =
          std::ranges::any_of(sample.frames, [&](const Frame& frame) {
            return frame.mapping_id != 0 &&
                   profile.mappings.at(frame.mapping_id).file.find("libffi") !=
                       std::string::npos;
          });
      if (is_called) direct += sample.values;
    }
    const double share = interval[0] == '1' ? 0 : 0.15;
    EXPECT_NEAR(direct.inuse_space, 1'600'000, share * 1'600'000) << interval;
    EXPECT_NEAR(direct.alloc_objects, 5000, share * 5000) << interval;
  }
}

TEST_F(PythonTest, FramesAreThoseOfItsOwnTracebacks) {
  const ProfiledRun run({.argv = {Python(), Source("frames.py")},
                         .environment = {{"HEAPSIFT_SAMPLE_BYTES", "32K"},
                                         {"HEAPSIFT_MAX_DEPTH", "256"}}});
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  std::map<pid_t, Profile> profiles;
  ASSERT_EQ(Lines(run.outcome().out).size(), 32);
  for (const std::string& line : Lines(run.outcome().out)) {
    pid_t pid = 0;
    int64_t size = 0;
    std::string expected;
    std::getline(std::istringstream(line) >> pid >> size >> std::ws, expected);
    if (!profiles.contains(pid))
      profiles[pid] = ReadExitProfile(run.directory(), pid);
    const auto sample = std::ranges::find(
        profiles[pid].samples, size,
        [](const Sample& one) { return one.values.inuse_space; });
    ASSERT_NE(sample, profiles[pid].samples.end()) << line;
    std::vector<std::string> callers;
    std::string order;
    for (const Frame& frame : sample->frames) {
      if (IsPython(frame))
        callers.push_back(frame.function + ":" + frame.file + ":" +
                          std::to_string(frame.line));
      order += frame.function + " ";
    }
    ASSERT_THAT(callers.at(0), testing::StartsWith("mark:"));
    EXPECT_EQ(absl::StrJoin(callers.begin() + 1, callers.end(), ";"), expected);
    EXPECT_THAT(order, Not(HasSubstr("_PyEval_EvalFrameDefault")));
    if (expected.starts_with("compare")) {
      EXPECT_THAT(order, ContainsRegex("ffi_call.* mark .*compare .*qsort.* "
                                       "ffi_call.* <module> .*Py_BytesMain"));
    }
  }
  for (const auto& [pid, profile] : profiles)
    EXPECT_THAT(profile.Comment("python stacks cut at a bad frame"), IsEmpty());
}

TEST_F(PythonTest, FollowsAnInterpreterThatIsLoadedLateAndUnloaded) {
  if (!std::filesystem::exists(Library())) GTEST_SKIP() << "no libpython";
  const Profile profile =
      ProfiledRun({.argv = Embedder(),
                   .environment = {{"PYTHONHOME", Ask("sys.prefix")}}})
          .ExitProfile();
  EXPECT_GT(profile.Under("embedded").alloc_space, 30 * kMebibyte);
  for (const Sample& sample : profile.SamplesUnder("embedded"))
    EXPECT_TRUE(sample.Has("RunScript"));
  EXPECT_EQ(profile.AtLeaf("main").inuse_space, 8 * kMebibyte);
  EXPECT_THAT(profile.Comment("python"), ContainsRegex("^3.[0-9]+$"));
}

TEST_F(PythonTest, AGrowingBufferIsNotCountedBesideItsOldSelf) {
  const Outcome outcome =
      Heapsift({"run", "--sample-bytes", "512K", "--fail-on-peak", "150M", "--",
                Python(), "-c", "b = bytearray(100 << 20); b.extend(b'x')"});
  EXPECT_TRUE(outcome.ok()) << outcome;
}

TEST_F(PythonTest, SaysThatMimallocHidesItsObjects) {
  const Command command = {
      .argv = {Python(), "-c", "kept = bytearray(9 << 20)"},
      .environment = {{"PYTHONMALLOC", "mimalloc"},
                      {"HEAPSIFT_SAMPLE_BYTES", "1"}}};
  if (!RunCommand(command).ok()) GTEST_SKIP() << "needs Python 3.13";
  EXPECT_THAT(ProfiledRun(command).ExitProfile().Comment("python"),
              HasSubstr("does not know"));
}

TEST_F(PythonTest, SaysWhenItsHookIsDisplaced) {
  if (!std::filesystem::exists(Library())) GTEST_SKIP() << "no libpython";
  std::vector<std::string> argv = Embedder();
  argv.emplace_back("displace");
  const ProfiledRun run(
      {.argv = argv, .environment = {{"PYTHONHOME", Ask("sys.prefix")}}});
  EXPECT_THAT(run.ExitProfile().Comment("python"), HasSubstr("displaced"));
}

TEST_F(PythonTest, TheVariableTurnsEachPartOff) {
  const Why frames(Start({Python(), Source("small.py"), "plain"},
                         {{"HEAPSIFT_PYTHON", "frames"}}));
  EXPECT_THAT(frames["answer"], ContainsRegex("own mappings.*chain .small.py"));
  EXPECT_THAT(frames.FactIds(), testing::Contains("python_trouble"));
  const Why off(Start({Python(), Source("small.py"), "plain"},
                      {{"HEAPSIFT_PYTHON", "off"}}));
  EXPECT_THAT(off.SitesUnder("chain"), IsEmpty());
}

TEST_F(RuntimeTest, APythonThatCannotBeReadKeepsItsNativeStacks) {
  const ProfiledRun run(
      {.argv = {Python(), "-c",
                "import ctypes, sysconfig; ctypes.CDLL(None).malloc(8 << 20); "
                "print(sysconfig.get_config_var('Py_GIL_DISABLED'))"}});
  const Profile profile = run.ExitProfile();
  const bool is_free_threaded = run.outcome().out == "1\n";
  EXPECT_GE(profile.Under("Py_BytesMain").inuse_space, 8 * kMebibyte);
  EXPECT_EQ(profile.SamplesUnder("<module>").empty(), is_free_threaded);
  EXPECT_EQ(
      profile.Comment("python").find("free-threaded") != std::string::npos,
      is_free_threaded);
}

TEST_F(PythonTest, GunicornsWorkersNameTheirLeak) {
  if (std::getenv("PYTHON") != nullptr)
    GTEST_SKIP() << "only Debian's Python has Flask";
  const int port = FreeLoopbackPort();
  std::filesystem::copy_file(Source("web_app.py"),
                             directory_.Path("web_app.py"));
  const Process server(Profiled(
      {.argv = {"gunicorn", "--workers=2", "--threads=4",
                "--bind=127.0.0.1:" + std::to_string(port), "web_app:app"}},
      directory_.path()));
  const auto get = [&] {
    const httplib::Result result = httplib::Client("127.0.0.1", port).Get("/");
    return result && result->status == 200;
  };
  ASSERT_TRUE(WaitUntil(get)) << server.err();
  for (int i = 0; i < 1500; ++i) ASSERT_TRUE(get());
  const Why why(server.pid(), {"--tree", "--no-dwarf"});
  EXPECT_EQ(why["processes"], 3);
  EXPECT_THAT(why["answer"], HasSubstr("(web_app.py:11)"));
  EXPECT_NEAR(why.Under("index"), 45 * kMebibyte, 20 * kMebibyte);
}

}  // namespace

}  // namespace heapsift::test

// Ruby's frames and pages. The variable RUBY names another interpreter than
// Debian's, and RUBY_STRESS_SECONDS lengthens the stress.

#include <httplib.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/harness/redis_server.h"
#include "tests/runtimes/runtime_test.h"

namespace heapsift::test {
namespace {

using testing::Contains;

std::string VariableOr(const char* name, const char* usual) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : usual;
}

std::string Ruby() { return VariableOr("RUBY", "/usr/bin/ruby"); }

std::string Ask(const std::string& expression) {
  return OutputOf(
      {.argv = {Ruby(), "-rrbconfig", "-e", "print " + expression}});
}

// It compiles nearly all that runs, where this build has YJIT.
Environment WithJit(Environment environment) {
  if (RunCommand({.argv = {Ruby(), "--yjit", "-e", "RubyVM::YJIT"}}).ok())
    environment["RUBYOPT"] = "--yjit --yjit-call-threshold=2";
  return environment;
}

bool IsRuby(const Frame& frame) {
  return frame.mapping_id == 0 && !frame.file.empty();
}

class RubyTest : public RuntimeTest {
 protected:
  void SetUp() override {
    if (Ask("RUBY_VERSION") < "3.1") GTEST_SKIP() << "too old to be read";
  }
  pid_t StartScript(const std::string& script, Environment environment = {}) {
    return Start({Ruby(), "-e", script + "; puts 1; $stdout.flush; sleep"},
                 std::move(environment));
  }
};

// Each FILE:LINE once, without what backtraces differ in from version to
// version: native methods, which repeat their caller's line, Ruby's built-in
// ones, and the frame under that of a rescue clause.
std::vector<std::string> LinesOf(const std::vector<Frame>& frames) {
  std::vector<std::string> lines;
  bool is_under_rescue = false;
  for (const Frame& frame : frames) {
    if (frame.file.starts_with("<internal:") ||
        std::exchange(is_under_rescue, frame.function.starts_with("rescue in")))
      continue;
    const std::string line = absl::StrCat(frame.file, ":", frame.line);
    if (frame.line != 0 && (lines.empty() || lines.back() != line))
      lines.push_back(line);
  }
  return lines;
}

class RubyFramesTest : public RubyTest,
                       public testing::WithParamInterface<bool> {};

TEST_P(RubyFramesTest, AreThoseOfItsOwnBacktraces) {
  const Environment environment = {{"HEAPSIFT_SAMPLE_BYTES", "16K"},
                                   {"HEAPSIFT_MAX_DEPTH", "256"},
                                   {"LANG", "C.UTF-8"}};
  Start({Ruby(), Source("frames.rb")},
        GetParam() ? WithJit(environment) : environment);
  ASSERT_TRUE(WaitUntil([&] {
    return process_->out().ends_with("{}\n") || !process_->Running();
  }));
  std::vector<std::string> lines = Lines(process_->out());
  lines.pop_back();
  ASSERT_EQ(lines.size(), 53) << process_->err();
  std::map<pid_t, Profile> profiles;
  for (const std::string& line : lines) {
    const auto probe = nlohmann::json::parse(line);
    SCOPED_TRACE(probe["name"]);
    const pid_t pid = probe["pid"];
    pid_ = std::to_string(pid);
    if (!profiles.contains(pid)) profiles[pid] = Dump();
    // With its NUL.
    const auto sample = std::ranges::find(
        profiles[pid].samples, probe["size"].get<int64_t>() + 1,
        [](const Sample& one) { return one.values.inuse_space; });
    ASSERT_NE(sample, profiles[pid].samples.end());
    std::vector<Frame> expected;
    for (const nlohmann::json& frame : probe["frames"])
      expected.push_back(
          {.function = frame[2], .file = frame[0], .line = frame[1]});
    std::vector<Frame> ours;
    std::string order;
    for (const Frame& frame : sample->frames) {
      if (IsRuby(frame)) ours.push_back(frame);
      order += IsRuby(frame) || frame.mapping_id == 0
                   ? frame.function
                   : profiles[pid].mappings[frame.mapping_id].file;
      order += ";";
    }
    EXPECT_EQ(LinesOf(ours), LinesOf(expected));
    // Newer backtraces put the class before the method.
    for (size_t i = 0; i < std::min<size_t>(ours.size(), 2); ++i)
      EXPECT_THAT(
          expected[i].function,
          testing::EndsWith(i == 0 ? "probe"
                                   : ours[i].function.substr(
                                         ours[i].function.rfind(' ') + 1)));
    EXPECT_THAT(order, ContainsRegex("^([^;]*ruby[^;]*;)+probe;"));
    EXPECT_THAT(order, Not(HasSubstr("[")));
    if (probe["name"] == "wide name") {
      EXPECT_THAT(order, HasSubstr(";keep;größe;<main>;"));
    }
    if (probe["name"] == "callback" && !GetParam()) {
      EXPECT_THAT(order,
                  ContainsRegex(";to_json;([^;]*generator.so;)+generate;"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RubyFramesTest, testing::Bool(),
                         [](const auto& with) {
                           return with.param ? "Compiled" : "Interpreted";
                         });

TEST_F(RubyTest, TotalsByLineAgreeWithObjectSpace) {
  constexpr double kInterval = 16 << 10;
  Start({Ruby(), Source("leaks.rb")}, {{"HEAPSIFT_SAMPLE_BYTES", "16K"}});
  std::map<std::string, double> sampled;
  for (const Sample& sample : Dump().samples) {
    const auto own =
        std::ranges::find(sample.frames, Source("leaks.rb"), &Frame::file);
    if (own != sample.frames.end())
      sampled[std::to_string(own->line)] +=
          static_cast<double>(sample.values.inuse_space);
  }
  int compared = 0;
  const auto traced = nlohmann::json::parse(process_->out());
  for (const auto& [line, bytes] : traced.items()) {
    if (bytes < 8 * kMebibyte) continue;
    EXPECT_NEAR(sampled[line], bytes,
                4.5 * std::sqrt(bytes.get<double>() * kInterval))
        << "line " << line;
    ++compared;
  }
  EXPECT_EQ(compared, 3);
}

// Before 3.3, the pc is then still at the start of the line.
TEST_F(RubyTest, ALiteralThatStartsItsLineCountsForThatLine) {
  StartScript(
      "def settings(number)\n"
      "  number += 1\n"
      "  { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6, g: 7, h: 8, i: 9, j: 10 }\n"
      "end\n"
      "def texts(number)\n"
      "  'x' * number\n"
      "  'short'\n"
      "end\n"
      "$kept = Array.new(30_000) { texts(900) && settings(1) }",
      {{"HEAPSIFT_SAMPLE_BYTES", "16K"}});
  std::map<int, double> by_line;
  for (const Sample& sample : Dump().samples) {
    const auto own = std::ranges::find_if(sample.frames, IsRuby);
    if (own != sample.frames.end() && own->file == "-e")
      by_line[own->line] += static_cast<double>(sample.values.alloc_space);
  }
  EXPECT_GT(by_line[3], 10e6);
  EXPECT_GT(by_line[6], 24e6);
  EXPECT_LT(by_line[2] + by_line[7], 1e6);
}

TEST_F(RubyTest, ACallThatAnotherFollowsCountsForItsOwnLine) {
  StartScript(
      R"(def big(*all) = ($kept << all; self); def small = self; public :big, :small
    eval("def chain\n self\n .big(#{'1,' * 2000})\n .small\n end", nil, 'chain.rb')
    $kept = []; 2000.times { chain })",
      {{"HEAPSIFT_SAMPLE_BYTES", "64K"}});
  EXPECT_THAT(Why(process_->pid())["answer"], HasSubstr("(chain.rb:3)"));
}

// Its frames and its lock are still in place when the VM is gone.
TEST_F(RubyTest, AForkedChildMayAllocateAfterItsShutdown) {
  Shell(R"(cc -shared -fPIC -x c -o late.so - <<END
    void* malloc(unsigned long);
    void Init_late(void) {}
    __attribute__((destructor)) void* Late(void) { return malloc(64 << 20); }
END)");
  const ProfiledRun run(
      {.argv = {Ruby(), "-r" + directory_.Path("late.so"), "-e",
                "[0, 1].each { |n| print Process.wait2(fork { n.times { "
                "[1].each.next } })[1].to_i }"}});
  EXPECT_EQ(run.outcome().out, "00") << run.outcome();
}

TEST_F(RubyTest, NoLineIsBlamedForWhatATransientHeapHandsOver) {
  const Why why(
      StartScript("def keep = $kept << Array.new(200, 0); def waste = "
                  "300.times { Object.new };"
                  "$kept = []; 40_000.times { keep; waste }"));
  const bool has_one = Ask("RUBY_VERSION") < "3.3";
  EXPECT_EQ(LeadOf(why["sites"][0]),
            has_one ? "rb_postponed_job_flush" : "keep")
      << why.Summary();
  EXPECT_EQ(std::ranges::count(why.FactIds(), "ruby_transient_heap") != 0,
            has_one);
}

TEST_F(RubyTest, ADeadProcessesBuffersAreNeitherPagesNorAReserve) {
  StartScript(
      "Warning[:experimental] = false;"
      "def buffer = IO::Buffer.new(128 << 10).tap { _1.clear(1) }; $kept = "
      "Array.new(1000) { buffer }");
  Kill();
  const Why why(process_->pid());
  EXPECT_THAT(why["answer"], ContainsRegex("of mappings, .* mapped by buffer"));
  EXPECT_THAT(why.FactIds(), testing::AllOf(Contains("ruby_mappings"),
                                            Not(Contains("ruby_heap"))));
}

TEST_F(RubyTest, PagesCountForTheLineThatMadeTheHeapGrow) {
  const pid_t pid = StartScript(
      "def chain = 2_000_000.times.inject(nil) { |rest, _| [rest] }\n"
      "$kept = chain");
  for (const bool is_dead : {false, true}) {
    if (is_dead) Kill();
    const Why why(pid);
    EXPECT_THAT(why["answer"], HasSubstr("block in chain (-e:1)"));
    // Each has a slot of 40 bytes.
    EXPECT_NEAR(why.Under("chain"), 80e6, 8e6) << why.Summary();
    EXPECT_THAT(why.FactIds(),
                testing::IsSupersetOf({"ruby_pages", "ruby_heap"}));
    EXPECT_THAT(Heapsift({"why", pid_}).err, Not(HasSubstr("dbgsym")));
  }
}

TEST_F(RubyTest, ItsStringsAreHeldByIt) {
  const Why why(StartScript("$kept = Array.new(20_000) { 'x' * 3000 }"));
  const nlohmann::json& site = why["sites"][0];
  EXPECT_EQ(LeadOf(site), "block in <main>");
  EXPECT_EQ(site["holders"][0]["path"], "Ruby") << why.Summary();
  EXPECT_GT(site["holders"][0]["bytes"], 0.99 * site["bytes"].get<double>());
  EXPECT_THAT(why.FactIds(), Contains("look_at_ruby_objects"));
}

TEST_F(RubyTest, WhatIsAllocatedWithoutTheLockKeepsItsNativeStack) {
  // zlib allocates a stream's window when it first inflates.
  const Why why(StartScript(
      "require 'zlib'; packed = Zlib.deflate('abc' * 999)[0..-6];"
      "$kept = Array.new(1000) { Zlib::Inflate.new.tap { _1 << packed } }",
      {{"HEAPSIFT_SAMPLE_BYTES", "32K"}}));
  EXPECT_THAT(why.FactIds(), Contains("ruby_lines_unread")) << why.Summary();
  const Profile profile = Dump();
  EXPECT_GT(profile.Under("inflate").inuse_space, 25e6);
  for (const Sample& sample : profile.SamplesUnder("inflate")) {
    // A collection takes the lock back.
    EXPECT_EQ(std::ranges::any_of(sample.frames, IsRuby),
              sample.Has("rb_thread_call_with_gvl"));
  }
  EXPECT_GT(
      std::stoi(profile.Comment(
          "ruby stacks kept native, as its frames were not safe to read")),
      500);
}

TEST_F(RubyTest, AProfileKeepsTheLanguageOfItsFrames) {
  // Only in Ruby does such a name mean that the code has no file.
  StartScript(
      "def own = eval(%q('x' * 90_000_000), nil, '(erb)'); $kept = own");
  Dump();
  const Why why(
      HeapsiftCommand({"why", "--json", directory_.Path("dumped.pb.gz")}));
  EXPECT_THAT(why["answer"], HasSubstr("own (-e:1)"));
  EXPECT_THAT(why.FactIds(), Contains("ruby_pages_left_out"));
}

TEST_F(RubyTest, FollowsAnInterpreterThatIsLoadedLate) {
  Shell("cc -O1 -pthread " + Source("ruby_embedder.c") + " -o embedder");
  const Why why(Start(
      {directory_.Path("embedder"),
       Ask("RbConfig::CONFIG.values_at('libdirname', 'LIBRUBY_SONAME').then { "
           "|at, name| File.join(RbConfig::CONFIG[at], name) }")}));
  EXPECT_EQ(LeadOf(why["sites"][0]), "embedded") << process_->err();
}

TEST_F(RubyTest, FollowsAnInterpreterThatIsAttachedTo) {
  const Process ruby(
      {.argv = {Ruby(), "-e",
                "def later = 'x' * 90_000_000; $stdout.sync = true;"
                "trap('USR1') { $kept = later; puts 2 }; puts 1; Thread.new { "
                "loop { sleep 0.05 } }.join"}});
  ASSERT_TRUE(WaitUntil([&] { return !ruby.out().empty(); }));
  const Outcome attached = Heapsift({"attach", std::to_string(ruby.pid())});
  ASSERT_TRUE(attached.ok()) << attached;
  ruby.Signal(SIGUSR1);
  ASSERT_TRUE(WaitUntil([&] { return ruby.out() == "1\n2\n"; }));
  EXPECT_EQ(LeadOf(Why(ruby.pid())["sites"][0]), "later");
}

TEST_F(RubyTest, TheVariableTurnsItOff) {
  const Why why(StartScript("def big = 'x' * 90_000_000; $kept = big",
                            {{"HEAPSIFT_RUBY", "off"}}));
  EXPECT_THAT(why.SitesUnder("big"), IsEmpty());
  EXPECT_THAT(why.FactIds(),
              testing::AllOf(Contains("ruby_trouble"),
                             Not(Contains("ruby_lines_unread"))));
}

TEST_F(RuntimeTest, RubyUnderStressGivesTheSameOutput) {
  const std::string seconds = VariableOr("RUBY_STRESS_SECONDS", "2");
  const Command plain = {.argv = {Ruby(), Source("stress.rb"), "0"},
                         .environment = WithJit({})};
  Command stressed = plain;
  stressed.argv.back() = seconds;
  stressed.environment["HEAPSIFT_SAMPLE_BYTES"] = "1";
  stressed.environment["HEAPSIFT_EXIT_PROFILES"] = "first";
  stressed.time_limit += std::chrono::seconds(std::stoi(seconds));
  const ProfiledRun run(stressed);
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(run.outcome().out, OutputOf(plain));
  EXPECT_THAT(run.outcome().out, testing::EndsWith(", [0, 0, 0]]\n"));
  EXPECT_EQ(run.outcome().err, "");
  const Profile profile = run.ExitProfile();
  const bool is_read = Ask("RUBY_VERSION") >= "3.1";
  EXPECT_EQ(profile.SamplesUnder("churn").empty(), !is_read);
  EXPECT_EQ(profile.Comment("ruby").find("not one that") == std::string::npos,
            is_read);
}

TEST_F(RubyTest, PumasWorkersNameTheirLeakAliveAndDead) {
  if (std::getenv("RUBY") != nullptr)
    GTEST_SKIP() << "only Debian's Ruby has puma";
  const int port = FreeLoopbackPort();
  const Process server(
      Profiled({.argv = {"puma", "--workers=2", "--threads=4:4",
                         "--environment=production",
                         absl::StrCat("--bind=tcp://127.0.0.1:", port),
                         Source("web_app.ru")}},
               directory_.path()));
  std::set<pid_t> workers;
  int requests = 0;
  const auto get = [&] {
    const httplib::Result result =
        httplib::Client("127.0.0.1", port).Get("/leak");
    if (!result || result->status != 200) return false;
    workers.insert(std::stoi(result->body));
    ++requests;
    return true;
  };
  ASSERT_TRUE(WaitUntil([&] { return get() && workers.size() == 2; }))
      << server.err();
  while (requests < 2000) ASSERT_TRUE(get());
  for (const bool is_dead : {false, true}) {
    if (is_dead) {
      kill(-server.pid(), SIGKILL);
      server.Wait();
    }
    const Why why(server.pid(), {"--tree"});
    EXPECT_EQ(why["processes"], 3);
    EXPECT_THAT(why["answer"], HasSubstr("remember (web_app.ru:10)"));
    // Up to one more string for each request is garbage that awaits a
    // collection.
    EXPECT_GT(why.Under("remember"), 0.65 * 50'000 * requests);
    EXPECT_LT(why.Under("remember"), 2.35 * 50'000 * requests);
  }
}

}  // namespace
}  // namespace heapsift::test

// libheapsift_tcmalloc.so: tcmalloc's own names, statistics and real programs.

#include <cstdint>
#include <string>

#include "tests/allocators/subjects.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using testing::ContainsRegex;

ProfiledRun RunStatistics(const std::string& scenario) {
  return RunSubject("statistics", RecordEverything(Preload(ReplacementPath())),
                    scenario);
}

TEST(ReplacementTest, CountsEveryTcEntryPointOnce) {
  const ProfiledRun run =
      RunSubject("tc_caller", RecordEverything(Preload(ReplacementPath())));
  EXPECT_EQ(run.outcome().err, "");
  ExpectPrintedTotals(run);
}

TEST(ReplacementTest, AgreesWithGperftoolsOnNewHandlersAndSizes) {
  const std::string expected = OutputOf({.argv = {Subject("tc_edges")}});
  ASSERT_THAT(expected, testing::HasSubstr("handler ran 2 times"));
  for (const std::string& library : {ReplacementPath(), ShimPath()}) {
    for (const char* interval : {"512K", "1", "0"}) {
      Environment environment = Preload(library);
      environment["HEAPSIFT_SAMPLE_BYTES"] = interval;
      const Outcome outcome = RunSubject("tc_edges", environment).outcome();
      EXPECT_TRUE(outcome.ok()) << outcome;
      EXPECT_EQ(outcome.out, expected) << library << " at " << interval;
    }
  }
}

TEST(ReplacementTest, StatisticsFollowTheHeap) {
  for (const char* scenario :
       {"mallinfo", "mallinfo2", "properties", "malloc_trim"}) {
    const ProfiledRun run = RunStatistics(scenario);
    EXPECT_TRUE(run.outcome().ok()) << scenario << ": " << run.outcome();
  }
}

// The program holds 64 MiB, which is 67108864 bytes, and a little more.
TEST(ReplacementTest, MallocStatsPrintsTheBytesInUse) {
  EXPECT_THAT(RunStatistics("malloc_stats").outcome().err,
              ContainsRegex(" 67[0-9]{6} [^\n]*in use by application"));
}

TEST(ReplacementTest, MallocInfoIsXmlWithTheSizeOfTheHeap) {
  const ProfiledRun run = RunStatistics("malloc_info");
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  // As with glibc, what is in use is what the system gave, less what is free.
  constexpr char kBytesInUse[] = R"(
import sys, xml.etree.ElementTree as tree
root = tree.fromstring(sys.argv[1])
size = lambda path: sum(int(node.get("size")) for node in root.findall(path))
print(size("system[@type='current']") + size("total[@type='mmap']")
      - size("total[@type='fast']") - size("total[@type='rest']"))
)";
  EXPECT_NEAR(std::stod(OutputOf({.argv = {"/usr/bin/python3", "-c",
                                           kBytesInUse, run.outcome().out}})),
              64 << 20, 1 << 20)
      << run.outcome().out;
}

TEST(ReplacementTest, RunsRedis) {
  const ScratchDirectory directory;
  const RedisServer redis(
      Profiled({.argv = {}, .environment = Preload(ReplacementPath())},
               directory.path()));
  constexpr int64_t kValueSize = 8000;
  redis.Benchmark({"-t", "set,get", "-n", "10000", "-r", "1000000", "-P", "16",
                   "-d", std::to_string(kValueSize)});
  const int64_t bytes = std::stoll(redis.Call({"dbsize"})) * kValueSize;
  EXPECT_EQ(redis.Call({"set", "greeting", "hello"}), "OK");
  EXPECT_EQ(redis.Call({"append", "greeting", " again"}), "11");
  EXPECT_EQ(redis.Call({"get", "greeting"}), "hello again");
  // These two go to jemalloc's mallctl.
  EXPECT_EQ(redis.Call({"memory", "purge"}), "OK");
  EXPECT_THAT(redis.Call({"info", "memory"}),
              ContainsRegex("used_memory:[0-9]{8}"));
  const Outcome outcome = redis.Stop();
  ASSERT_TRUE(outcome.ok()) << outcome;
  if (RedisCallsMallocx()) {
    EXPECT_THAT(outcome.err, testing::HasSubstr("stays on jemalloc"));
    return;
  }
  EXPECT_EQ(outcome.err, "");

  const Profile profile = ReadExitProfile(directory.path(), outcome.pid);
  EXPECT_EQ(profile.Under("[unwind failed]"), Values());
  // About 150 samples, so this is six standard errors.
  EXPECT_NEAR(profile.Under("processMultibulkBuffer").inuse_space, bytes,
              bytes / 2.0);
}

TEST(ReplacementTest, RunsPython) {
  constexpr char kScript[] = R"(
import concurrent.futures, hashlib, json, os, subprocess
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    kept = list(pool.map(bytearray, [100000] * 1000))
if os.fork() == 0:
    os._exit(len(json.dumps(list(range(10000)))) % 100)
print(os.wait()[1], hashlib.sha256(b"".join(kept[:10])).hexdigest())
print(subprocess.run(["echo", "child"], capture_output=True).stdout)
)";
  Command python = {.argv = {"/usr/bin/python3", "-c", kScript}};
  const std::string expected = OutputOf(python);
  python.environment = Preload(ReplacementPath());
  python.environment["PYTHONMALLOC"] = "malloc";
  const ProfiledRun run(python);
  EXPECT_EQ(run.outcome().out, expected);
  EXPECT_EQ(run.outcome().err, "");
  const Profile profile = run.ExitProfile();
  EXPECT_EQ(profile.Under("[unwind failed]"), Values());
  // The byte arrays alone are 100 MB.
  EXPECT_GT(profile.Under("_WorkItem.run").alloc_space, 60'000'000);
}

}  // namespace
}  // namespace heapsift::test

// Debian's own programs run unchanged under the shim, and pprof reads what
// they write.

#include <algorithm>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/allocators.h"
#include "tests/harness/profiled_run.h"
#include "tests/harness/redis_server.h"

namespace heapsift::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

void ExpectCompleteStacks(const Profile& profile) {
  EXPECT_GT(profile.Total().alloc_space, 0);
  EXPECT_EQ(profile.Under("[unwind failed]"), Values());
}

// Whether `functions` appear in the stack in this order, from the leaf down.
bool HasInOrder(const Sample& sample,
                const std::vector<std::string>& functions) {
  const std::vector<std::string> stack = sample.Functions();
  auto position = stack.begin();
  for (const std::string& function : functions) {
    position = std::find(position, stack.end(), function);
  }
  return position != stack.end();
}

TEST(RealProgramsTest, Redis) {
  const ScratchDirectory directory;
  const RedisServer redis(Profiled({.argv = {}}, directory.path()));
  constexpr int64_t kValueSize = 4000;
  redis.Benchmark({"-t", "set,get", "-n", "20000", "-r", "1000000", "-P", "16",
                   "-d", std::to_string(kValueSize)});
  const int64_t keys = std::stoll(redis.Call({"dbsize"}));
  EXPECT_GT(keys, 19'000);
  EXPECT_EQ(redis.Call({"set", "greeting", "hello"}), "OK");
  EXPECT_EQ(redis.Call({"get", "greeting"}), "hello");
  const Outcome outcome = redis.Stop();
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(outcome.err, "");

  const Profile profile = ReadExitProfile(directory.path(), outcome.pid);
  ExpectCompleteStacks(profile);
  Values values;
  for (const Sample& sample : profile.samples) {
    if (HasInOrder(sample,
                   {"zmalloc_usable", "processMultibulkBuffer", "main"})) {
      EXPECT_EQ(sample.frames[0].function, "zmalloc_usable");
      values += sample.values;
    }
  }
  // About 150 samples, so this is six standard errors.
  EXPECT_NEAR(values.inuse_space, keys * kValueSize, keys * kValueSize / 2.0);
}

constexpr char kPythonScript[] = R"(
import hashlib, json, subprocess, threading
kept = []
def work():
    kept.extend(bytearray(10000) for _ in range(2500))
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
text = json.dumps({str(i): [i] * 5 for i in range(20000)})
print(len(kept), hashlib.sha256(text.encode()).hexdigest())
print(subprocess.run(["echo", "child"], capture_output=True).stdout)
)";

TEST(RealProgramsTest, Python) {
  Command python = {.argv = {"/usr/bin/python3", "-c", kPythonScript}};
  const std::string expected = OutputOf(python);
  for (const char* interval : {"512K", "1"}) {
    SCOPED_TRACE(interval);
    python.environment = {{"PYTHONMALLOC", "malloc"},
                          {"HEAPSIFT_SAMPLE_BYTES", interval}};
    const ProfiledRun run(python);
    EXPECT_EQ(run.outcome().out, expected);
    EXPECT_EQ(run.outcome().err, "");
    const Profile profile = run.ExitProfile();
    ExpectCompleteStacks(profile);
    // The byte arrays alone are 100 MB.
    EXPECT_GT(profile.Under("work").alloc_space, 60'000'000);
  }
}

TEST(RealProgramsTest, Compiler) {
  const ScratchDirectory sources;
  WriteFile(sources.Path("count.cc"), R"(
#include <map>
#include <string>
int Count(std::map<std::string, int>& words) { return ++words["word"]; }
)");
  const auto compile_to = [&](const std::string& object) {
    return Command{.argv = {"g++", "-O2", "-c", sources.Path("count.cc"), "-o",
                            sources.Path(object)}};
  };
  OutputOf(compile_to("plain.o"));
  const ProfiledRun run(compile_to("profiled.o"));
  ASSERT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(run.outcome().err, "");
  EXPECT_TRUE(ReadFile(sources.Path("plain.o")) ==
              ReadFile(sources.Path("profiled.o")));

  // The driver executes the compiler proper, which writes a file of its own.
  const std::vector<std::string> paths = FindProfiles(run.directory());
  EXPECT_THAT(paths, Contains(HasSubstr("/cc1plus.")));
  for (const std::string& path : paths) {
    SCOPED_TRACE(path);
    const Profile profile = ReadProfile(path);
    ExpectCompleteStacks(profile);
    if (path.find("/cc1plus.") != std::string::npos) {
      EXPECT_GT(profile.Under("main").alloc_space, 1'000'000);
    }
  }
}

}  // namespace
}  // namespace heapsift::test

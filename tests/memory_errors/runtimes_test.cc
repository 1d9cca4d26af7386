// Real programs run correct workloads with every block guarded and no report.

#include <string>
#include <vector>

#include "tests/harness/redis_server.h"
#include "tests/memory_errors/library_test.h"

namespace heapsift::test {
namespace {

class RuntimesTest : public LibraryTest {
 protected:
  static Command Guarded(const std::vector<std::string>& argv) {
    return {.argv = argv, .environment = WithLibrary(GuardEverything())};
  }

  // Guards that stay off would say so on stderr.
  static void ExpectOutput(const std::vector<std::string>& argv,
                           const std::string& expected) {
    const ProfiledRun run(Guarded(argv));
    ExpectSilentSuccess(run.outcome());
    EXPECT_EQ(run.outcome().out, expected);
  }
};

TEST_P(RuntimesTest, Python) {
  constexpr char kScript[] = R"(
import json, subprocess, threading, zlib
sizes = []
def work():
    text = json.dumps({str(i): [i] * 5 for i in range(2000)}).encode()
    sizes.append(len(json.loads(zlib.decompress(zlib.compress(text)))))
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(sum(sizes), subprocess.check_output(["echo", "child"], text=True), end="")
)";
  // With malloc, start-up's small objects can fill the pool.
  for (const char* setting : {"PYTHONMALLOC=pymalloc", "PYTHONMALLOC=malloc"}) {
    ExpectOutput({"env", setting, "/usr/bin/python3", "-X", "faulthandler",
                  "-c", kScript},
                 "8000 child\n");
  }
}

TEST_P(RuntimesTest, Redis) {
  const ScratchDirectory directory;
  Command launcher = Guarded({});
  if (GetParam() != "shim" && RedisCallsMallocx()) {
    GTEST_SKIP() << "this Redis stays on jemalloc, without guards";
  }
  const RedisServer redis(Profiled(launcher, directory.path()));
  redis.Benchmark({"-t", "set,get,lpush,lpop,sadd,hset", "-n", "2000", "-r",
                   "500", "-P", "16", "-c", "4", "-d", "101"});
  EXPECT_EQ(redis.Call({"eval", "return string.rep('ab', 2)", "0"}), "abab");
  EXPECT_EQ(redis.Call({"save"}), "OK");
  EXPECT_EQ(redis.Call({"flushall"}), "OK");
  ExpectSilentSuccess(redis.Stop());
}

// V8 leaves WebAssembly's bounds checks to its SIGSEGV handler.
TEST_P(RuntimesTest, NodeWithWebAssemblyTraps) {
  ExpectOutput({"node", "-e", R"(
// One page of memory, and f(address), which loads from it.
const bytes = Uint8Array.of(
    0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 127, 1, 127, 3, 2, 1, 0,
    5, 3, 1, 0, 1, 7, 5, 1, 1, 102, 0, 0, 10, 9, 1, 7, 0, 32, 0, 40, 2, 0, 11);
const {f} = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
let traps = 0;
for (let i = 0; i < 200; i++) {
  try {
    f(i % 2 ? 1 << 20 : 0);
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) traps++;
  }
}
const zlib = require('zlib');
zlib.gzip('x'.repeat(50000), (_, packed) =>
    console.log(traps, zlib.gunzipSync(packed).length));
)"},
               "100 50000\n");
}

// HotSpot leaves null checks and stack overflows to its SIGSEGV handler.
TEST_P(RuntimesTest, JavaWithNullChecks) {
  const ScratchDirectory sources;
  WriteFile(sources.Path("Nulls.java"), R"(
public class Nulls {
  static int length(int[] array) { return array.length; }
  static int recurse() { return recurse() + 1; }
  public static void main(String[] arguments) {
    int caught = 0;
    for (int i = 1; i <= 200000; i++) {
      try {
        length(i % 2000 == 0 ? null : new int[4]);
      } catch (NullPointerException e) {
        caught++;
      }
    }
    try {
      recurse();
    } catch (StackOverflowError e) {
      caught++;
    }
    System.gc();
    System.out.println(caught);
  }
}
)");
  ExpectOutput({"java", "-Xmx128m", sources.Path("Nulls.java")}, "101\n");
}

INSTANTIATE_FOR_LIBRARIES(RuntimesTest);

}  // namespace
}  // namespace heapsift::test

// `cfi` and libgcc see the same stacks in real programs.
//
// The full run compares over a million stacks:
//   bazel test //tests/differential:differential_test
//       --test_env=DIFFERENTIAL_FULL=1 --test_timeout=300 --test_output=all

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/differential/tally.h"
#include "tests/harness/emulator.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"
#include "tests/harness/redis_server.h"

namespace heapsift::differential {
namespace {

bool IsFullRun() { return std::getenv("DIFFERENTIAL_FULL") != nullptr; }

std::string Scaled(int amount) {
  return std::to_string(IsFullRun() ? 10 * amount : amount);
}

void Print(const Tally& tally, uint64_t total) {
  std::cout << total << " stacks, " << tally.frames << " frames; "
            << tally.stacks_through_signals << " stacks through signals, "
            << tally.stacks_through_plugins << " through plugins\n";
  for (int verdict = 0; verdict < kVerdictCount; ++verdict) {
    if (tally.stacks[verdict] == 0) continue;
    std::cout << "  " << tally.stacks[verdict] << ": " << kVerdictNames[verdict]
              << "\n";
    for (const char* example : tally.examples[verdict]) {
      if (*example != '\0') std::cout << "    " << example << "\n";
    }
  }
}

class DifferentialTest : public testing::Test {
 protected:
  DifferentialTest() {
    test::WriteFile(tally_path_, std::string(sizeof(Tally), '\0'));
  }

  test::Command Compared(const std::vector<std::string>& argv) const {
    return {.argv = argv,
            .environment = {{"LD_PRELOAD",
                             test::Runfile("tests/differential/libcompare.so")},
                            {kTallyVariable, tally_path_}},
            .directory = directory_.path()};
  }

  Tally ExpectAgreement() const {
    Tally tally;
    std::memcpy(&tally, test::ReadFile(tally_path_).data(), sizeof tally);
    const uint64_t total = std::accumulate(std::begin(tally.stacks),
                                           std::end(tally.stacks), uint64_t{0});
    Print(tally, total);
    EXPECT_GE(total, IsFullRun() ? 250'000 : 25'000);
    // At least 99.99% agree.
    const uint64_t excused =
        tally.stacks[kLibgccStopsInStub] + tally.stacks[kInsideThrow];
    EXPECT_LE(total - tally.stacks[kAgree] - excused, total / 10'000);
    EXPECT_LE(tally.stacks[kLibgccStopsInStub], total / 5);
    EXPECT_LE(tally.stacks[kInsideThrow], total / 100);
    return tally;
  }

  const test::ScratchDirectory directory_;
  const std::string tally_path_ = directory_.Path("tally");
};

constexpr char kPythonScript[] = R"script(
import ctypes, decimal, json, lzma, sqlite3, sys, threading
libc = ctypes.CDLL(None)
@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def through_libffi(left, right): return len(str(left)) - len(str(right))
def root(n): return str(decimal.Decimal(n).sqrt())
def work():
    database = sqlite3.connect(":memory:")
    database.create_function("root", 1, root)
    database.execute("create table t (n, text)")
    for n in range(int(sys.argv[1])):
        database.execute("insert into t values (?, root(?))", (n, n))
        rows = list(database.execute("select * from t order by text limit 3"))
        text = json.dumps(json.loads(json.dumps({"rows": rows})), indent=1)
        lzma.decompress(lzma.compress(text.encode(), preset=0))
        libc.qsort((ctypes.c_int * 4)(), 4, 4, through_libffi)
thread = threading.Thread(target=work)
thread.start()
work()
thread.join()
)script";

TEST_F(DifferentialTest, Python) {
  test::Command python =
      Compared({"/usr/bin/python3", "-c", kPythonScript, Scaled(80)});
  python.environment["PYTHONMALLOC"] = "malloc";
  test::OutputOf(python);
  EXPECT_GT(ExpectAgreement().stacks_through_plugins, 5'000);
}

TEST_F(DifferentialTest, Compiler) {
  test::WriteFile(directory_.Path("source.cc"), IsFullRun() ? R"(
#include <map>
#include <sstream>
std::map<std::string, int> Count(std::istringstream& text) {
  std::map<std::string, int> counts;
  for (std::string word; text >> word;) ++counts[word];
  return counts;
}
)"
                                                            : R"(
#include <vector>
void Append(std::vector<int>& numbers) { numbers.push_back(1); }
)");
  test::OutputOf(Compared({"g++", "-O2", "-g", "-c", "source.cc"}));
  ExpectAgreement();
}

TEST_F(DifferentialTest, Redis) {
  const test::RedisServer redis(Compared({}));
  redis.Benchmark({"-t", "set,get,lpush,sadd,hset,zadd,mset", "-n", Scaled(600),
                   "-r", "100000", "-P", "8"});
  EXPECT_EQ(redis.Call({"eval", "return redis.call('set', 'k', 'v')", "0"}),
            "OK");
  EXPECT_EQ(redis.Call({"save"}), "OK");
  const test::Outcome outcome = redis.Stop();
  ASSERT_TRUE(outcome.ok()) << outcome;
  ExpectAgreement();
}

TEST_F(DifferentialTest, ExceptionsThreadsAndSignals) {
  // An emulator can take longer than the shorter pause to leave a handler.
  test::Command command =
      Compared({test::Runfile("tests/differential/interrupted"), Scaled(1500),
                test::SubjectsAreEmulated() ? "2000" : "100"});
  // On aarch64, the table of glibc's lazy binder misleads both.
  if (test::SubjectsAreAarch64()) command.environment["LD_BIND_NOW"] = "1";
  if (test::SubjectsAreEmulated()) command.time_limit *= 5;
  test::OutputOf(command);
  // Raised signals account for about 1,000 in the short run.
  EXPECT_GT(ExpectAgreement().stacks_through_signals, 1'200);
}

}  // namespace
}  // namespace heapsift::differential

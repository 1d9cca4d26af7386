#include "benchmarks/real_programs.h"

#include "tests/harness/files.h"

namespace heapsift {
namespace {

// What a web service does: build records, serialise, parse, index and render.
constexpr char kPythonScript[] = R"(
import collections, json, random, re, sys
random.seed(1)
words = ["".join(random.choices("abcdefghij", k=3 + i % 7)) for i in range(500)]
cache = collections.OrderedDict()
counts = collections.Counter()
for request in range(int(sys.argv[1])):
    orders = [{"id": request * 50 + i, "price": random.random() * 100,
               "note": " ".join(random.choices(words, k=8))} for i in range(50)]
    orders = json.loads(json.dumps(orders))
    orders.sort(key=lambda order: order["price"])
    page = "\n".join(f"<li>{o['id']}: {o['note'].title()} {o['price']:.2f}</li>"
                     for o in orders)
    counts.update(re.findall(r"[A-Z]\w+", page))
    cache[request] = (orders, page.encode())
    if len(cache) > 200:
        cache.popitem(last=False)
)";

constexpr char kCxxSource[] = R"(
#include <algorithm>
#include <map>
#include <vector>
int Total(std::vector<int> keys) {
  std::stable_sort(keys.begin(), keys.end());
  std::map<int, std::vector<int>> groups;
  for (int key : keys) groups[key % 7].push_back(key);
  int total = 0;
  for (const auto& [key, group] : groups) total += key * group.size();
  return total;
}
)";
constexpr char kQuickCxxSource[] = "#include <utility>\n";

Trial Python(const Configuration& configuration, const Settings& settings) {
  Configuration python = configuration;
  python.environment.insert({{"PYTHONMALLOC", "malloc"},
                             {"HEAPSIFT_PYTHON", "off"},
                             {"PYTHONHASHSEED", "0"}});
  return RunProgram(python, {"/usr/bin/python3", "-c", kPythonScript,
                             std::to_string(settings.Work(300))});
}

Trial Redis(const Configuration& configuration, const Settings& settings) {
  // With one client, the server's batches do not depend on timing.
  // redis-benchmark may abort unless -n is a multiple of -P.
  return RunRedis(configuration,
                  {"-q", "-c", "1", "-P", "50", "-r", "100000", "-d", "100",
                   "-n", std::to_string(settings.Work(12'000)), "-t",
                   "set,get,lpush,lpop,sadd,hset,zadd"});
}

Trial Compiler(const Configuration& configuration, const Settings& settings) {
  const test::ScratchDirectory directory;
  const std::string source = directory.Path("source.cc");
  test::WriteFile(source, settings.quick ? kQuickCxxSource : kCxxSource);
  std::vector<std::string> argv = {"g++", "-O2", "-frandom-seed=1", "-c"};
  argv.insert(argv.end(), (settings.scale + 1) / 2, source);
  return RunProgram(configuration, argv);
}

Trial RocksDb(const Configuration& configuration, const Settings& settings) {
  // The small buffer makes it flush, so that reads go through table files.
  return RunProgram(
      configuration,
      {"db_bench", "--benchmarks=fillrandom,flush,readrandom,readseq",
       "--db=db", "--seed=1", "--write_buffer_size=4194304",
       "--progress_reports=false",
       "--num=" + std::to_string(settings.Work(60'000))});
}

}  // namespace

const char* PythonScript() { return kPythonScript; }

std::vector<RealProgram> RealPrograms() {
  return {{"python", Python},
          {"redis", Redis},
          {"g++", Compiler},
          {"db_bench", RocksDb}};
}

std::vector<RealProgram> ChosenPrograms(const Settings& settings) {
  std::vector<RealProgram> programs = RealPrograms();
  std::erase_if(programs, [&](const RealProgram& program) {
    return !settings.program.empty() && program.name != settings.program;
  });
  return programs;
}

}  // namespace heapsift

#include "benchmarks/real_programs.h"

#include "absl/strings/str_format.h"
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

// Builds, sorts and renders records, and keeps the latest pages. With a second
// argument, each of that many further requests is served by a child.
constexpr char kPerlScript[] = R"(
sub render {
  my @rows = map { { id => $_, name => "user-$_-$_[0]",
                     tags => [split /,/, "a,b,c,$_"] } } 1 .. 200;
  my $page = join "\n", map { "$_->{id}: \u$_->{name} @{$_->{tags}}" }
                        sort { $a->{name} cmp $b->{name} } @rows;
  $names++ while $page =~ /User-(\d+)/g;
  return [\@rows, $page];
}
$cache{$_ % 200} = render($_) for 1 .. $ARGV[0];
for my $request (1 .. $ARGV[1]) {
  if (fork == 0) { @pages = map { render($_) } 1 .. 5; POSIX::_exit(0) }
  wait;
}
)";

constexpr char kSql[] = R"(
CREATE TABLE users(id INTEGER PRIMARY KEY, name TEXT, team INT);
WITH RECURSIVE counter(i) AS
  (SELECT 1 UNION ALL SELECT i + 1 FROM counter WHERE i < %d)
INSERT INTO users SELECT i, 'user-' || (i * 2654435761 %% 1000003), i %% 997
  FROM counter;
CREATE INDEX by_name ON users(name);
SELECT sum(length(names))
  FROM (SELECT group_concat(upper(name)) AS names FROM users GROUP BY team);
SELECT count(*) FROM users a JOIN users b USING (name) WHERE name LIKE '%%1%%';
UPDATE users SET name = replace(name, 'user', 'customer') WHERE id %% 3 = 0;
)";

constexpr char kJqFilter[] = R"jq(
[range(%d) | {id: ., name: "user-\(.)", team: (. %% 997), tags: ["a", "\(.)"]}]
| tojson | fromjson | group_by(.team)
| map({team: .[0].team, names: (map(.name) | sort | join(","))}) | length
)jq";

// The last command alone has a heap that is worth a ledger.
constexpr char kShellLoop[] = R"(
seq 200 >lines
for _ in $(seq "$0"); do
  /bin/true; ls /; cat lines; sort lines; grep -c 1 lines; sed s/1/2/ lines
done >/dev/null
dd if=/dev/zero of=/dev/null bs=8M count=1 status=none
)";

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

Trial Sqlite(const Configuration& configuration, const Settings& settings) {
  return RunProgram(configuration,
                    {"sqlite3", ":memory:",
                     absl::StrFormat(kSql, 100'000 + settings.Work(30'000))});
}

Trial Jq(const Configuration& configuration, const Settings& settings) {
  return RunProgram(
      configuration,
      {"jq", "-n", absl::StrFormat(kJqFilter, 10'000 + settings.Work(15'000))});
}

Trial RunPerl(Configuration configuration, int requests, int children) {
  configuration.environment["PERL_HASH_SEED"] = "0";
  return RunProgram(configuration,
                    {"perl", "-mPOSIX", "-e", kPerlScript,
                     std::to_string(200 + requests), std::to_string(children)});
}

Trial Perl(const Configuration& configuration, const Settings& settings) {
  return RunPerl(configuration, settings.Work(250), 0);
}

Trial ForkForEachRequest(const Configuration& configuration,
                         const Settings& settings) {
  return RunPerl(configuration, 0, settings.Work(20));
}

Trial ShortProcesses(const Configuration& configuration,
                     const Settings& settings) {
  return RunProgram(configuration, {"sh", "-c", kShellLoop,
                                    std::to_string(1 + settings.Work(4))});
}

}  // namespace

const char* PythonScript() { return kPythonScript; }

std::vector<RealProgram> RealPrograms() {
  return {{"python", Python},
          {"redis", Redis},
          {"g++", Compiler},
          {"db_bench", RocksDb},
          {"sqlite", Sqlite},
          {"jq", Jq},
          {"perl", Perl},
          {"short-processes", ShortProcesses},
          {"fork-per-request", ForkForEachRequest}};
}

std::vector<RealProgram> ChosenPrograms(const Settings& settings) {
  std::vector<RealProgram> programs = RealPrograms();
  std::erase_if(programs, [&](const RealProgram& program) {
    return !settings.program.empty() && program.name != settings.program;
  });
  return programs;
}

}  // namespace heapsift

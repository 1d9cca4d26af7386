// Which frame names a site. This covers symbols/origins and symbols/roles too,
// since what they decide shows only here.

#include "cli/analysis/lead.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using Stack = std::vector<std::string>;

std::string Python(const std::string& function, const std::string& file) {
  return absl::StrCat(function, "|", file, ":3|py");
}
std::string Installed(const std::string& function, const std::string& file) {
  return Python(function, "/venv/lib/python3.11/site-packages/" + file);
}

const std::string kImport =
    Python("_find_and_load", "<frozen importlib._bootstrap>");
const std::string kByName =
    Python("import_module", "/usr/lib/python3.11/importlib/__init__.py");
const std::string kJson =
    Python("loads", "/usr/lib/python3.11/json/__init__.py");
const std::string kConsoleScript = Python("<module>", "/venv/bin/shop");
const std::string kOwnBody = Python("<module>", "/srv/job.py");
const std::string kServer = Installed("handle", "gunicorn/sync.py");
const std::string kView = Installed("view", "shop/views.py");
const std::string kClient = Installed("get", "requests/api.py");

std::string Ruby(const std::string& function, const std::string& file) {
  return absl::StrCat(function, "|", file, ":3|rb");
}

const std::string kGem =
    Ruby("query",
         "/app/vendor/bundle/ruby/3.3.0/gems/pg-1.5.4-x86_64-linux/lib/pg.rb");
const std::string kSet = Ruby("add", "/usr/local/lib/ruby/3.3.0/set.rb");

struct Case {
  const char* name;
  const char* lead;  // Of the first stack.
  std::vector<Stack> stacks;
};

TEST(LeadTest, ChoosesByEvidence) {
  const std::vector<Case> cases = {
      {"libc", "Load", {{"strdup||libc.so.6", "Load"}}},
      {"std", "Load", {{"_ZNSt6vectorIiSaIiEE7reserveEm", "Load"}}},
      {"a header of std",
       "Load",
       {{"_M_create|/usr/include/c++/12/bits/string.tcc:1", "Load"}}},
      {"an operator new of its own", "Load", {{"_Znwm", "Load"}}},
      {"C++ in core", "core::Cache::Load", {{"_ZN4core5Cache4LoadEv", "main"}}},
      {"C++ in alloc",
       "alloc::Cache::Load",
       {{"_ZN5alloc5Cache4LoadEv", "main"}}},
      {"Rust's alloc",
       "app::load",
       {{"_ZN5alloc3vec4push17h0123456789abcdefE",
         "_ZN3app4load17h0123456789abcdefE"}}},
      {"Go's runtime",
       "main.leak",
       {{"_cgo_a_Cfunc__Cmalloc", "runtime.cgocall", "main.leak"}}},
      {"Go's library",
       "main.read",
       {{"bytes.growSlice|/usr/lib/go/src/bytes/buffer.go:1",
         "main.read|/app/main.go:1"}}},
      {"C called runtime", "runtime.part.0", {{"runtime.part.0", "main"}}},
      {"Java",
       "app.Cache.load",
       {{"Unsafe_AllocateMemory0||libjvm.so", "java.nio.Bits.reserve||jit",
         "app.Cache.load||jit"}}},
      {"JavaScript",
       "upload",
       {{"alloc|node:buffer:1|jit", "put|/a/node_modules/lru/i.js:1|jit",
         "upload|/a/app.js:1|jit"}}},

      {"a word in a name", "session_alloc", {{"session_alloc", "main"}}},
      {"a site of malloc", "malloc_leak", {{"malloc_leak", "main"}}},
      {"named after malloc", "Copy", {{"zmalloc_usable", "Copy", "main"}}},
      {"three callers", "Fill", {{"Fill", "A"}, {"Fill", "B"}, {"Fill", "C"}}},
      {"many callers",
       "A",
       {{"Grab", "A"}, {"Grab", "B"}, {"Grab", "C"}, {"Grab", "D"}}},
      {"no names",
       "app+0x1",
       {{"?|1", "?|2"}, {"?|1", "?|3"}, {"?|1", "?|4"}, {"?|1", "?|5"}}},
      {"recursion",
       "Walk",
       {{"Walk|w.c:1", "Walk|w.c:2", "Walk|w.c:3", "Walk|w.c:4", "Walk|w.c:5",
         "main"}}},
      {"a JIT's addresses",
       "Inflate",
       {{"Inflate", "?|1|jit"},
        {"Inflate", "?|2|jit"},
        {"Inflate", "?|3|jit"},
        {"Inflate", "?|4|jit"}}},
      {"one size under a busy caller",
       "Open",
       {{"Open", "Serve", "A"},
        {"Open", "Serve", "B"},
        {"Open", "Serve", "C"},
        {"Open", "Serve", "D"}}},

      {"Ruby's libraries",
       "index",
       {{"?||libruby.so.3.3", Ruby("times", "<internal:numeric>"),
         Ruby("made", "(eval at a.rb:1)"), kSet, kGem,
         Ruby("call", "/usr/lib/ruby/vendor_ruby/rack.rb"),
         Ruby("run", "/b/bundler/gems/rails-f00d/lib/rails.rb"),
         Ruby("index", "/app/users.rb")}}},
      {"a project's own gems",
       "own",
       {{kSet, Ruby("own", "/app/gems/billing-core/lib/a.rb"),
         Ruby("index", "/app/users.rb")}}},
      {"a project's lib/ruby",
       "own",
       {{Ruby("own", "/app/lib/ruby/parser.rb"),
         Ruby("index", "/app/users.rb")}}},
      {"a binstub",
       "query",
       {{kSet, kGem, Ruby("<top (required)>", "bin/rails"),
         Ruby("<main>", "/usr/bin/bundle")}}},
      {"a template",
       "render",
       {{kGem, Ruby("render", "/app/views/a.html.erb")}}},

      {"own code", "<module>", {{kJson, kClient, kOwnBody}}},
      {"a console script", "view", {{kJson, kView, kServer, kConsoleScript}}},
      {"a script that calls main",
       "view",
       {{kView, Installed("main", "shop/cli.py"), kOwnBody}}},
      {"a script in bin with code of its own",
       "work",
       {{kClient, Python("work", "/usr/bin/tool"),
         Python("<module>", "/usr/bin/tool")}}},
      {"a dependency",
       "view",
       {{kClient, kView, kServer, kConsoleScript},
        {Installed("<module>", "requests/__init__.py"), kImport,
         Installed("<module>", "shop/views.py"), kImport, kByName, kServer,
         kConsoleScript}}},
      {"a server",
       "get",
       {{kClient, kServer, kConsoleScript},
        {Installed("<module>", "requests/__init__.py"), kImport,
         Installed("<module>", "shop/views.py"), kImport, kByName, kServer,
         kConsoleScript}}},
      {"a bundle",
       "keep",
       {{Python("raw_decode", "json/decoder.py"),
         Python("get", "requests/api.py"), Python("keep", "app.py")}}},
      {"generated code",
       "track",
       {{Python("<lambda>", "<string>"), Python("track", "/a.py"), kOwnBody}}},
      {"generated for a package",
       "view",
       {{Python("__init__", "<string>"), kView, kConsoleScript}}},
      {"no file at all", "track", {{"f||py", Python("track", "/a.py")}}},
      {"python -c",
       "work",
       {{kClient, Python("work", "<string>"), Python("<module>", "<string>")}}},
      {"a cell",
       "work",
       {{kClient, Python("work", "<cell 1>"), Python("<module>", "<cell 1>"),
         kServer, kConsoleScript}}},
  };
  for (const Case& one : cases) {
    std::vector<MadeSite> sites;
    for (const Stack& stack : one.stacks) sites.push_back({stack});
    const Capture capture = OneProcess(sites);
    EXPECT_EQ(FindLead(capture.stacks.CallsOf(0)).call().function, one.lead)
        << one.name;
  }
}

TEST(LeadTest, BlocksOfSeveralSizesNeedFewerCallers) {
  const std::vector<Case> cases = {
      {"two callers", "Take", {{"Take", "A"}, {"Take", "B"}}},
      {"several callers", "A", {{"Take", "A"}, {"Take", "B"}, {"Take", "C"}}},
      {"a container's owner",
       "Index",
       {{"_Znwm", "Index", "A"},
        {"_Znwm", "Index", "B"},
        {"_Znwm", "Index", "C"}}},
      {"inside a wrapper",
       "A",
       {{"Refill", "Take", "A"},
        {"Refill", "Take", "B"},
        {"Refill", "Take", "C"},
        {"Refill", "Take", "D"}}},
  };
  for (const Case& one : cases) {
    std::vector<MadeSite> sites;
    for (const Stack& stack : one.stacks)
      sites.push_back({.stack = stack, .blocks = 1 << sites.size()});
    const Capture capture = OneProcess(sites);
    EXPECT_EQ(FindLead(capture.stacks.CallsOf(0)).call().function, one.lead)
        << one.name;
  }
}

}  // namespace
}  // namespace heapsift::cli

// Unasked, the library leaves nothing but its ledger.

#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <utility>

#include "tests/defaults/defaults_test.h"
#include "tests/harness/postgres_server.h"

namespace heapsift::test {
namespace {

namespace fs = std::filesystem;

class TracesTest : public DefaultsTest {
 protected:
  // The script must succeed, and must leave the same output and the same files,
  // by name and mode, with the library as without it.
  void ExpectNoTrace(const std::string& script) const {
    const Words argv = {
        "bash", "-ec",
        "mkdir -m 777 work; cd work\n" + script +
            "\nfind . -printf '%p %m\\n' | sort; cd ..; rm -r work; ls -A"};
    const Environment environment = {
        {"PORT", std::to_string(FreeLoopbackPort())}};
    const Outcome without = RunCommand(Plain(argv, environment));
    ASSERT_TRUE(without.ok()) << without;
    const Outcome with = RunCommand(Preloaded(argv, environment));
    EXPECT_TRUE(with.ok()) << with;
    EXPECT_EQ(with.out, without.out);
    EXPECT_EQ(with.err, without.err);
    for (const std::string& path : ListDirectory(kShm)) {
      EXPECT_THAT(path, HasSubstr("heapsift"));
      EXPECT_EQ(fs::status(path).permissions(), fs::perms(0600)) << path;
    }
  }
};

TEST_F(TracesTest, ADirectoryStaysEmpty) {
  ExpectNoTrace(
      "mkdir t; (cd t; /usr/bin/python3 -c 'bytes(9 << 20)'); rmdir t");
  EXPECT_THAT(FindLedgers(kShm), Not(IsEmpty()));
}

TEST_F(TracesTest, ACmakeBuildUnderGit) {
  ExpectNoTrace(R"(
export HOME=/nonexistent GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@b,DATE='1000000000 +0000'}
printf '%s\n' 'cmake_minimum_required(VERSION 3.10)' 'project(p CXX)' \
  'add_executable(p a.cc b.cc)' >CMakeLists.txt
printf '#include <map>\nint main() { return std::map<int, int>().size(); }' >a.cc
printf '#include <string>\nstd::string b;' >b.cc
echo build >.gitignore
git init -q -b main
cmake -B build | grep -v ' done ('
cmake --build build
build/p
git add -A; git commit -m first; git gc -q; git status --short; git log --stat
)");
}

TEST_F(TracesTest, NginxWithCgi) {
  if (access("/usr/sbin/fcgiwrap", X_OK) != 0) GTEST_SKIP() << "needs fcgiwrap";
  ExpectNoTrace(R"(
mkdir www
printf '#!/usr/bin/python3\nbytes(9 << 20)\nprint("Status: 200\\n\\nhello")' >www/hello
chmod +x www/hello
cat >nginx.conf <<END
daemon off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path t; fastcgi_temp_path t; proxy_temp_path t;
  scgi_temp_path t; uwsgi_temp_path t;
  server {
    listen 127.0.0.1:$PORT; root $PWD/www; autoindex on; autoindex_format json;
    location /hello {
      fastcgi_param SCRIPT_FILENAME $PWD/www/hello;
      fastcgi_pass unix:$PWD/socket;
    }
  }
}
END
(umask 0; exec fcgiwrap -s "unix:$PWD/socket") &
nginx -p "$PWD" -c nginx.conf -e stderr &
until [[ -S socket && -s nginx.pid ]]; do sleep 0.01; done
get() { curl -sS --noproxy '*' "http://127.0.0.1:$PORT/$1"; }
for _ in {1..20}; do get hello; done
get '' | grep -o '"name":"[^"]*"'
exec 2>/dev/null
kill $(jobs -p); wait
)");
  EXPECT_THAT(FindLedgers(kShm), SizeIs(testing::Ge(20)));
}

TEST_F(TracesTest, PostgreSql) {
  if (!PostgresServer::CanStart()) GTEST_SKIP() << "needs PostgreSQL";
  ExpectNoTrace(R"(
PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH
export PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=postgres
as_postgres() { setpriv --reuid postgres --regid postgres --clear-groups "$@"; }
as_postgres initdb --no-sync -A trust data
as_postgres pg_ctl -s -D data -l log -o "-h $PGHOST -k '' -F -c autovacuum=off" start
trap 'as_postgres pg_ctl -s -D data stop' EXIT
for _ in 1 2 3; do
  psql -c 'select length(array_agg(i)::text) from generate_series(1, 500000) i'
done
trap - EXIT
as_postgres pg_ctl -s -D data -m smart stop
grep -v ' LOG: ' log || true
)");
  EXPECT_THAT(Why(HeapsiftAlone({"why", "postgres", "--json"}))["answer"],
              HasSubstr("is dead (exit"));
}

TEST_F(TracesTest, CpythonsTestsFindTheirEnvironmentUnchanged) {
  const Outcome outcome = RunCommand(Preloaded(
      {kPython, "-m", "test", "-W", "--fail-env-changed", "test_sys", "test_os",
       "test_posix", "test_tempfile", "test_venv", "test_embed"}));
  EXPECT_TRUE(outcome.ok()) << outcome;
}

TEST_F(TracesTest, ForkedChildrenWriteNoProfiles) {
  EXPECT_EQ(RunCommand(Holdout({"workers"})).err, "");
  EXPECT_THAT(ListDirectory(directory()), IsEmpty());
}

TEST_F(TracesTest, EachWayOfAskingGivesAProfileForItsOwnerAlone) {
  for (const auto& [name, value] : {std::pair("HEAPSIFT_OUTPUT", "."),
                                    {"HEAPSIFT_EXIT_PROFILES", "all"},
                                    {"HEAPPROFILE", "text"}}) {
    Command command = Holdout({"exit"}, {{name, value}});
    command.before_exec = [] { umask(0); };
    ASSERT_TRUE(RunCommand(command).ok());
    const Words files = ListDirectory(directory());
    EXPECT_THAT(files, Not(IsEmpty())) << name;
    for (const std::string& path : files) {
      EXPECT_EQ(fs::status(path).permissions(), fs::perms(0600)) << path;
      fs::remove(path);
    }
  }
  RunCommand(
      Heapsift({"run", "--", Runfile("tests/defaults/holdout"), "kill"}));
  const Words recovered = ListDirectory(directory());
  ASSERT_THAT(recovered, SizeIs(1));
  EXPECT_EQ(fs::status(recovered[0]).permissions(), fs::perms(0600));
}

TEST_F(TracesTest, NowhereToWriteIsForTheCommandToSay) {
  ASSERT_EQ(mount(nullptr, kShm, nullptr, MS_REMOUNT | MS_RDONLY, nullptr), 0);
  Command command = Holdout({"exit"});
  command.directory = "/proc";
  EXPECT_EQ(RunCommand(command).err, "");

  const Process process(Holdout({"stay"}));
  const std::string pid = std::to_string(process.pid());
  ASSERT_TRUE(WaitUntil([&] {
    return RunCommand(Heapsift({"why", pid})).ok();
  }));
  EXPECT_THAT(NotesOf(Ask(pid)), HasSubstr("/dev/shm, is read-only"));
  EXPECT_EQ(process.err(), "");
}

TEST_F(TracesTest, AFailedAllocationIsForTheCommandToSay) {
  EXPECT_THAT(NotesOf(AskAfter(Holdout({"fail", "0"}))),
              ContainsRegex("An allocation of .* failed .*, in AskTooMuch"));
  EXPECT_THAT(ListDirectory(directory()), IsEmpty());
}

// Its executable has an allocator of its own.
TEST_F(TracesTest, ChromiumIsForTheCommandToExplain) {
  const Process browser(
      Preloaded({"chromium", "--headless", "--no-sandbox", "--disable-gpu",
                 "--host-resolver-rules=MAP * ~NOTFOUND",
                 "--disable-background-networking", "--user-data-dir=profile",
                 "--remote-debugging-port=0", "about:blank"},
                {{"HOME", directory()}}));
  ASSERT_TRUE(WaitUntil([&] {
    return browser.err().find("DevTools listening") != std::string::npos;
  })) << browser.err();
  EXPECT_THAT(NotesOf(Ask(std::to_string(browser.pid()))),
              HasSubstr("its executable has an allocator of its own"));
  EXPECT_THAT(browser.err(), Not(HasSubstr("heapsift:")));
}

TEST_F(TracesTest, ValgrindHasNothingToSayOfUs) {
  for (const char* tool : {"--tool=none", "--tool=memcheck"}) {
    const Outcome outcome =
        RunCommand(Preloaded({"valgrind", "-q", tool,
                              Runfile("tests/defaults/holdout"), "workers"}));
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_EQ(outcome.err, "") << tool;
  }
}

}  // namespace
}  // namespace heapsift::test

// Holders in C and C++ programs, over each allocator.

#include <array>
#include <tuple>

#include "tests/harness/allocators.h"
#include "tests/harness/memory_cgroup.h"
#include "tests/harness/redis_server.h"
#include "tests/holders/holders_test.h"

namespace heapsift::test {
namespace {

Command Keeper(std::vector<std::string> arguments,
               const std::string& allocator = "",
               const std::string& program = Runfile("tests/holders/keeper")) {
  arguments.insert(arguments.begin(), program);
  return {std::move(arguments), Preload(ShimPath(), allocator)};
}

class WaysTest
    : public HoldersTest,
      public testing::WithParamInterface<std::tuple<const char*, const char*>> {
};

TEST_P(WaysTest, NearlyAllBytesAreRightAndHardlyAnyAreWronglyLost) {
  const auto [allocator, mode] = GetParam();
  Start(Keeper({"ways", mode}, allocator));
  const Why why = Ask();
  // Its only pointer may be in a register.
  const HolderFilter by_a_thread = [](const json& holder) {
    return holder["doubt"] == "register" ||
           (holder["path"].is_string() &&
            holder["path"].get<std::string>().find("thread") !=
                std::string::npos);
  };
  const std::array<std::pair<const char*, HolderFilter>, 4> ways = {{
      {"OpenAccount", HeldUnder("accounts[*]")},
      {"TieTwins", Where("cycle", {"Twin"})},
      {"PackParcel", Lost()},
      {"QueueWork", by_a_thread},
  }};
  double right = 0;
  double total = 0;
  std::string holders;
  for (const auto& [function, filter] : ways) {
    right += BytesWith(why, function, filter);
    total += why.Under(function);
    holders += HoldersUnder(why, function) + "\n";
  }
  const double wrongly_lost = BytesWith(why, "OpenAccount", Lost()) +
                              BytesWith(why, "QueueWork", Lost());
  std::printf("right: %.2f%%, wrongly lost: %.2f%%\n", 100 * right / total,
              100 * wrongly_lost / total);
  EXPECT_GT(total, 40 * kMebibyte);
  EXPECT_GT(right, 0.95 * total) << holders;
  EXPECT_LT(wrongly_lost, 0.01 * total) << holders;
}

INSTANTIATE_TEST_SUITE_P(
    EachAllocator, WaysTest,
    testing::Combine(testing::Values("", kJemalloc, kTcmalloc),
                     testing::Values("plain", "reuse", "busy")));

TEST_F(HoldersTest, NamesMembersThroughBothStandardLibraries) {
  const std::vector<std::pair<const char*, HolderFilter>> sites = {
      {"FillMap", HeldBy("shop::shelves.by_name[*]")},
      {"FillMultimap", HeldBy("shop::shelves.by_rank[*]")},
      {"FillSet", HeldBy("shop::shelves.unique[*]")},
      {"FillDeque", HeldBy("shop::shelves.queue[*]")},
      {"FillForwardList", HeldBy("shop::shelves.forward[*]")},
      {"FillOptional", HeldBy("shop::shelves.maybe[*]")},
      {"FillArray", HeldBy("shop::shelves.fixed[*]")},
      {"FillPlainArray", HeldBy("shop::shelves.plain[*]")},
      {"FillChain", HeldBy("shop::shelves.chain[*].item")},
      {"FillIntrusive", HeldBy("shop::shelves.hooks[*]")},
      {"FillPool",
       [](const json& holder) {
         return holder["doubt"] == "pooled" ||
                holder["doubt"] == "weak_pointer" ||
                holder["path"] == "the main thread's stack";
       }},
      {"FillPlugin", HeldBy("shop::shelves.plugin->pages[*]")},
      {"FillOpaque", HeldBy("shop::shelves.opaque -> Journal.pages[*]")},
      {"FillStatic", HeldBy("FillStatic::seen[*]")},
      {"FillTagged", HeldBy("shop::shelves.tagged[*]")},
      {"FillThreadLocal", HeldBy("the main thread's thread-locals")},
      {"FillMapping", HeldBy("a mapping")},
      {"FillEpoll", HeldBy("an epoll set")},
      {"FillObserved", Where("doubt", "weak_pointer")},
      {"FillPacked", Where("state", "unknown")},
      // By chance, a stale pointer leads into its vector's table too.
      {"FillAndShrink",
       [](const json& holder) {
         return holder["state"] == "lost" || holder["doubt"] == "weak_pointer";
       }},
      {"FillPastInbox", HeldUnder("shop::shelves.cellar->racks[*]")},
      {"FillListInPool", HeldBy("shop::shelves.list_in_pool[*].item")},
      {"FillHiddenInPool",
       [](const json& holder) {
         return holder["state"] == "unknown" ||
                holder["path"] == "the main thread's stack";
       }},
      {"DropOneTree", Where("state", "unknown")},
  };
  // scripts/test sets it.
  const char* headers = std::getenv("LIBCXX_HEADERS");
  const bool has_libcxx = headers != nullptr && *headers != '\0';
  std::vector<std::string> builds = {Runfile("tests/holders/keeper")};
  if (has_libcxx) {
    builds.push_back(directory_.Path("keeper"));
    OutputOf(
        {{"clang++", "-std=c++20", "-nostdinc++", "-nostdlib++", "-isystem",
          headers, "-O2", "-g", "-fno-builtin", "-fno-optimize-sibling-calls",
          "-pthread", "-I", Runfile("."), Runfile("tests/holders/keeper.cc"),
          "-l:libc++.so.1", "-l:libc++abi.so.1", "-o", builds.back()}});
  }
  for (const std::string& build : builds) {
    SCOPED_TRACE(build);
    Start(Keeper({"shelves"}, "", build));
    const Why why = Ask();
    for (const auto& [function, filter] : sites)
      ExpectMostly(why, function, filter, 0.8);
    ExpectMostly(why, "FillSet", Where("type", "Item"), 0.8);
    EXPECT_EQ(BytesWith(why, "FillPacked", Lost()), 0);
    EXPECT_THAT(why["sites"].dump(), Not(HasSubstr("hunter2")));
  }
  if (!has_libcxx) GTEST_SKIP() << "only libstdc++ was tried";
}

TEST_F(HoldersTest, WithoutDwarfGivesTheSymbolAndTheClasses) {
  Start(Keeper({"ways", "plain"}));
  const Why why(process_->pid(), {"--holders", "--no-dwarf"});
  ExpectMostly(why, "OpenAccount", HeldBy("accounts -> Account"), 0.6);
  ExpectMostly(why, "OpenAccount", HeldUnder("accounts"));
  ExpectMostly(why, "TieTwins", Where("cycle", {"Twin"}));

  const std::string stripped = directory_.Path("stripped");
  OutputOf({{"strip", "-o", stripped, Runfile("tests/holders/keeper")}});
  Start({{stripped, "ways", "plain"}});
  EXPECT_THAT(Ask()["sites"][0]["holders"][0]["path"],
              testing::MatchesRegex("stripped.0x[0-9a-f]+ -> Account"));
}

TEST_F(HoldersTest, OverAnotherAllocatorGivesLikelyHoldersAndNothingLost) {
  Start(Keeper({"ways", "plain"}, kMimalloc));
  const Why why = Ask();
  EXPECT_THAT(why.FactIds(), Contains("holders_guessed"));
  EXPECT_THAT(TextOf(why, "look_at_likely_holder"), HasSubstr("accounts[*]"));
  EXPECT_NEAR(BytesWith(why, "main", Where("state", "unknown")),
              why.Under("main"), 100);
}

TEST_F(HoldersTest, DividesTheGrowthOfOneFactoryAmongItsOwners) {
  Start(Keeper({"broker"}));
  std::optional<Why> why;
  // A scan that the process outruns says that it cannot tell what is lost.
  ASSERT_TRUE(WaitUntil([&] {
    return TextOf(why.emplace(Ask()), "look_at_holder").find("growth") !=
               std::string::npos &&
           BytesWith(*why, "MakeMessage", Where("doubt", "unsettled")) <
               why->Under("MakeMessage") / 20;
  })) << why->Summary();
  const double logged =
      BytesWith(*why, "MakeMessage", HeldBy("broker->log_[*]"));
  for (const HolderFilter& quarter :
       {HeldBy("broker->watchers_[*]"), Where("cycle", {"Client", "Feed"})}) {
    EXPECT_NEAR(BytesWith(*why, "MakeMessage", quarter) / logged, 0.5, 0.17)
        << HoldersUnder(*why, "MakeMessage");
  }
  EXPECT_THAT(
      TextOf(*why, "holders_of_growth"),
      testing::ContainsRegex("^That growth is [3-6].% held by broker->log_"));
  EXPECT_THAT(why->FactIds(), Not(Contains("look_at_keepers")));

  // To empty the holder frees what was said to be its share.
  process_->Signal(SIGUSR1);
  EXPECT_TRUE(WaitUntil([&] {
    return BytesWith(Ask(), "MakeMessage", HeldBy("broker->log_[*]")) <
           logged / 5;
  }));
}

// Both ends of its list move during every scan.
TEST_F(HoldersTest, ABusyCacheKeepsItsBlocksAndAMendedCycleLosesNone) {
  for (const char* allocator : {"", kJemalloc, kTcmalloc}) {
    Start(Keeper({"broker", "mended"}, allocator));
    const Why why = Ask();
    const double cached =
        BytesWith(why, "MakeMessage", HeldBy("broker->recent_[*]"));
    const double freed = BytesWith(why, "MakeMessage", Where("doubt", "freed"));
    EXPECT_NEAR(cached + freed, 3000 * 2500, 3000 * 600)
        << HoldersUnder(why, "MakeMessage");
    EXPECT_EQ(BytesWith(why, "main", Lost()), 0) << HoldersUnder(why, "main");
  }
}

TEST_F(HoldersTest, ATableThatIsReplacedAllTheTimeLosesNothing) {
  for (const char* allocator : {"", kJemalloc, kTcmalloc}) {
    for (const char* mode : {"plain", "wide", "tagged"}) {
      Start(Keeper({"copies", mode}, allocator));
      const Why why = Ask();
      EXPECT_LT(BytesWith(why, "FillVersion", Lost()),
                why.Under("FillVersion") / 100)
          << allocator << mode << HoldersUnder(why, "FillVersion");
    }
  }
}

TEST_F(HoldersTest, TakesNoDataForAThreadsCacheOrForChangingTables) {
  Start(Keeper({"lookalikes"}));
  const Why why = Ask();
  ExpectMostly(why, "FillIndex", HeldUnder("the main thread's stack"));
  ExpectMostly(why, "DropItem", Lost());
}

TEST_F(HoldersTest, TakesNoNumberForAPointerIntoALowHeap) {
  const std::string program = directory_.Path("low_heap");
  OutputOf({{"gcc", "-no-pie", Runfile("tests/holders/programs/low_heap.c"),
             "-o", program}});
  Start({{program}});
  ExpectMostly(Ask(), "Prepend", HeldUnder("list"));
}

TEST_F(HoldersTest, APrivateCopyOfSharedMemoryHoldsBlocks) {
  const std::string program = directory_.Path("copied_table");
  OutputOf({{"gcc", Runfile("tests/holders/programs/copied_table.c"), "-o",
             program}});
  Start({{program}});
  ExpectMostly(Ask(), "MakeRow", HeldUnder("a mapping"));
}

TEST_F(HoldersTest, TheMappingAboveAThreadsStackIsNoPartOfIt) {
  const std::string program = directory_.Path("above_stack");
  OutputOf({{"gcc", "-pthread", Runfile("tests/holders/programs/above_stack.c"),
             "-o", program}});
  Start({{program}});
  ExpectMostly(Ask(), "MakeRow", Where("path", nullptr));
}

TEST_F(HoldersTest, AMappingBetweenAModulesSegmentsHoldsBlocks) {
  const std::string program = directory_.Path("in_gap");
  OutputOf({{"gcc", "-Wl,-z,max-page-size=0x200000,-z,noseparate-code",
             Runfile("tests/holders/programs/in_gap.c"), "-o", program}});
  Start({{program}});
  ExpectMostly(Ask(), "MakeRow", HeldUnder("a mapping"));
}

TEST_F(HoldersTest, OldPointersInLostBlocksGiveThemNoHolder) {
  Start(Keeper({"leftovers"}));
  ExpectMostly(Ask(), "DropUninitialised", Where("path", nullptr), 0.6);
}

TEST_F(HoldersTest, TheTextNamesHoldersAndTheProfileHasTheSamePaths) {
  Start(Keeper({"ways", "plain"}));
  const std::string text =
      OutputOf(HeapsiftCommand({"why", "--holders", pid()}));
  EXPECT_THAT(text, HasSubstr("100% held by accounts[*]->token"));
  EXPECT_THAT(text, HasSubstr("lost in a cycle of Twin"));
  EXPECT_THAT(text, HasSubstr("What to do: Look at accounts[*]->token"));

  const std::string file = directory_.Path("holders.pb.gz");
  OutputOf(HeapsiftCommand({"dump", "--holders", pid(), "-o", file}));
  const Profile profile = ReadProfile(file);
  const Why why = Ask();
  const auto expect_same = [&](const Values& values, const char* function) {
    EXPECT_NEAR(values.inuse_space, why.Under(function),
                why.Under(function) / 20);
  };
  expect_same(profile.Total(), "main");
  expect_same(profile.Under("accounts[*]"), "OpenAccount");
  expect_same(profile.Under("a cycle of Twin"), "TieTwins");
  EXPECT_THAT(
      profile.SamplesUnder("accounts[*]->token").at(0).labels.at("site"),
      HasSubstr("OpenAccount"));
}

TEST_F(HoldersTest, ScansUnaskedButNotIfToldNotToOrOnceItIsDead) {
  Start(Keeper({"shelves"}));
  EXPECT_TRUE(Why(process_->pid())["sites"][0]["holders"].is_array());
  EXPECT_TRUE(
      Why(process_->pid(), {"--no-holders"})["sites"][0]["holders"].is_null());
  EXPECT_TRUE(
      Why(HeapsiftCommand({"top", "--json", pid()}))["sites"][0]["holders"]
          .is_null());
  EXPECT_EQ(
      RunCommand(HeapsiftCommand({"why", "--holders", "--no-holders", pid()}))
          .exit_code,
      2);
  Kill();
  EXPECT_THAT(Ask().FactIds(), Contains("holders_need_life"));
  const Outcome dump = RunCommand(
      HeapsiftCommand({"dump", "--holders", pid(), "-o", directory_.path()}));
  EXPECT_EQ(dump.exit_code, 1);
  EXPECT_THAT(dump.err, HasSubstr("only in a running process"));
}

TEST_F(HoldersTest, AVastGlobalKeepsItsTypeAndNoPageIsBroughtIn) {
  Command table = Keeper({"table"});
  table.environment["HEAPSIFT_SAMPLE_BYTES"] = "512K";
  Start(table);
  const auto page_tables = [&] {
    const std::string status = ReadFile("/proc/" + pid() + "/status");
    return std::stoi(status.substr(status.find("VmPTE:") + sizeof "VmPTE:"));
  };
  const int before = page_tables();
  EXPECT_GT(BytesWith(Ask(), "FillTable", HeldBy("table[*]")), 15 * kMebibyte);
  EXPECT_LT(page_tables(), before + 100);
}

TEST_F(HoldersTest, GivesUpRatherThanPushItsCgroupOverTheLimit) {
  if (std::getenv("SANITIZED_PRODUCT") != nullptr)
    GTEST_SKIP() << "it measures memory";
  const MemoryCgroup cgroup(330 << 20);
  if (!cgroup.limited()) GTEST_SKIP() << "needs a memory cgroup of its own";
  // Its nine million blocks leave 50 MiB, and a scan of them takes 200.
  Command crowd = Keeper({"crowd"});
  crowd.environment["HEAPSIFT_SAMPLE_BYTES"] = "512K";
  Start(cgroup.Inside(crowd));
  const Why why(cgroup.Inside(
      HeapsiftCommand({"why", "--json", "--holders", "--no-dwarf", pid()})));
  EXPECT_THAT(why.FactIds(), Contains("holders_need_memory"));
  EXPECT_TRUE(process_->Running());
  ExpectMostly(Ask(), "FillCrowd", HeldUnder("shop::shelves.chain"));
  Kill();
}

TEST_F(HoldersTest, RedisHoldsItsValuesAndLosesWhatAModuleDrops) {
  const RedisServer redis(Profiled(
      {.argv = {"sh", "-c",
                R"(exec "$@" --enable-debug-command yes --loadmodule "$0")",
                Runfile("tests/growth/redis_module.so")},
       .environment = {{"HEAPSIFT_SAMPLE_BYTES", "32K"}}},
      directory_.path()));
  redis.Call({"debug", "populate", "100000", "key", "200"});
  redis.Call({"-r", "1000", "leak"});
  // Its keyspace grows meanwhile.
  const Process load(
      {{"redis-benchmark", "-p", std::to_string(redis.port()), "-c", "2", "-n",
        "10000000", "-r", "1000000", "-t", "set"}});
  const Why why(redis.process().pid(), {"--holders"});
  ExpectMostly(why, "debugCommand", HeldUnder("server"), 0.95);
  ExpectMostly(why, "PlantedLeak", Lost(), 0.95);
  EXPECT_LT(BytesWith(why, "setCommand", Lost()) +
                BytesWith(why, "debugCommand", Lost()),
            why.Under("debugCommand") / 100);
}

}  // namespace
}  // namespace heapsift::test

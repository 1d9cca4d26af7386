// Names for every language and kind of debug information, or else the reason.

#include "tests/runtimes/runtime_test.h"

namespace heapsift::test {
namespace {

constexpr char kWholeChain[] =
    "Inlined .chain.c:[0-9]+.[^\n]*\n? *<- HoldBlocks <- Serve <- main";

class NamesTest : public RuntimeTest {
 protected:
  void BuildChain(const std::string& flags, const std::string& then) const {
    Shell("cc -O2 -g " + flags + " " + Source("chain.c") + " -o chain; " +
          then);
  }
  std::string Summary(const std::string& program = "./chain") const {
    return Heapsift({"run", "--", program}).err;
  }
  Outcome WhyOfKilledChain(const std::vector<std::string>& flags = {},
                           const Environment& environment = {}) {
    if (pid_.empty()) Start({directory_.Path("chain"), "kill"});
    std::vector<std::string> arguments = {"why", pid_};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    return Heapsift(arguments, environment);
  }
  std::string PprofTop() const {
    return OutputOf(
        Pprof({"-top", "-cum", FindProfiles(directory_.path()).back()}));
  }
};

TEST_F(NamesTest, RustInBothManglings) {
  for (const char* flags : {"", "-C symbol-mangling-version=v0", "-g"}) {
    Shell("rm -f *.pb.gz; rustc -O " + std::string(flags) + " " +
          Source("store.rs"));
    constexpr char kName[] =
        "<store::cache::Store<(T|u64)> as store::cache::Fill>::fill";
    // A small block of the same line may be sampled too.
    EXPECT_THAT(Summary("./store"),
                ContainsRegex(std::string("64.[05] MiB +[0-9.]+%  ") + kName))
        << flags;
    EXPECT_THAT(
        PprofTop(),
        testing::AllOf(ContainsRegex(kName),
                       Not(ContainsRegex("_R|\\$LT\\$|::h[0-9a-f]{16}"))));
  }
  const ProfiledRun preloaded({.argv = {directory_.Path("store")}});
  Heapsift(
      {"dump", FindProfiles(preloaded.directory()).at(0), "-o", "copy.pb.gz"});
  EXPECT_EQ(ReadProfile(directory_.Path("copy.pb.gz"))
                    .Under("store::main")
                    .inuse_space /
                (1 << 20),
            64);
}

TEST_F(NamesTest, ARustGlobalAllocatorReportsItsBlocks) {
  Shell("rustc -O " + Runfile("examples/reporting_allocator.rs") +
        "; ./reporting_allocator");
  Summary("./reporting_allocator");
  const Profile profile = ReadProfile(FindProfiles(directory_.path()).at(0));
  EXPECT_EQ(profile.Under("reporting_allocator::load_index").inuse_space,
            48 << 20);
  EXPECT_EQ(
      profile.Under("reporting_allocator::checksum").inuse_space / (1 << 20),
      0);
  EXPECT_EQ(
      profile.Under("reporting_allocator::checksum").alloc_space / (1 << 20),
      16);
}

TEST_F(NamesTest, APoolReportsItsBlocks) {
  const std::string compile =
      "cc -Wall -Werror -fno-optimize-sibling-calls -I$(dirname " +
      Runfile("malloc_hooks/heapsift.h") + ") " + Source("pool.c") + " ";
  for (const std::string flags :
       {"-O2", "-O0 -fno-pie -no-pie", "-O2 -DOWN_MALLOC"}) {
    Shell(compile + flags + " -o pool; ./pool");
    const Profile profile = ProfiledRun({.argv = {directory_.Path("pool")},
                                         .environment = RecordEverything()})
                                .ExitProfile();
    EXPECT_EQ(profile.Under("TakeFromPool"),
              (Values{1000, 100'000, 600, 60'000}))
        << flags;
    EXPECT_EQ(profile.Under("NewSlab").inuse_space,
              flags.ends_with("MALLOC") ? 0 : 1 << 20);
  }
}

TEST_F(NamesTest, GoCallersThroughCgo) {
  // Go 1.19 records the wrong line for a call to C that it has inlined.
  Shell("go build -gcflags=-l -o callers " + Source("callers.go"));
  const std::string summary = Summary("./callers");
  EXPECT_THAT(summary,
              ContainsRegex("48.0 MiB +[0-9.]+%  main.bigLeak .callers.go:8."));
  EXPECT_THAT(
      summary,
      ContainsRegex("16.0 MiB +[0-9.]+%  main.smallLeak .callers.go:11."));
  EXPECT_THAT(summary, Not(HasSubstr("Stacks stop")));
}

TEST_F(NamesTest, TheGateJudgesAWrappedAndStrippedGoProgram) {
  Shell("go build -ldflags=-s -o callers " + Source("callers.go"));
  EXPECT_THAT(Heapsift({"run", "--fail-on-in-use", "1M", "--", "timeout", "100",
                        "./callers"})
                  .err,
              ContainsRegex("FAILED: callers .* ended with 64.0 MiB in use"));
}

TEST_F(NamesTest, FramePointersAreNamedAsTheCauseOfAShortStack) {
  BuildChain("-fomit-frame-pointer", "true");
  EXPECT_THAT(Heapsift({"run", "--method", "fp", "--", "./chain"}).err,
              HasSubstr("HoldBlocks in chain, which keeps no frame pointer"));
}

TEST_F(NamesTest, MiniDebugInfo) {
  BuildChain("",
             "objcopy --only-keep-debug chain mini; strip --strip-debug mini; "
             "xz mini; strip chain; "
             "objcopy --add-section .gnu_debugdata=mini.xz chain");
  EXPECT_THAT(Summary(), ContainsRegex("HoldBlocks.*<- Serve <- main"));
  EXPECT_THAT(WhyOfKilledChain().out, HasSubstr("HoldBlocks <- Serve <- main"));
}

TEST_F(NamesTest, ADebugLinkWithAndWithoutABuildId) {
  for (const char* flags : {"", "-Wl,--build-id=none"}) {
    BuildChain(flags,
               "objcopy --only-keep-debug chain chain.debug; strip chain; "
               "objcopy --add-gnu-debuglink=chain.debug chain");
    pid_.clear();
    EXPECT_THAT(Summary(), ContainsRegex(kWholeChain)) << flags;
    EXPECT_THAT(WhyOfKilledChain().out, ContainsRegex(kWholeChain)) << flags;
  }
  Shell("echo >>chain.debug");
  EXPECT_THAT(WhyOfKilledChain().out, Not(HasSubstr("HoldBlocks")));
}

TEST_F(NamesTest, CompressedSectionsGiveLinesOrTheCause) {
  BuildChain("", "objcopy --compress-debug-sections=zlib chain");
  EXPECT_THAT(Summary(), ContainsRegex(kWholeChain));
  BuildChain("", "objcopy --compress-debug-sections=zstd chain");
  EXPECT_THAT(Summary(), testing::AnyOf(ContainsRegex(kWholeChain),
                                        ContainsRegex("no lines for .*zstd")));
}

TEST_F(NamesTest, AStackWithoutTablesSaysWhatToDo) {
  BuildChain("-fno-asynchronous-unwind-tables -fno-unwind-tables", "true");
  for (const std::string& output : {Summary(), WhyOfKilledChain().out}) {
    EXPECT_THAT(output, ContainsRegex("Stacks stop at HoldBlocks in "
                                      "chain.*-fasynchronous-unwind-tables"));
  }
}

TEST_F(NamesTest, ALibraryThatWasRemovedKeepsItsExportedNames) {
  BuildChain("-shared -fPIC", "cc " + Source("loader.c") + " -o loader");
  EXPECT_THAT(Heapsift({"run", "--", "./loader", "./chain"}).err,
              HasSubstr("<- Serve <- main"));
}

TEST_F(NamesTest, DlmopenIsNamedAsTheCause) {
  BuildChain("-shared -fPIC",
             "cc -DAPART " + Source("loader.c") + " -o loader");
  EXPECT_THAT(Heapsift({"run", "--", "./loader", "./chain"}).err,
              HasSubstr("calls dlmopen"));
  EXPECT_THAT(Heapsift({"check", "--", "./loader"}).out,
              ContainsRegex("warn .*calls dlmopen"));
}

TEST_F(NamesTest, SaysWhyThereIsNoNameAndFindsItElsewhere) {
  BuildChain("", "mkdir builds; cp chain builds; strip chain");
  EXPECT_THAT(
      WhyOfKilledChain().err,
      ContainsRegex("chain .build id [0-9a-f]{40}.: it is stripped. Install"));
  Shell("cp /bin/true chain");
  EXPECT_THAT(WhyOfKilledChain().err, HasSubstr("now of another build"));
  Shell("rm chain");
  EXPECT_THAT(WhyOfKilledChain().err, HasSubstr("it is missing"));
  EXPECT_THAT(WhyOfKilledChain({"--sysroot", "builds"}).out,
              ContainsRegex(kWholeChain));
  EXPECT_EQ(WhyOfKilledChain({"--sysroot", "nowhere"}).exit_code, 2);
  EXPECT_THAT(WhyOfKilledChain({"--debuginfod"}).err,
              HasSubstr("DEBUGINFOD_URLS"));

  // A file: URL, since debuginfod cannot be kept to loopback.
  Shell(
      "id=$(readelf -n builds/chain | sed -n 's/.*Build ID: //p'); mkdir -p "
      "server/buildid/$id; cp builds/chain server/buildid/$id/debuginfo");
  const Environment server = {
      {"DEBUGINFOD_URLS", "file://" + directory_.Path("server")},
      {"HOME", directory_.path()}};
  EXPECT_THAT(WhyOfKilledChain({}, server).out, Not(HasSubstr("HoldBlocks")));
  EXPECT_THAT(WhyOfKilledChain({"--debuginfod"}, server).out,
              ContainsRegex(kWholeChain));
}

TEST_F(NamesTest, JavaIsToldItsTwoSteps) {
  Shell("javac -d . " + Source("Buffers.java"));
  Start({"java", "Buffers"});
  EXPECT_THAT(Heapsift({"why", pid_}).out,
              ContainsRegex("-XX:.PreserveFramePointer.*jcmd " + pid_ +
                            " Compiler.perfmap"));
  EXPECT_THAT(Why(process_->pid()).FactIds(),
              testing::Contains("java_direct_buffers"));
  const pid_t pid =
      Start({"java", "-XX:+PreserveFramePointer", "-XX:CompileCommand=quiet",
             "-XX:CompileCommand=dontinline,Buffers.leakDirect", "Buffers"});
  Shell("jcmd " + pid_ + " Compiler.perfmap");
  const Why why(pid, {"--no-dwarf"});
  Shell("rm /tmp/perf-" + pid_ + ".map");
  EXPECT_EQ(LeadOf(why["sites"][0]), "Buffers.leakDirect");
  // Loading the classes that the method needs may make rows of its own.
  EXPECT_EQ(std::ranges::count_if(why.SitesUnder("Buffers.leakDirect"),
                                  [](const nlohmann::json& site) {
                                    return site.at("bytes") > 4 << 20;
                                  }),
            1);
  EXPECT_GT(why["sites"][0].at("bytes"), 90 << 20);
  EXPECT_THAT(why.FactIds(), Not(testing::Contains("java_needs_names")));
}

TEST_F(NamesTest, NodeLeadsWithItsFunctionInOneRow) {
  WriteFile(directory_.Path("app.js"), R"(const kept = [];
function cacheUpload() { kept.push(Buffer.alloc(16 << 10, 1)); }
function handleRequest() { cacheUpload(); }
let ticks = 0;
setInterval(() => {
  if (++ticks == 300) console.log("ready");
  for (let i = 0; i < 20 && ticks < 300; i++) handleRequest();
}, 1);)");
  Start({"node", "app.js"});
  EXPECT_THAT(Heapsift({"why", pid_}).out,
              HasSubstr("--perf-basic-prof --interpreted-frames-native-stack"));
  const Why why(Start({"node", "--perf-basic-prof",
                       "--interpreted-frames-native-stack", "app.js"}),
                {"--no-dwarf"});
  const std::string top = Heapsift({"top", pid_, "--interval", "100ms"}).out;
  Shell("rm /tmp/perf-" + pid_ + ".map");
  EXPECT_THAT(top, ContainsRegex("Largest\n[^\n]*%  cacheUpload .app.js:2."));
  EXPECT_EQ(std::ranges::count_if(why.SitesUnder("cacheUpload"),
                                  [](const nlohmann::json& site) {
                                    return site.at("kind") == "malloc";
                                  }),
            1);
  EXPECT_THAT(top, Not(HasSubstr("start node with")));
}

}  // namespace

}  // namespace heapsift::test

#include <dlfcn.h>
#include <elf.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "tests/harness/profiled_run.h"

namespace heapsift::test {
namespace {

std::string Built(const std::string& name) {
  return Runfile("tests/unusual_hosts/" + name);
}

Command Over(const std::string& library, const std::string& scenario,
             const std::string& interval) {
  return {{Built("host"), scenario},
          {{"LD_PRELOAD", ShimPath() + " " + library},
           {"HEAPSIFT_SAMPLE_BYTES", interval}}};
}

TEST(UnusualHosts, ALayeredAllocatorsBlocksAreCountedOnce) {
  const std::string library = Built("libinterposers.so");
  EXPECT_EQ(
      ProfiledRun(Over(library, "layered", "1")).ExitProfile().Under("Layered"),
      (Values{2000, 20'000'000, 2000, 20'000'000}));
  // Seven standard errors.
  EXPECT_NEAR(ProfiledRun(Over(library, "layered", "32k"))
                  .ExitProfile()
                  .Under("Layered")
                  .alloc_space,
              20e6, 5.3e6);
}

TEST(UnusualHosts, OperatorsWorkOverStrictAllocators) {
  for (const std::string& library :
       {Built("libinterposers.so"),
        std::string("libtcmalloc_minimal_debug.so.4")}) {
    const ProfiledRun run(Over(library, "operators", "512k"));
    EXPECT_TRUE(run.outcome().ok()) << library << run.outcome();
  }
}

TEST(UnusualHosts, AReplacedFileWithNoBuildIdLendsNoNames) {
  const ScratchDirectory directory;
  std::filesystem::copy(Built("host_without_build_id_Loaded"),
                        directory.Path("program"));
  std::filesystem::copy(Built("host_without_build_id_Replacement"),
                        directory.Path("replacement"));
  const Outcome outcome =
      RunCommand(Profiled({{directory.Path("program"), "replace"},
                           {{"HEAPSIFT_SAMPLE_BYTES", "2M"}}},
                          directory.path()));
  EXPECT_GE(ReadExitProfile(directory.path(), outcome.pid)
                .Under("Loaded")
                .inuse_space,
            32 << 20);
}

// Then neither the kernel nor the program says where the loader is.
TEST(UnusualHosts, TheLoaderRunsAProgramThatHasNoDebugEntry) {
  const ScratchDirectory directory;
  const auto entry = [](int64_t tag) {
    const Elf64_Dyn value = {tag, {0}};
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  std::string program = ReadFile(Built("host"));
  program.replace(program.rfind(entry(DT_DEBUG)), sizeof(Elf64_Dyn),
                  entry(DT_CHECKSUM));
  WriteFile(directory.Path("program"), program);
  std::filesystem::permissions(directory.Path("program"),
                               std::filesystem::perms::owner_all);
  Dl_info loader{};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "__libc_stack_end"), &loader), 0);
  EXPECT_GT(ProfiledRun({{std::filesystem::canonical(loader.dli_fname),
                          directory.Path("program"), "trap"}})
                .ExitProfile()
                .Total()
                .inuse_space,
            0);
}

TEST(UnusualHosts, NoMessageGoesIntoAFileThatTookStderrsNumber) {
  const ProfiledRun run({{Built("host"), "reuse-stderr"},
                         {{"HEAPSIFT_OUTPUT", "/dev/null/nowhere"},
                          {"HEAPSIFT_SAMPLE_BYTES", "2M"}}});
  EXPECT_TRUE(run.outcome().ok()) << run.outcome();
  EXPECT_EQ(ReadFile(run.directory() + "/data"), "");
}

TEST(UnusualHosts, SamplingRaisesNoFloatingPointException) {
  EXPECT_GT(
      ProfiledRun({{Built("host"), "trap"}}).ExitProfile().Total().inuse_space,
      0);
}

}  // namespace
}  // namespace heapsift::test

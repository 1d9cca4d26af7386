// `check` and `run` judge the command's own loader and sanitizers, and agree.

#include <elf.h>

#include <cstddef>

#include "tests/cli/heapsift_check.h"

namespace heapsift::test {
namespace {

class CheckHostTest : public CheckTest {
 protected:
  CheckHostTest() {
    WriteFile(scratch_.Path("program.c"), R"(
#include <stdio.h>
#include <stdlib.h>
void* volatile block;
void PlantedLeak(void) { block = malloc(32 << 20); }
int main(void) { PlantedLeak(); puts("ran"); return 0; }
)");
  }

  void Shell(const std::string& script) const {
    OutputOf({.argv = {"bash", "-ec", script}, .directory = scratch_.path()});
  }

  // Whatever the verdict, the program must run.
  std::string RunProgram(const Environment& environment = {}) const {
    Command command = RunCommandLine({"--", "./program"});
    // GCC 12's sanitizers cannot cope with some kernels' wide randomisation.
    command.argv.insert(command.argv.begin(), {"setarch", "-R"});
    command.environment = environment;
    const Outcome run = RunCommand(command);
    EXPECT_TRUE(run.ok()) << run;
    EXPECT_EQ(run.out, "ran\n");
    return run.err;
  }

  void ExpectRefusal(const std::string& cause) const {
    ExpectFinding(Check({"./program"}), "FAIL", cause);
    EXPECT_THAT(RunProgram(), HasSubstr(cause));
  }
};

TEST_F(CheckHostTest, ASharedAsanMustBeToldToComeSecond) {
  Shell("gcc -fsanitize=address program.c -o program");
  ExpectRefusal("uses AddressSanitizer");
  const Environment told = {{"ASAN_OPTIONS", "verify_asan_link_order=0"}};
  ExpectFinding(Check({"./program"}, told), "warn", "libasan.so");
  EXPECT_THAT(RunProgram(told), HasSubstr("PlantedLeak"));
}

TEST_F(CheckHostTest, ASharedTsanIsProfiled) {
  Shell("gcc -fsanitize=thread program.c -o program");
  ExpectFinding(Check({"./program"}), "warn", "libtsan.so");
  EXPECT_THAT(RunProgram(), HasSubstr("PlantedLeak"));
}

// As clang links them.
TEST_F(CheckHostTest, ASanitizerInTheExecutableIsNamed) {
  for (const std::string flags :
       {"address -static-libasan", "thread -static-libtsan"}) {
    Shell("gcc -fsanitize=" + flags + " program.c -o program");
    ExpectRefusal("has a sanitizer in the executable");
  }
}

TEST_F(CheckHostTest, TriesTheLibraryUnderTheProgramsOwnLoader) {
  Shell(
      "mkdir own; cp $(ldd /bin/sh | grep -o '/[^ ]*') own\n"
      "gcc program.c -o program -Wl,-rpath,$PWD/own"
      " -Wl,--dynamic-linker=$(echo $PWD/own/ld-*)");
  ExpectFinding(Check({"./program"}), "ok",
                "loaded by " + scratch_.Path("own/ld-"));
  EXPECT_THAT(RunProgram(), HasSubstr("PlantedLeak"));
}

// As when the program's libc is older than the library needs.
TEST_F(CheckHostTest, ALibraryThatNeedsMoreThanThereIsIsLeftOut) {
  heapsift_ = Copy(heapsift_, "bin/heapsift");
  Shell(
      "mkdir lib; echo 'void newer(void); void f(void) { newer(); }' >lib.c\n"
      "gcc -shared -fPIC -Wl,-z,now lib.c -o lib/libheapsift.so");
  for (const std::string compiler : {"gcc", "musl-gcc"}) {
    Shell(compiler + " program.c -o program");
    ExpectRefusal("cannot load heapsift's library");
    EXPECT_THAT(RunProgram(), HasSubstr("newer"));
  }
}

TEST_F(CheckHostTest, AMuslProgramTakesOnlyTheShim) {
  Shell("musl-gcc program.c -o program");
  ExpectFinding(Check({"./program"}), "ok", "musl, loaded by /lib/ld-musl-");
  EXPECT_THAT(RunProgram(), HasSubstr("PlantedLeak"));
  ExpectFinding(Check({"--allocator", "tcmalloc", "./program"}), "FAIL",
                "libheapsift_tcmalloc.so (chosen)");
}

TEST_F(CheckHostTest, AProgramThatLacksALibraryIsBlamedItself) {
  Shell(
      "gcc -shared -xc /dev/null -o libgone.so\n"
      "gcc program.c -Wl,--no-as-needed -L. -lgone -o program; rm libgone.so");
  ExpectFinding(Check({"./program"}), "FAIL", "even without heapsift");
  const Outcome run = Profile({"--", "./program"});
  EXPECT_EQ(run.exit_code, 127);
  EXPECT_THAT(run.err, Not(HasSubstr("cannot load heapsift's")));
}

TEST_F(CheckHostTest, AProgramForAnotherCpuIsNamed) {
  Shell("gcc program.c -o program");
  std::string content = ReadFile(scratch_.Path("program"));
  content[offsetof(Elf64_Ehdr, e_machine)] = EM_S390;
  WriteFile(scratch_.Path("program"), content);
  ExpectFinding(Check({"./program"}), "FAIL", "another architecture");
}

}  // namespace
}  // namespace heapsift::test

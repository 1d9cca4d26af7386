#include "base/seccomp_filter.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <vector>

#include "base/system.h"
#include "gtest/gtest.h"

namespace heapsift {
namespace {

using Program = std::vector<sock_filter>;

constexpr uint32_t kRefuse = SECCOMP_RET_ERRNO | EDOM;

sock_filter RandomStep(std::mt19937& random, uint32_t steps_left) {
  const auto pick = [&](std::initializer_list<int> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto step = [&](int code, uint32_t k) {
    const auto skip = [&] {
      return static_cast<uint8_t>(random() % (steps_left + 1));
    };
    return sock_filter{static_cast<uint16_t>(code), skip(), skip(), k};
  };
  const int source = pick({BPF_K, BPF_X});
  switch (random() % 7) {
    case 0:
      return step(BPF_LD | BPF_ABS,
                  offsetof(seccomp_data, args) + random() % 12 * 4);
    case 1:
      return step(pick({BPF_LD, BPF_LDX}) | pick({BPF_IMM, BPF_LEN, BPF_MEM}),
                  random() % 2);
    case 2:
      return step(pick({BPF_ST, BPF_STX, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
                        BPF_ALU | BPF_NEG}),
                  random() % 2);
    case 3:
      return step(
          BPF_JMP | pick({BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET}) | source,
          random() % 8);
    case 4:
      return step(BPF_ALU | pick({BPF_DIV, BPF_LSH, BPF_RSH}),
                  1 + random() % 7);
    default:
      return step(
          BPF_ALU |
              pick({BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR}) |
              source,
          random() % 8);
  }
}

// It judges only getppid, by one bit of what it has calculated.
Program RandomProgram(std::mt19937& random) {
  Program program = {BPF_STMT(BPF_LD | BPF_ABS, offsetof(seccomp_data, nr)),
                     BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
                     BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_ST, 0),
                     BPF_STMT(BPF_ST, 1)};
  for (uint32_t left = 12; left-- > 0;)
    program.push_back(RandomStep(random, left));
  program.insert(
      program.end(),
      {BPF_JUMP(BPF_JMP | BPF_JSET, 1U << random() % 3, 0, 1),
       BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET, kRefuse)});
  return program;
}

// In a child, since a filter is for life.
bool KernelAgrees(Program program, std::mt19937 random) {
  const pid_t child = fork();
  if (child != 0) {
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
  }
  const sock_fprog filter = {static_cast<uint16_t>(program.size()),
                             program.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    _exit(2);
  }
  for (int i = 0; i < 50; ++i) {
    SystemCall call(SYS_getppid);
    for (intptr_t& word : call.arguments)
      word = static_cast<intptr_t>(random() % 8 << 32 | random() % 8);
    const HostFilter ours = {program};
    if ((JudgeBy(&ours, call) == Verdict::kAllowed) !=
        (PassThroughGate(call) != -EDOM))
      _exit(1);
  }
  _exit(0);
}

TEST(SeccompFilterTest, AgreesWithTheKernelOnRandomPrograms) {
  for (int seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Program program = RandomProgram(random);
    EXPECT_TRUE(KernelAgrees(program, random)) << "seed " << seed;
  }
}

TEST(SeccompFilterTest, OnlyAPlainYesIsAllowed) {
  const auto verdict = [](uint32_t action) {
    return RunFilter(Program{BPF_STMT(BPF_RET, action)}, {});
  };
  EXPECT_EQ(verdict(SECCOMP_RET_ALLOW), Verdict::kAllowed);
  EXPECT_EQ(verdict(SECCOMP_RET_LOG), Verdict::kRefused);
  EXPECT_EQ(verdict(SECCOMP_RET_USER_NOTIF), Verdict::kRefused);
  EXPECT_EQ(verdict(SECCOMP_RET_TRAP), Verdict::kFatal);
  EXPECT_EQ(verdict(SECCOMP_RET_KILL_THREAD), Verdict::kFatal);
}

TEST(SeccompFilterTest, AMalformedProgramIsFatal) {
  const sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  for (const Program& program :
       {Program{}, Program{BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), allow},
        Program{BPF_STMT(BPF_LD | BPF_ABS, sizeof(seccomp_data)), allow},
        Program{BPF_STMT(BPF_ST, BPF_MEMWORDS), allow},
        Program{BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0), allow}}) {
    EXPECT_EQ(RunFilter(program, {}), Verdict::kFatal);
  }
}

}  // namespace
}  // namespace heapsift

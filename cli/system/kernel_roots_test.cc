#include "cli/system/kernel_roots.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"

namespace heapsift::cli {
namespace {

using testing::ElementsAre;

TEST(KernelRootsTest, OnlyAWaitingThreadShowsItsStackPointer) {
  const ThreadState in_call =
      ParseSyscall("0 0x3 0x55aa 0x10 0x0 0x0 0x0 0x7ffc10 0x7f0020\n");
  EXPECT_EQ(in_call.stack_pointer, 0x7ffc10);
  EXPECT_THAT(in_call.arguments, ElementsAre(3, 0x55aa, 16, 0, 0, 0));
  EXPECT_EQ(ParseSyscall("-1 0x7ffc10 0x7f0020\n").stack_pointer, 0x7ffc10);
  EXPECT_EQ(ParseSyscall("running\n").stack_pointer, 0);
  EXPECT_EQ(ParseSyscall("").stack_pointer, 0);
}

TEST(KernelRootsTest, ReadsTheDataOfAnEpollSet) {
  constexpr uint64_t kData = 0x7f1234567890;
  const File set = File::Adopt(epoll_create1(EPOLL_CLOEXEC));
  const File member = File::Adopt(eventfd(0, EFD_CLOEXEC));
  epoll_event event = {EPOLLIN, {.u64 = kData}};
  ASSERT_EQ(epoll_ctl(set.fd(), EPOLL_CTL_ADD, member.fd(), &event), 0);
  EXPECT_THAT(ReadEpollData(getpid()),
              testing::Optional(testing::Contains(kData)));
}

}  // namespace
}  // namespace heapsift::cli

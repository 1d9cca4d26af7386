#include "base/brief_read.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace heapsift {
namespace {

class BriefReadTest : public testing::Test {
 protected:
  BriefReadTest() {
    std::ofstream(path_) << "one\nlonger than it\ntwo\n";
    close(ours_ = dup(STDOUT_FILENO));
  }

  int Read(absl::FunctionRef<bool(std::string_view)> visit) const {
    char buffer[8];
    return ReadLinesBriefly(path_.c_str(), buffer, visit);
  }
  bool IsOpen() const { return fcntl(ours_, F_GETFD) >= 0; }

  const std::string path_ = testing::TempDir() + "/lines";
  int ours_ = -1;  // The number that it will get.
};

TEST_F(BriefReadTest, VisitsLinesAndKeepsNoDescriptor) {
  std::vector<std::string> lines;
  EXPECT_EQ(Read([&](std::string_view line) {
              EXPECT_EQ(fcntl(ours_, F_GETFD), FD_CLOEXEC);
              lines.emplace_back(line);
              return true;
            }),
            0);
  EXPECT_EQ(lines,
            (std::vector<std::string>{"one", "longer t", "han it", "two"}));
  EXPECT_FALSE(IsOpen());
}

TEST_F(BriefReadTest, LeavesADescriptorThatTheHostHasTakenOver) {
  EXPECT_EQ(Read([&](std::string_view line) {
              if (line != "one") return true;
              close(ours_);
              EXPECT_EQ(open(path_.c_str(), O_RDONLY | O_NONBLOCK), ours_);
              return true;
            }),
            EBADF);
  EXPECT_EQ(lseek(ours_, 0, SEEK_CUR), 0);
  EXPECT_EQ(close(ours_), 0);
}

TEST_F(BriefReadTest, GivesUpOnAnEndlessFile) {
  char buffer[4096];
  EXPECT_EQ(ReadLinesBriefly("/dev/zero", buffer,
                             [](std::string_view) { return true; }),
            EFBIG);
  EXPECT_FALSE(IsOpen());
}

}  // namespace
}  // namespace heapsift

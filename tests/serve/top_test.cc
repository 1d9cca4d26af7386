#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include "tests/serve/service_test.h"

namespace heapsift::test {
namespace {

class TopTest : public ServiceTest {
 protected:
  // With an interval that it could not wait out.
  std::string ReportOnceItShows(const std::string& text) const {
    std::string report;
    EXPECT_TRUE(WaitUntil([&] {
      report = OutputOf(Heapsift({"top", pid_, "--interval", "24h"}));
      return report.find(text) != std::string::npos;
    })) << report;
    return report;
  }
};

std::string GrowthList(const std::string& report) {
  const std::string rest = report.substr(report.rfind("Fastest-growing"));
  return rest.substr(0, rest.find("Most calls"));
}

TEST_F(TopTest, PrintsAtOnceWithoutATerminal) {
  const std::string report = ReportOnceItShows("B/s  Growing");
  EXPECT_THAT(report, HasSubstr("service (pid " + pid_ + "), a sample every"));
  EXPECT_THAT(report,
              ContainsRegex("Largest\n +8.0 MiB +[0-9.]+%  Cache "
                            ".service.cc:[0-9]+. <- main; 1 block; steady\n"));
  EXPECT_THAT(report, Not(HasSubstr("\033")));
  const std::vector<std::string> growth = Lines(GrowthList(report));
  ASSERT_EQ(growth.size(), 2) << report;
  EXPECT_THAT(growth[1], ContainsRegex("B/s  Growing .* <- main; .*, for "));
}

TEST_F(TopTest, ALastBurstIsNotGrowth) {
  ReportOnceItShows("B/s  Growing");
  EndService(SIGHUP);
  const std::string report =
      OutputOf(Heapsift({"top", pid_, "--interval", "500ms", "-n", "1"}));
  EXPECT_THAT(report, HasSubstr("(pid " + pid_ + "), dead"));
  EXPECT_THAT(report, HasSubstr("Cache (service.cc:"));
  EXPECT_THAT(report, Not(ContainsRegex("MiB[^\n]*Shrinking")));
  EXPECT_THAT(GrowthList(report), HasSubstr("Growing"));
  EXPECT_THAT(GrowthList(report), Not(HasSubstr("PlantedLeak")));
}

TEST_F(TopTest, RejectsBadArguments) {
  for (const auto& [flag, value] : {std::pair("--interval", "0"),
                                    {"--interval", "soon"},
                                    {"--interval", "25h"},
                                    {"--sites", "0"},
                                    {"--sites", "many"}}) {
    const Outcome outcome = RunCommand(Heapsift({"top", pid_, flag, value}));
    EXPECT_EQ(outcome.exit_code, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(flag));
  }
  const Outcome missing = RunCommand(Heapsift({"top", "2147483647"}));
  EXPECT_EQ(missing.exit_code, 1) << missing;
  EXPECT_THAT(missing.err, HasSubstr("2147483647"));
}

class TopOnTerminalTest : public ServiceTest {
 protected:
  TopOnTerminalTest() {
    const winsize size = {24, 80, 0, 0};
    EXPECT_EQ(openpty(&keyboard_, &terminal_, nullptr, nullptr, &size), 0);
    fcntl(keyboard_, F_SETFL, O_NONBLOCK);
  }
  ~TopOnTerminalTest() override {
    close(keyboard_);
    close(terminal_);
  }

  Command Top() const {
    Command command = Heapsift({"top", pid_, "--interval", "100ms"});
    // A session of its own, with the terminal as its controlling one.
    command.argv.insert(command.argv.begin(), {"setsid", "--ctty", "--wait"});
    command.before_exec = [this] {
      close(keyboard_);
      dup2(terminal_, STDIN_FILENO);
      dup2(terminal_, STDOUT_FILENO);
    };
    return command;
  }

  bool Shows(const std::string& text) {
    return WaitUntil([&] {
      char buffer[4096];
      for (ssize_t size; (size = read(keyboard_, buffer, sizeof buffer)) > 0;) {
        shown_.append(buffer, size);
      }
      return shown_.find(text) != std::string::npos;
    });
  }

  bool Echoes() const {
    termios modes{};
    return tcgetattr(keyboard_, &modes) == 0 && (modes.c_lflag & ECHO) != 0;
  }

  int keyboard_ = -1;
  int terminal_ = -1;
  std::string shown_;
};

TEST_F(TopOnTerminalTest, RefreshesUntilTheProcessDies) {
  const Process top(Top());
  ASSERT_TRUE(Shows("B/s  Growing")) << shown_ << top.err();
  PlantLeak();
  EXPECT_TRUE(Shows("%  PlantedLeak")) << shown_;
  EndService(SIGKILL);
  EXPECT_TRUE(Shows("), dead")) << shown_;
  EXPECT_TRUE(top.Wait().ok());
}

TEST_F(TopOnTerminalTest, QuitsOnAKeyAndRestoresTheTerminal) {
  for (const char key : {'q', '\003'}) {
    const Process top(Top());
    ASSERT_TRUE(WaitUntil([&] { return !Echoes(); })) << top.err();
    ASSERT_EQ(write(keyboard_, &key, 1), 1);
    const Outcome outcome = top.Wait();
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_TRUE(Echoes());
  }
}

}  // namespace
}  // namespace heapsift::test

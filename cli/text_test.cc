#include "cli/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace heapsift::cli {
namespace {

TEST(TextTest, PlainTextKeepsUtf8ButNoControls) {
  EXPECT_EQ(PlainText("größe €"), "größe €");
  EXPECT_EQ(PlainText("a\x1b[2J\n\x7f\xc2\x9b\xe2\x82"), "a?[2J??????");
  // An overlong escape, a surrogate, and a value past Unicode's last.
  EXPECT_EQ(PlainText("\xe0\x80\x9b\xed\xa0\x80\xf4\x90\x80\x80"),
            "??????????");
}

TEST(TextTest, QuotesForTheShell) {
  EXPECT_EQ(ShellQuote("/tmp/g++.1.pb.gz"), "/tmp/g++.1.pb.gz");
  EXPECT_EQ(ShellQuote("it's $x"), "'it'\\''s $x'");
  EXPECT_EQ(ShellQuote("a\nb"), "$'a\\x0ab'");
}

TEST(TextTest, ShortensAtACharacterAndKeepsBothEnds) {
  EXPECT_EQ(Shorten("short", 5), "short");
  EXPECT_EQ(Shorten("LongClassName::Method", 15), "LongCl...Method");
  for (size_t most = 3; most < 20; ++most) {
    const std::string shortened = Shorten("€€€€€€€€", most);
    EXPECT_EQ(PlainText(shortened), shortened);
    EXPECT_LE(shortened.size(), most);
  }
}

TEST(TextTest, FiguresKeepTheirSigns) {
  EXPECT_EQ(FormatBytes(-3 * 1048576.0), "-3.0 MiB");
  EXPECT_EQ(FormatCount(-123456, "block"), "-123,456 blocks");
}

}  // namespace
}  // namespace heapsift::cli

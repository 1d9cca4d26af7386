#include "base/options.h"

#include <gtest/gtest.h>

#include <string>

#include "base/parse.h"
#include "base/text.h"

namespace heapsift {
namespace {

TEST(ParseSize, ReadsSizesAsPeopleTypeThem) {
  for (const char* text : {"524288", "512k", "512K", "512KiB", "512 kb",
                           "512Ki", " 512k\r", "\"512k\"", "' 512K '", "0.5M",
                           ".5MiB", "524,288", "524_288", "+512k"}) {
    EXPECT_EQ(ParseSize(text), 524288U) << text;
  }
  EXPECT_EQ(ParseSize("1.5G"), 3U << 29);
  EXPECT_EQ(ParseSize("0"), 0U);
}

TEST(ParseSize, RefusesWhatItWouldHaveToGuess) {
  for (const char* text :
       {"", "k", "-1", "1,5M", "0,500M", "1.024", "12q", "1kk", "1e6", "0x10",
        "0.0001k", "18446744073709551616", "17179869184G", "\"1k"}) {
    EXPECT_EQ(ParseSize(text), std::nullopt) << text;
  }
}

TEST(ParseBool, ReadsBothAnswersAndNothingElse) {
  for (const char* text : {"1", "on", "TRUE", " Yes\r"}) {
    EXPECT_EQ(ParseBool(text), true) << text;
  }
  for (const char* text : {"0", "Off", "false", "'no'"}) {
    EXPECT_EQ(ParseBool(text), false) << text;
  }
  EXPECT_EQ(ParseBool("maybe"), std::nullopt);
}

TEST(ReadOptions, PrefersOurSpellingInEitherOrder) {
  const char* environment[] = {"HEAPSIFT_SAMPLE_BYTES=1k",
                               "TCMALLOC_SAMPLE_PARAMETER=7",
                               "TCMALLOC_STACKTRACE_METHOD=libgcc",
                               "HEAPSIFT_STACKTRACE_METHOD=FP", nullptr};
  Options options;
  ReadOptions(environment, options);
  EXPECT_EQ(options.sample_bytes, 1024U);
  EXPECT_EQ(options.method, Method::kFp);
  EXPECT_EQ(options.output.text[0], '/');
}

TEST(ReadOptions, SaysOneLineForABadValueAndKeepsTheDefault) {
  const char* environment[] = {"HEAPSIFT_MAX_DEPTH=20\n48", nullptr};
  Options options;
  testing::internal::CaptureStderr();
  ReadOptions(environment, options);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "heapsift: ignoring HEAPSIFT_MAX_DEPTH=20?48: expected a number "
            "from 1 to 1024\n");
  EXPECT_EQ(options.max_depth, 128U);
}

TEST(Plain, KeepsValidTextAndReplacesTheRest) {
  EXPECT_EQ(TextBuffer<64>(Plain{"gr\xc3\xbcn \xf0\x9f\x98\x80"}).view(),
            "gr\xc3\xbcn \xf0\x9f\x98\x80");
  // An escape, a C1 control, an overlong form, a surrogate and a cut character.
  EXPECT_EQ(
      TextBuffer<64>(Plain{"\x1b|\xc2\x9b|\xc0\xaf|\xed\xa0\x80|\xe2\x82"})
          .view(),
      "?|?"
      "?|?"
      "?|?"
      "?"
      "?|?"
      "?");
  EXPECT_EQ(TextBuffer<4>(Plain{"ab\xc3\xbc"}).view(), "ab");
}

}  // namespace
}  // namespace heapsift

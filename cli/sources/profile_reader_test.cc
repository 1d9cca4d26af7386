#include "cli/sources/profile_reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <random>
#include <vector>

#include "cli/testing/hand_made.h"

namespace heapsift::cli {
namespace {

using ::testing::ElementsAre;

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string Integer(uint64_t field, uint64_t value) {
  return Varint(field << 3) + Varint(value);
}

std::string Bytes(uint64_t field, const std::string& value) {
  return Varint(field << 3 | 2) + Varint(value.size()) + value;
}

// One sample through a location with an inlined call and one with no name.
// Its location ids are packed and its values are not.
std::string SmallProfile() {
  std::string profile =
      Bytes(1, Integer(1, 1)) + Bytes(1, Integer(1, 2)) +
      Bytes(2, Bytes(1, "\x07\x09") + Integer(2, 300) + Integer(2, 100)) +
      Bytes(3, Integer(1, 1) + Integer(2, 0x5000) + Integer(3, 0x6000) +
                   Integer(4, 0x1000) + Integer(5, 3)) +
      Bytes(4,
            Integer(1, 7) + Bytes(4, Integer(1, 1)) + Bytes(4, Integer(1, 2))) +
      Bytes(4, Integer(1, 9) + Integer(2, 1) + Integer(3, 0x5234)) +
      Bytes(5, Integer(1, 1) + Integer(2, 4)) +
      Bytes(5, Integer(1, 2) + Integer(2, 5)) + Integer(13, 6);
  for (const char* text : {"", "alloc_space", "inuse_space", "/lib/x.so",
                           "inner", "outer", "run: 7"}) {
    profile += Bytes(6, text);
  }
  return profile;
}

// Leaf first; empty for a frame with no name.
std::vector<std::string> Functions(const ParsedProfile& profile, size_t site) {
  const Snapshot& snapshot = profile.snapshot;
  const FrameNames& names = profile.names;
  std::vector<std::string> functions;
  for (const Frame frame :
       snapshot.Frames(snapshot.stacks[snapshot.sites[site].stack])) {
    const auto lines = names.Lines(names.PositionOf(frame));
    if (lines.empty()) functions.emplace_back();
    for (const FrameNames::Line& line : lines) {
      functions.emplace_back(names.String(line.function));
    }
  }
  return functions;
}

TEST(ProfileReaderTest, ReadsStacksValuesAndComments) {
  const absl::StatusOr<ParsedProfile> profile = ParseProfile(SmallProfile());
  ASSERT_TRUE(profile.ok()) << profile.status();
  const Snapshot& snapshot = profile->snapshot;
  ASSERT_EQ(snapshot.sites.size(), 1);
  const Snapshot::Site& site = snapshot.sites[0];
  EXPECT_EQ(site.allocated.bytes, 300);
  EXPECT_EQ(site.live.bytes, 100);
  ASSERT_THAT(Functions(*profile, 0), ElementsAre("inner", "outer", ""));
  const Frame unnamed = snapshot.Frames(snapshot.stacks[site.stack]).back();
  ASSERT_EQ(snapshot.modules.size(), 1);
  const Snapshot::Module& module = snapshot.modules[0];
  EXPECT_EQ(FrameModule(unnamed), module.id);
  EXPECT_EQ(snapshot.Path(module), "/lib/x.so");
  const CodeSegment& segment = module.segments().at(0);
  EXPECT_EQ(FrameAddress(unnamed) - segment.start + segment.file_offset,
            0x1234);
  EXPECT_THAT(profile->file.comments, ElementsAre("run: 7"));
}

TEST(ProfileReaderTest, KeepsLocationsWithNoAddressApart) {
  const absl::StatusOr<ParsedProfile> profile = ParseProfile(
      SmallProfile() + Bytes(4, Integer(1, 8) + Bytes(4, Integer(1, 2))) +
      Bytes(2, Integer(1, 8) + Integer(2, 1) + Integer(2, 1)));
  ASSERT_TRUE(profile.ok()) << profile.status();
  EXPECT_THAT(Functions(*profile, 0), ElementsAre("inner", "outer", ""));
  EXPECT_THAT(Functions(*profile, 1), ElementsAre("outer"));
}

TEST(ProfileReaderTest, RejectsWrongTypes) {
  for (const std::string& fault : {
           Integer(2, 1),               // A number for a message.
           Bytes(5, Bytes(2, "name")),  // The reverse.
       }) {
    EXPECT_EQ(ParseProfile(SmallProfile() + fault).status().message(),
              "the profile is damaged");
  }
  EXPECT_THAT(
      std::string(ParseProfile("heap profile: 1: 8").status().message()),
      testing::HasSubstr("pprof -proto"));
  EXPECT_THAT(std::string(ParseProfile("plain text").status().message()),
              testing::StartsWith("damaged, or not a heap profile"));
}

// The columns have the values 1, 2 and so on.
std::string ProfileWithColumns(const std::vector<std::string>& names) {
  std::string profile = Bytes(6, "");
  std::string values;
  for (size_t i = 0; i < names.size(); ++i) {
    profile += Bytes(6, names[i]) + Bytes(1, Integer(1, i + 1));
    values += Integer(2, i + 1);
  }
  return profile + Bytes(2, values);
}

TEST(ProfileReaderTest, TakesWhicheverOfTheUsualSampleTypesItHas) {
  const struct {
    std::vector<std::string> names;
    std::array<int64_t, 4> figures;  // In Go's order.
  } cases[] = {
      {{"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"},
       {1, 2, 3, 4}},
      {{"inuse_objects", "inuse_space"}, {0, 0, 1, 2}},
      {{"inuse_space"}, {0, 0, 0, 1}},
      {{"alloc_space", "alloc_objects"}, {2, 1, 0, 0}},
      {{"objects", "space", "resident_space", "swapped_space"}, {0, 0, 1, 2}},
      {{"cpu-time", "alloc-space", "heap-space"}, {0, 2, 0, 3}},
  };
  for (const auto& [names, figures] : cases) {
    const absl::StatusOr<ParsedProfile> profile =
        ParseProfile(ProfileWithColumns(names));
    ASSERT_TRUE(profile.ok()) << profile.status();
    const Site& site = profile->snapshot.sites[0];
    EXPECT_EQ((std::array{site.allocated.objects, site.allocated.bytes,
                          site.live.objects, site.live.bytes}),
              figures);
    EXPECT_EQ(profile->file.has_in_use, figures[3] != 0);
  }
  for (const char* other :
       {"cpu", "mapped_space", "resident_space", "inuse_objects"})
    EXPECT_TRUE(
        absl::IsOutOfRange(ParseProfile(ProfileWithColumns({other})).status()))
        << other;
}

TEST(ProfileReaderTest, RefusesWhatIsPastALimit) {
  std::string many_modules;
  for (size_t i = 0; i < kMaxModules; ++i)
    many_modules += Bytes(3, Integer(1, i + 2) + Integer(5, i % 2));
  const auto sample = [](char location, size_t depth) {
    return Bytes(2,
                 Bytes(1, std::string(depth, location)) + Bytes(2, "\x01\x01"));
  };
  std::string lines;
  for (int i = 0; i < 1000; ++i) lines += Bytes(4, Integer(1, 1));
  std::string inlined = Bytes(4, Integer(1, 8) + lines);
  for (int i = 0; i < 100; ++i) inlined += sample(8, 10);
  EXPECT_TRUE(ParseProfile(SmallProfile() + sample(9, kMostCallsInStack)).ok());
  for (const std::string& excess :
       {many_modules, sample(9, kMostCallsInStack + 1), inlined})
    EXPECT_TRUE(
        absl::IsOutOfRange(ParseProfile(SmallProfile() + excess).status()));
}

TEST(ProfileReaderTest, StoresAStringOnceHoweverOftenItIsNamed) {
  std::string encoded = SmallProfile() + Bytes(6, std::string(1 << 20, 'x'));
  for (uint64_t i = 10; i < 5010; ++i) {
    encoded += Integer(13, 7) +
               Bytes(5, Integer(1, i) + Integer(2, 7) + Integer(4, 7)) +
               Bytes(4, Integer(1, i) + Bytes(4, Integer(1, i))) +
               Bytes(2, Integer(1, i) + Bytes(2, "\x01\x01") +
                            Bytes(3, Integer(1, 7) + Integer(2, 7)));
  }
  const Capture capture = Stored(encoded);
  EXPECT_EQ(capture.profile->comments.size(), 2);
  size_t text = 0;
  for (const std::string& name : capture.stacks.text) text += name.size();
  EXPECT_LT(text, 20'000);
  EXPECT_LT(capture.stacks.records.text.size(), 1000);
}

TEST(ProfileReaderTest, RejectsReferencesToNothing) {
  const std::string values = Integer(2, 1) + Integer(2, 1);
  for (const std::string& fault : {
           Integer(13, 7),                           // A string.
           Bytes(2, Integer(1, 8) + values),         // A location.
           Bytes(2, Integer(2, 1)),                  // A value.
           Bytes(4, Integer(1, 8) + Integer(2, 2)),  // A mapping.
           Bytes(4, Bytes(4, Integer(1, 3))),        // A function.
           Varint(6 << 3 | 2) + Varint(UINT64_MAX),  // Bytes past the end.
       }) {
    EXPECT_FALSE(ParseProfile(SmallProfile() + fault).ok());
  }
}

TEST(ProfileReaderTest, RejectsEveryTruncation) {
  const std::string whole = SmallProfile();
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_FALSE(ParseProfile(whole.substr(0, length)).ok()) << length;
  }
}

TEST(ProfileReaderTest, WhateverSurvivesCorruptionIsConsistent) {
  std::mt19937 random(1);
  const std::string whole = SmallProfile();
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string damaged = whole;
    for (int i = 0; i <= round % 3; ++i) {
      damaged[random() % damaged.size()] = static_cast<char>(random());
    }
    const absl::StatusOr<ParsedProfile> profile = ParseProfile(damaged);
    if (!profile.ok()) continue;
    ++accepted;
    const Snapshot& snapshot = profile->snapshot;
    for (const Snapshot::Site& site : snapshot.sites) {
      ASSERT_LT(site.stack, snapshot.stacks.size());
      for (const Frame frame : snapshot.Frames(snapshot.stacks[site.stack])) {
        ASSERT_LT(profile->names.PositionOf(frame),
                  profile->names.frames().size());
      }
    }
  }
  EXPECT_GT(accepted, 0);
}

TEST(ProfileReaderTest, ReadsGzipAndNoticesAMissingTrailer) {
  const std::string path = testing::TempDir() + "/small.pb.gz";
  const std::string encoded = SmallProfile();
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, encoded.data(), encoded.size());
  ASSERT_EQ(gzclose(file), Z_OK);
  EXPECT_EQ(ReadUnpacked(path).value_or(""), encoded);

  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 4);
  EXPECT_EQ(ReadUnpacked(path).status().message(), "the gzip data is damaged");
  std::filesystem::remove(path);
  EXPECT_EQ(ReadUnpacked(path).status().message(), "No such file or directory");
}

}  // namespace
}  // namespace heapsift::cli

// Modules that come and go, or whose unwind tables are missing or damaged.

#include "tests/unwinders/unwinder_test.h"

namespace heapsift::test {
namespace {

TEST_P(OwnMethodTest, PassesAModuleWithNoTableIndex) {
  ExpectStacks(Record("plugin_host", {"use", Built("no_table_index.so")}),
               {"OlderSite", "PluginEntry", "UseOlder", "main"});
}

// The parameter is the kind of build id that the plugins have.
class PluginTest : public testing::TestWithParam<std::string> {
 protected:
  static std::string Older() { return Built("older_" + GetParam() + ".so"); }
  static std::string Newer() { return Built("newer_" + GetParam() + ".so"); }

  static Profile Record(const std::string& scenario,
                        const std::string& method = "cfi") {
    return QuietProfile(
        Sampled(method, {Built("plugin_host"), scenario, Older(), Newer()}));
  }
};

TEST_P(PluginTest, EachPluginAtOneAddressKeepsItsNames) {
  for (const char* method : {"cfi", "fp"}) {
    const Profile profile = Record("alternate", method);
    EXPECT_EQ(profile.AtLeaf("OlderSite").inuse_space, 3 * 1111) << method;
    EXPECT_EQ(profile.AtLeaf("NewerSite").inuse_space, 3 * 2222) << method;
  }
}

TEST_P(PluginTest, EachPluginAtOneAddressIsWalkedByItsOwnTables) {
  const Profile profile = Record("alternate");
  ExpectStacks(profile, {"OlderSite", "PluginEntry", "UseOlder", "main"});
  ExpectStacks(profile, {"NewerSite", "PluginEntry", "UseNewer", "main"});
  const Frame older = profile.SamplesUnder("OlderSite").at(0).frames.at(0);
  EXPECT_EQ(profile.mappings.at(older.mapping_id).build_id.empty(),
            GetParam() == "none");
}

TEST_P(PluginTest, AReplacedFileLendsNeitherTablesNorNames) {
  const ScratchDirectory directory;
  WriteFile(directory.Path("plugin.so"), ReadFile(Older()));
  WriteFile(directory.Path("upgrade.so"), ReadFile(Newer()));
  const Profile profile = QuietProfile(Sampled(
      "cfi", {Built("plugin_host"), "upgrade", directory.Path("plugin.so"),
              directory.Path("upgrade.so")}));
  ExpectStacks(profile, {"UseOlder", "main"});
  ExpectStacks(profile, {"UseNewer", "main"});
  EXPECT_EQ(profile.Under(kUnwindFailed), Values{});
  for (const Sample& sample : profile.SamplesUnder("UseOlder")) {
    EXPECT_FALSE(sample.Has("NewerSite"));
  }
  if (GetParam() != "none") {
    ExpectStacks(profile, {"NewerSite", "PluginEntry", "UseNewer", "main"});
  }
}

TEST_P(PluginTest, MarksAStackWhoseTablesAreUnreadableOrCorrupt) {
  for (const char* scenario : {"hide_tables", "overwrite_tables"}) {
    SCOPED_TRACE(scenario);
    ExpectStacks(Record(scenario), {"OlderSite", kUnwindFailed});
  }
}

TEST_P(PluginTest, SurvivesTablesThatBecomeUnreadableAfterUse) {
  EXPECT_EQ(Record("hide_used_tables").AtLeaf("OlderSite").alloc_objects, 2);
}

// Without a build id no rule is cached, so each walk reads the damage.
TEST_P(PluginTest, SurvivesAnyFlippedBitInItsTables) {
  EXPECT_EQ(Record("damage_each_byte").AtLeaf("OlderSite").alloc_objects,
            256 * 8);
}

INSTANTIATE_TEST_SUITE_P(BuildIds, PluginTest, testing::Values("sha1", "none"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace heapsift::test

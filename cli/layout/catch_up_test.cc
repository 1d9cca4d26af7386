#include "cli/layout/catch_up.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/align.h"

namespace heapsift::cli {
namespace {

constexpr uint64_t kGlobals = 0x10000;

// `memory` is the process as it is now, from address 0.
void CatchUpWith(const std::string& memory, HeapGraph& graph) {
  graph.blocks.Seal();
  const Range all = {kGlobals, memory.size()};
  ProcessImage image;
  Area& area = image.areas.emplace_back();
  area.range = all;
  area.kind = Area::kAnonymous;
  area.accessible = area.writable = true;
  image.runs = {{all}};
  image.memory = std::make_shared<StringSource>(memory);
  EXPECT_TRUE(CatchUp(image, graph, [](double, size_t) {
                return absl::OkStatus();
              }).ok());
}

// Nodes that are each linked to the next, and globals that point to some.
class QueueTest : public testing::Test {
 protected:
  static constexpr uint64_t kNodeSize = 48;

  // The nodes that a global points to.
  struct Global {
    int now;
    int as_read;
  };

  static uint64_t Node(int index) { return 2 * kGlobals + index * kNodeSize; }
  static uint64_t NextOf(int index) { return Node(index); }
  static uint64_t PreviousOf(int index) { return Node(index) + kPointerSize; }

  // The first `new_nodes` came after the graph was read, and it has the `torn`
  // links from an earlier moment. Returns the nodes that the globals come to
  // point to.
  std::vector<uint64_t> AfterCatchUp(const std::vector<Global>& globals,
                                     int new_nodes,
                                     const std::set<uint64_t>& torn) {
    std::string memory(RoundUp(Node(nodes_ + 1), kGlobals), '\0');
    HeapGraph graph;
    const auto store = [&](uint64_t address, uint64_t now, uint64_t as_read) {
      std::memcpy(&memory[address], &now, sizeof now);
      if (as_read != 0) graph.pointers.Add(address, as_read);
    };
    Range statics = {kGlobals, kGlobals};
    for (const Global& global : globals) {
      store(statics.end, Node(global.now), Node(global.as_read));
      graph.later.Add(statics.end, Node(global.as_read));
      statics.end += kPointerSize;
    }
    graph.roots = {{Root::kStatics, statics}};
    for (int i = 0; i < nodes_; ++i) {
      const auto link = [&](uint64_t address, uint64_t now) {
        const uint64_t as_read = torn.contains(address) ? kGlobals : now;
        store(address, now, i < new_nodes ? 0 : as_read);
      };
      link(NextOf(i), Node(i + 1));
      if (links_back_) link(PreviousOf(i), Node(i - 1));
      graph.blocks.Add(Range::Of(Node(i), kNodeSize));
    }
    CatchUpWith(memory, graph);
    for (const HeapGraph::LateTargets& late : graph.late_targets) {
      for (const BlockId block : late.blocks)
        late_nodes_.push_back(graph.blocks[block].start);
    }
    std::vector<uint64_t> targets;
    graph.later.ForEachIn(
        statics, [&](uint64_t, uint64_t target) { targets.push_back(target); });
    return targets;
  }

  // Of a queue whose one global points to node 0.
  uint64_t FirstNodeAfterCatchUp(int new_nodes,
                                 const std::set<uint64_t>& torn) {
    return AfterCatchUp({{0, new_nodes}}, new_nodes, torn).at(0);
  }

  int nodes_ = 3000;
  bool links_back_ = true;
  std::vector<uint64_t> late_nodes_;
};

TEST_F(QueueTest, ItStartsAfterItsLastTornLink) {
  EXPECT_EQ(FirstNodeAfterCatchUp(20, {}), Node(20));
  EXPECT_EQ(FirstNodeAfterCatchUp(20, {NextOf(60), NextOf(100)}), Node(101));
}

TEST_F(QueueTest, ALinkBackMayBeTheOnlyTornOne) {
  EXPECT_EQ(FirstNodeAfterCatchUp(20, {PreviousOf(60)}), Node(60));
}

TEST_F(QueueTest, ABusyOneMayBeTornAfterALongRunOfRightLinks) {
  EXPECT_EQ(FirstNodeAfterCatchUp(300, {NextOf(900)}), Node(901));
}

TEST_F(QueueTest, OneWithoutLinksBackKeepsBothSidesOfATear) {
  links_back_ = false;
  EXPECT_EQ(FirstNodeAfterCatchUp(300, {NextOf(900)}), Node(901));
  EXPECT_THAT(late_nodes_, testing::ElementsAre(Node(300)));
}

TEST_F(QueueTest, ACursorDoesNotCutOffTheNodesBehindIt) {
  links_back_ = false;
  EXPECT_THAT(AfterCatchUp({{220, 200}, {20, 0}}, 0, {}),
              testing::ElementsAre(Node(220), Node(20)));
}

TEST_F(QueueTest, AVeryBusyOneLeavesReadsForTheNext) {
  nodes_ = 200'000;
  EXPECT_THAT(AfterCatchUp({{0, 30'000}, {190'000, 190'020}}, 30'000, {}),
              testing::ElementsAre(Node(30'000), Node(190'000)));
}

// A global points to a vector, whose table points to items. The graph has the
// table from a moment when it was free.
class CopiedTableTest : public testing::Test {
 protected:
  static constexpr uint64_t kOwner = 2 * kGlobals;
  static constexpr uint64_t kOtherOwner = kOwner + 32;
  static constexpr size_t kItems = 1000;
  static constexpr Range kTable = {3 * kGlobals,
                                   3 * kGlobals + kItems* kPointerSize};
  static constexpr uint64_t kFirstItem = 4 * kGlobals;
  static constexpr uint64_t kItemSize = 32;
  using Words = std::array<uint64_t, 3>;
  static constexpr Words kVector = {kTable.start, kTable.end, kTable.end};
  static constexpr Words kFreed = {kOtherOwner, kTable.end, kTable.end};

  struct Scene {
    uint64_t global_as_read = kOwner;
    bool has_owner = true;  // Whether that is a block of the graph.
    Words owner_as_read = kVector;
    Words owner_now = kVector;
  };

  static size_t ItemsFoundLate(const Scene& scene) {
    std::string memory(5 * kGlobals, '\0');
    const auto store = [&](uint64_t address, uint64_t now) {
      std::memcpy(&memory[address], &now, sizeof now);
    };
    HeapGraph graph;
    graph.roots = {{Root::kStatics, Range::Of(kGlobals, kPointerSize)}};
    store(kGlobals, kOwner);
    graph.pointers.Add(kGlobals, scene.global_as_read);
    graph.later.Add(kGlobals, scene.global_as_read);
    for (size_t i = 0; i < kVector.size(); ++i) {
      store(kOwner + i * kPointerSize, scene.owner_now[i]);
      graph.pointers.Add(kOwner + i * kPointerSize, scene.owner_as_read[i]);
    }
    if (scene.has_owner) graph.blocks.Add({kOwner, kOtherOwner});
    graph.blocks.Add(kTable);
    for (size_t i = 0; i < kItems; ++i) {
      store(kTable.start + i * kPointerSize, kFirstItem + i * kItemSize);
      graph.blocks.Add(Range::Of(kFirstItem + i * kItemSize, kItemSize));
    }
    CatchUpWith(memory, graph);
    std::set<BlockId> items;
    for (const HeapGraph::LateTargets& late : graph.late_targets) {
      for (const BlockId block : late.blocks) {
        if (graph.blocks[block].start >= kFirstItem) items.insert(block);
      }
    }
    return items.size();
  }
};

TEST_F(CopiedTableTest, ItIsReadBehindAnOwnerThatIsBackAsItWas) {
  EXPECT_EQ(ItemsFoundLate({.global_as_read = kOtherOwner}), kItems);
}

TEST_F(CopiedTableTest, ItIsReadBehindAnOwnerThatWasFree) {
  EXPECT_EQ(ItemsFoundLate({.has_owner = false, .owner_as_read = kFreed}),
            kItems);
}

TEST_F(CopiedTableTest, APointerToAnOwnerThatStaysFreeHoldsNothing) {
  EXPECT_EQ(ItemsFoundLate({.has_owner = false}), 0);
  EXPECT_EQ(
      ItemsFoundLate({.has_owner = false,
                      .owner_as_read = {kOtherOwner, kFirstItem, kOwner},
                      .owner_now = {kOtherOwner + 32, kFirstItem, kOwner}}),
      0);
}

TEST(CatchUpTest, ManyWordsThatLeadToOneLargeTableDoNotOutrunIt) {
  constexpr uint64_t kOwner = 2 * kGlobals;
  constexpr Range kTable = {3 * kGlobals, 16 << 20};
  std::string memory(kTable.end + kGlobals, '\0');
  HeapGraph graph;
  const Range statics = Range::Of(kGlobals, 1000 * kPointerSize);
  graph.roots = {{Root::kStatics, statics}};
  for (uint64_t at = statics.start; at < statics.end; at += kPointerSize) {
    std::memcpy(&memory[at], &kOwner, sizeof kOwner);
    graph.later.Add(at, kTable.start);
  }
  const std::array words = {kTable.start, kTable.end, kTable.end};
  std::memcpy(&memory[kOwner], words.data(), sizeof words);
  for (size_t i = 0; i < words.size(); ++i)
    graph.pointers.Add(kOwner + i * kPointerSize, words[i]);
  graph.blocks.Add(Range::Of(kOwner, sizeof words));
  graph.blocks.Add(kTable);
  CatchUpWith(memory, graph);
  EXPECT_TRUE(graph.has_changed);
  EXPECT_FALSE(graph.is_outrun);
}

}  // namespace
}  // namespace heapsift::cli

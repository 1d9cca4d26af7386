#include "cli/layout/catch_up.h"

#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <set>
#include <string>

namespace heapsift::cli {
namespace {

// A doubly linked queue, whose global points to node 0. The graph has the
// global as it was when a later node was the first.
class QueueTest : public testing::Test {
 protected:
  static constexpr uint64_t kGlobal = 0x10000;
  static constexpr uint64_t kNodeSize = 48;
  static constexpr int kNodes = 3000;

  static uint64_t Node(int index) { return 2 * kGlobal + index * kNodeSize; }
  static uint64_t NextOf(int index) { return Node(index); }
  static uint64_t PreviousOf(int index) { return Node(index) + kPointerSize; }

  // The first `new_nodes` came after the graph was read, and it has the `torn`
  // links from an earlier moment. Returns the node that the global comes to
  // point to.
  static uint64_t FirstNodeAfterCatchUp(int new_nodes,
                                        const std::set<uint64_t>& torn) {
    const Range all = {kGlobal, 5 * kGlobal};
    std::string memory(all.end, '\0');
    HeapGraph graph;
    const auto store = [&](uint64_t address, uint64_t now, uint64_t as_read) {
      std::memcpy(&memory[address], &now, sizeof now);
      if (as_read != 0) graph.pointers.Add(address, as_read);
    };
    store(kGlobal, Node(0), Node(new_nodes));
    graph.later.Add(kGlobal, Node(new_nodes));
    graph.roots = {{Root::kStatics, Range::Of(kGlobal, kPointerSize)}};
    for (int i = 0; i < kNodes; ++i) {
      for (const auto& [link, now] :
           {std::pair(NextOf(i), Node(i + 1)), {PreviousOf(i), Node(i - 1)}})
        store(link, now,
              i < new_nodes         ? 0
              : torn.contains(link) ? kGlobal
                                    : now);
      graph.blocks.Add(Range::Of(Node(i), kNodeSize));
    }
    graph.blocks.Seal();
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
    return graph.later.At(kGlobal);
  }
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

}  // namespace
}  // namespace heapsift::cli

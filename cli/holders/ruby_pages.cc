#include "cli/holders/ruby_pages.h"

#include <cstdint>

#include "runtimes/ruby/layout.h"

namespace heapsift::cli {
namespace {

bool StartsPage(const HeapGraph& graph, uint64_t page) {
  constexpr uint64_t kLargestSlot = 1 << 10;
  constexpr uint64_t kFieldsOfRecord = 8 * kPointerSize;
  const uint64_t record = graph.pointers.At(page);
  const BlockId block = graph.blocks.Find(record);
  if (block == kNoBlock || graph.blocks[block].start != record) return false;
  bool points_back = false;
  graph.pointers.ForEachIn(Range::Of(record, kFieldsOfRecord),
                           [&](uint64_t, uint64_t target) {
                             points_back |= target - page <= kLargestSlot;
                           });
  return points_back;
}

}  // namespace

RangeSet FindRubyPages(const HeapGraph& graph) {
  RangeSet pages;
  for (const Root& root : graph.roots) {
    if (root.kind != Root::kMapping || !root.name.empty()) continue;
    // The pointers, and not the addresses: a root may be vast and untouched.
    graph.pointers.ForEachIn(root.range, [&](uint64_t page, uint64_t) {
      if (page % kSmallRubyPage != 0 || !StartsPage(graph, page)) return;
      const bool is_large = page % kLargeRubyPage == 0 &&
                            !StartsPage(graph, page + kSmallRubyPage);
      pages.Add(Range::Of(page, is_large ? kLargeRubyPage : kSmallRubyPage));
    });
  }
  return pages;
}

}  // namespace heapsift::cli

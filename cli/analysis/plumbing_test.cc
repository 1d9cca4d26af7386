#include "cli/analysis/plumbing.h"

#include <gtest/gtest.h>

namespace heapsift::cli {
namespace {

TEST(PlumbingTest, KnowsWrappersAndStandardLibraries) {
  for (const char* function :
       {"zmalloc", "ztrycalloc_usable", "g_malloc0_n", "palloc0", "xstrdup",
        "xmalloc.constprop.0", "AllocSetAlloc",
        "rocksdb::Arena::AllocateAligned", "operator new[]",
        "std::vector::push_back"}) {
    EXPECT_TRUE(IsPlumbing(function, "", "app")) << function;
  }
  EXPECT_TRUE(
      IsPlumbing("_M_create", "/usr/include/c++/12/bits/string.tcc", "app"));
  EXPECT_TRUE(IsPlumbing("", "", "libc.so.6"));
}

TEST(PlumbingTest, LeavesTheUsersOwnFunctions) {
  for (const char* function : {"AllocateSession", "malloc_stats_page",
                               "Allocator::Refill", "main", ""}) {
    EXPECT_FALSE(IsPlumbing(function, "app.cc", "libcache.so")) << function;
  }
}

}  // namespace
}  // namespace heapsift::cli

#include "cli/symbols/demangle.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"

namespace heapsift::cli {
namespace {

TEST(DemangleTest, ShortensFunctionNames) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"f", "f"},
      {"[truncated]", "[truncated]"},
      {"_Zbroken", "_Zbroken"},
      {"_ZNK3Foo3barEi", "Foo::bar"},
      {"_ZN12_GLOBAL__N_14LeakEv", "Leak"},
      {"_Z4NameB5cxx11v.cold", "Name"},
      {"_Z3getIiEPKcT_", "get"},
      {"_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_"
       "iteratorIPiS1_EEDpOT_",
       "std::vector::_M_realloc_insert"},
      {"_ZZ4mainENKUlvE_clEv", "main::{lambda#1}::operator()"},
      {"_ZN3FoolsIiEEvT_", "Foo::operator<<"},
      {"_ZN3FooptEv", "Foo::operator->"},
      {"_Znam", "operator new[]"},
      {"_Z12operator_mapi", "operator_map"},
  };
  for (const auto& [symbol, name] : cases) {
    EXPECT_EQ(Demangle(symbol).brief, name);
  }
}

TEST(DemangleTest, KeepsTheDetailThatTellsFunctionsApart) {
  const Demangled name = Demangle("_ZN4PoolI7SessionE4GrowEi.cold");
  EXPECT_EQ(name.with_arguments, "Pool<Session>::Grow");
  EXPECT_EQ(name.signature, "Pool<Session>::Grow(int)");
  EXPECT_FALSE(name.is_rust);
  EXPECT_TRUE(Demangle("_ZN4core3ptr4read17h0123456789abcdefE").is_rust);
}

TEST(DemangleTest, LeavesOutParametersThatStandForGigabytes) {
  // Each parameter is a pair of the one before.
  std::string symbol = "_Z1f1PIiiE";
  for (const char level : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUV"))
    symbol += absl::StrFormat("S_IS%c_S%c_E", level, level);
  EXPECT_EQ(Demangle(symbol).signature, "f");
  // Ten levels are about what five nested maps come to.
  EXPECT_GT(Demangle(symbol.substr(0, 110)).signature.size(), 10'000);
}

}  // namespace
}  // namespace heapsift::cli

#include "cli/symbols/imported_calls.h"

#include <gtest/gtest.h>

#include <boost/algorithm/hex.hpp>

namespace heapsift::cli {
namespace {

// `call` returns to 0x2008, and `stub` lies at 0x1000. Both are in hexadecimal.
std::optional<uint64_t> SlotOf(int machine, const std::string& call,
                               const std::string& stub = "") {
  std::string code(0x3000, '\0');
  code.replace(0x1000, stub.size() / 2, boost::algorithm::unhex(stub));
  code.replace(0x2008 - call.size() / 2, call.size() / 2,
               boost::algorithm::unhex(call));
  return SlotOfCall(machine, 0x2008, [&](uint64_t address, size_t size) {
    return address < 0x2800 ? code.substr(address, size) : std::string(size, 0);
  });
}

TEST(ImportedCallsTest, FollowsEachKindOfPltOnX86) {
  const std::string call = "e8f8efffff";
  EXPECT_EQ(SlotOf(EM_X86_64, call, "ff25fa3f0000"), 0x5000);
  EXPECT_EQ(SlotOf(EM_X86_64, call, "f30f1efaff25f63f0000"), 0x5000);
  EXPECT_EQ(SlotOf(EM_X86_64, call, "f30f1efaf2ff25f53f0000"), 0x5000);
  EXPECT_EQ(SlotOf(EM_X86_64, call, "f30f1efa41bb07000000ff25f03f0000"),
            0x5000);
  EXPECT_EQ(SlotOf(EM_X86_64, "ff15f82f0000"), 0x5000);
  // A function of the same module, and a call through a register.
  EXPECT_EQ(SlotOf(EM_X86_64, call, "554889e5"), std::nullopt);
  EXPECT_EQ(SlotOf(EM_X86_64, "ffd0"), std::nullopt);
}

TEST(ImportedCallsTest, FollowsEachKindOfPltOnArm) {
  const std::string call = "fffbff97";
  EXPECT_EQ(SlotOf(EM_AARCH64, call, "f00000f0110a40f9"), 0x20010);
  EXPECT_EQ(SlotOf(EM_AARCH64, call, "5f2403d5f00000f0110a40f9"), 0x20010);
  EXPECT_EQ(SlotOf(EM_AARCH64, call, "f0fffff0110a40f9"), 0x10);
  EXPECT_EQ(SlotOf(EM_AARCH64, call, "fd7bbfa9"), std::nullopt);
  EXPECT_EQ(SlotOf(EM_AARCH64, "00003fd6"), std::nullopt);
}

}  // namespace
}  // namespace heapsift::cli

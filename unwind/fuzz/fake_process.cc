#include "unwind/fuzz/fake_process.h"

#include "tests/fuzz/guarded_pages.h"

namespace heapsift::fuzz {

BoundedMemory LoadTables(std::string_view bytes) {
  static GuardedPages pages(kTables, 4 * kPageSize);
  return BoundedMemory(pages.Load(bytes));
}

void LoadStacks(std::string_view words) {
  static GuardedPages stack(kStack.begin, kPageSize);
  static GuardedPages other_stack(kOtherStack.begin, kPageSize);
  char page[kPageSize] = {};
  for (size_t at = 0; at < words.size() && at < sizeof page; at += kWord) {
    words.copy(page + sizeof page - kWord - at, kWord, at);
  }
  stack.Load({page, sizeof page});
  other_stack.Load({page, sizeof page});
}

bool StackMemory::MoveWindow(uint64_t address, size_t size) {
  for (const AddressRange& stack : {kStack, kOtherStack}) {
    if (stack.Contains(address, size)) {
      window_ = stack;
      return true;
    }
  }
  return false;
}

Registers MakeRegisters(uint64_t pc, uint64_t sp, uint64_t fp,
                        uint16_t also_known) {
  Registers registers{};
  for (size_t number = 0; number < kProgramCounter; ++number) {
    if ((also_known >> number & 1) != 0) {
      registers.Set(number, kStack.end - (number + 1) * 2 * kWord);
    }
  }
  registers.Set(kProgramCounter, pc);
  registers.Set(kStackPointer, sp);
  registers.Set(kFramePointer, fp);
  return registers;
}

}  // namespace heapsift::fuzz

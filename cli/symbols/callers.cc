#include "cli/symbols/callers.h"

#include <dwarf.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

namespace heapsift::cli {

std::optional<Registers> CallerOf(
    const Registers& callee, ModuleFiles& files, uint64_t bias,
    absl::FunctionRef<std::optional<uint64_t>(uint64_t)> read_word) {
  Dwarf_Frame* found = nullptr;
  if (dwarf_cfi_addrframe(files.unwind_tables(), callee.address() - bias,
                          &found) != 0)
    return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found,
                                                                 &std::free);
  Dwarf_Op* rule = nullptr;
  size_t length = 0;
  bool is_signal = false;
  const int return_column =
      dwarf_frame_info(found, nullptr, nullptr, &is_signal);
  if (dwarf_frame_cfa(found, &rule, &length) != 0 || length != 1 || is_signal ||
      rule->atom != DW_OP_bregx || !callee.Has(rule->number))
    return std::nullopt;
  const uint64_t top = callee.value[rule->number] + rule->number2;

  // A register with no rule is as the callee has it.
  Registers caller = callee;
  caller.pc_is_exact = false;
  bool has_return_address = false;
  for (int number = 0; std::cmp_less(number, kRegisterCount); ++number) {
    std::array<Dwarf_Op, 3> room;
    if (dwarf_frame_register(found, number, room.data(), &rule, &length) != 0 ||
        length != 2 || rule[0].atom != DW_OP_call_frame_cfa ||
        rule[1].atom != DW_OP_plus_uconst)
      continue;
    const std::optional<uint64_t> saved = read_word(top + rule[1].number);
    if (!saved) return std::nullopt;
    caller.Set(number, *saved);
    has_return_address |= number == return_column;
  }
  if (!has_return_address || top <= callee.sp()) return std::nullopt;
  caller.Set(kProgramCounter, caller.value[return_column] & kFrameAddressMask);
  caller.Set(kStackPointer, top);
  return caller;
}

}  // namespace heapsift::cli

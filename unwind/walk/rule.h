#ifndef HEAPSIFT_UNWIND_WALK_RULE_H_
#define HEAPSIFT_UNWIND_WALK_RULE_H_

#include <cstdint>

#include "base/stack_trace.h"
#include "unwind/dwarf/cfi_interpreter.h"
#include "unwind/memory.h"
#include "unwind/registers.h"

namespace heapsift {

// All that a walk needs to know about one address, in one word.
//
// Nearly every frame is kOffsets:
//   caller's sp = (sp or fp) + cfa_offset
//   caller's pc = the word below (sp or fp) + record_end
//   caller's fp = fp, or the word fp_slot words below that same place
// Both words lie between the base register and the caller's sp. With no link
// register the two offsets are one; otherwise each has 16 bits, and counts
// words.
class Rule {
 public:
  enum Kind : uint8_t {
    kBadTable,
    kOutermost,
    kInterpret,  // Needs its whole row.
    kOffsets,
  };

  // The fp_slot of a frame that leaves fp alone. It is the return address's, so
  // that loading it is always safe.
  static constexpr uint64_t kFpUnchanged = 1;

  constexpr explicit Rule(uint64_t bits) : bits_(bits) {}
  static constexpr Rule OfKind(Kind kind) {
    return Rule(uint64_t{kind} << kKindShift);
  }
  static constexpr uint64_t kLargestOffset =
      kHasLinkRegister ? UINT16_MAX * sizeof(uint64_t) : UINT32_MAX;
  // For a frame that has the return address just below the caller's sp.
  static constexpr Rule Offsets(bool from_fp, uint32_t cfa_offset,
                                uint8_t fp_slot) {
    return Offsets(from_fp, cfa_offset, cfa_offset, fp_slot);
  }
  static constexpr Rule Offsets(bool from_fp, uint32_t cfa_offset,
                                uint32_t record_end, uint8_t fp_slot) {
    const uint64_t offsets = kHasLinkRegister
                                 ? record_end / kWord << 16 | cfa_offset / kWord
                                 : cfa_offset;
    return Rule(OfKind(kOffsets).bits_ | (from_fp ? kFromFp : 0) |
                uint64_t{fp_slot} << kSlotShift | offsets);
  }
  // Assumes that the code keeps a frame pointer. With a link register, the
  // caller's sp may be higher than this rule says.
  static constexpr Rule FramePointerGuess() {
    return Rule(Offsets(true, 16, 2).bits_ | kGuess);
  }
  // For code with no table, where a guess at a frame pointer would be wrong.
  static constexpr Rule NoTable() {
    return Rule(OfKind(kBadTable).bits_ | kTableMissing);
  }
  static Rule FromRow(const Row& row);

  constexpr Rule InModule(ModuleId module, bool unloadable, bool hidden) const {
    return Rule(bits_ | MakeFrame(module, 0) | (unloadable ? kUnloadable : 0) |
                (hidden ? kHidden : 0));
  }

  // For a guess in a program that has Go's runtime.
  constexpr Rule InGo() const { return Rule(bits_ | kInGo); }

  uint64_t bits() const { return bits_; }
  Kind kind() const { return static_cast<Kind>(bits_ >> kKindShift & 3); }
  uint64_t cfa_offset() const {
    return kHasLinkRegister ? static_cast<uint16_t>(bits_) * kWord
                            : static_cast<uint32_t>(bits_);
  }
  uint64_t record_end() const {
    return kHasLinkRegister ? static_cast<uint16_t>(bits_ >> 16) * kWord
                            : cfa_offset();
  }
  uint64_t fp_slot() const { return static_cast<uint8_t>(bits_ >> kSlotShift); }
  bool from_fp() const { return (bits_ & kFromFp) != 0; }
  bool is_guess() const { return (bits_ & kGuess) != 0; }
  bool is_in_go() const { return (bits_ & kInGo) != 0; }
  bool table_is_missing() const { return (bits_ & kTableMissing) != 0; }
  // The rule holds only while its module stays loaded.
  bool unloadable() const { return (bits_ & kUnloadable) != 0; }
  // The frame is the profiler's own.
  bool hidden() const { return (flags() & kHidden >> kKindShift) != 0; }
  // One comparison for each common case, in a visible module that is never
  // unloaded: offsets from sp, and the usual frame-pointer frame.
  bool is_plain_from_sp() const { return flags() == kOffsets; }
  bool is_plain_frame_record() const {
    return (bits_ | kGuess) << 16 == FramePointerGuess().bits_ << 16;
  }
  ModuleId module() const { return FrameModule(bits_); }
  Frame FrameAt(uint64_t address) const {
    return (bits_ & ~kFrameAddressMask) + address;
  }

 private:
  uint8_t flags() const { return static_cast<uint8_t>(bits_ >> kKindShift); }

  static constexpr uint64_t kWord = sizeof(uint64_t);
  static constexpr int kSlotShift = 32;
  static constexpr int kKindShift = 40;
  static constexpr uint64_t kFromFp = uint64_t{1} << 42;
  static constexpr uint64_t kGuess = uint64_t{1} << 43;
  static constexpr uint64_t kUnloadable = uint64_t{1} << 44;
  static constexpr uint64_t kHidden = uint64_t{1} << 45;
  static constexpr uint64_t kTableMissing = uint64_t{1} << 46;
  static constexpr uint64_t kInGo = uint64_t{1} << 47;

  uint64_t bits_;
};

// Interprets the tables for `address`, leaving its row, if it has one, in
// `interpreter`. Code that they do not cover gets the frame pointer guess.
Rule RuleFromTables(Memory& tables, uint64_t eh_frame_hdr, uint64_t address,
                    CfiInterpreter& interpreter);

}  // namespace heapsift

#endif  // HEAPSIFT_UNWIND_WALK_RULE_H_

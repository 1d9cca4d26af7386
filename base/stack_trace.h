#ifndef HEAPSIFT_BASE_STACK_TRACE_H_
#define HEAPSIFT_BASE_STACK_TRACE_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "base/arch.h"

namespace heapsift {

// Identifies one load of one module, for as long as a stack names it.
using ModuleId = uint16_t;
inline constexpr ModuleId kNoModule = 0;
// Frames in further modules have no module, and are stepped by frame pointer.
inline constexpr size_t kMaxModules = 8192;

// A ModuleId in the top 16 bits, over the address of the call instruction's
// last byte. The id keeps the frame's meaning when the address is reused.
using Frame = uint64_t;
inline constexpr int kFrameAddressBits = 48;
inline constexpr uint64_t kFrameAddressMask =
    (uint64_t{1} << kFrameAddressBits) - 1;

constexpr bool CanBeCode(uint64_t address) {
  return address >= kPageSize && address <= kFrameAddressMask;
}

constexpr Frame MakeFrame(ModuleId module, uint64_t address) {
  return uint64_t{module} << kFrameAddressBits | address;
}
constexpr ModuleId FrameModule(Frame frame) {
  return static_cast<ModuleId>(frame >> kFrameAddressBits);
}
constexpr uint64_t FrameAddress(Frame frame) {
  return frame & kFrameAddressMask;
}

// Stands for a run of frames in generated code. No real code is at its address.
inline constexpr Frame kGeneratedFrame = MakeFrame(kNoModule, 0x100);

// Frames of an interpreter, which the ledger names. Such an address is a hash
// of the function, file and line, and so the same in every process.
inline constexpr ModuleId kSyntheticModule = UINT16_MAX;
// One whose name there was no room for.
inline constexpr Frame kUnnamedSyntheticFrame = MakeFrame(kSyntheticModule, 1);

constexpr bool IsLoadedModule(ModuleId module) {
  return module != kNoModule && module != kSyntheticModule;
}

// Why a stack ends where it does. Stored in ledgers: append only.
enum class StackEnd : uint8_t {
  kComplete,     // At the first frame of the thread or fiber.
  kTruncated,    // At the depth limit.
  kBadFrame,     // A frame led to unreadable memory or made no sense.
  kNoTable,      // No unwind table, and no usable frame pointer.
  kBadTable,     // A malformed unwind table.
  kFault,        // libunwind or libgcc faulted.
  kNotCaptured,  // The method is `none`.
  kOverflow,     // There was no memory for the stack.
  kRetired,      // Stands for stacks that were dropped with nothing in use.
};

inline constexpr size_t kStackEndCount =
    static_cast<size_t>(StackEnd::kRetired) + 1;

struct StackTrace {
  absl::Span<const Frame> frames;  // Leaf first.
  StackEnd end;
};

}  // namespace heapsift

#endif  // HEAPSIFT_BASE_STACK_TRACE_H_

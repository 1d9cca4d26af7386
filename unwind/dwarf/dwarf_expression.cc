#include "unwind/dwarf/dwarf_expression.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "unwind/dwarf/dwarf_reader.h"

namespace heapsift {
namespace {

// DW_OP_*
enum Operation : uint8_t {
  kAddr = 0x03,
  kDeref = 0x06,
  kConst1u = 0x08,
  kConst1s,
  kConst2u,
  kConst2s,
  kConst4u,
  kConst4s,
  kConst8u,
  kConst8s,
  kConstu,
  kConsts,
  kDup,
  kDrop,
  kOver,
  kPick,
  kSwap,
  kRot,
  kAbs = 0x19,
  kAnd,
  kDiv,
  kMinus,
  kMod,
  kMul,
  kNeg,
  kNot,
  kOr,
  kPlus,
  kPlusUconst,
  kShl,
  kShr,
  kShra,
  kXor,
  kBra,
  kEq,
  kGe,
  kGt,
  kLe,
  kLt,
  kNe,
  kSkip,
  kLit0 = 0x30,
  kReg0 = 0x50,
  kBreg0 = 0x70,
  kRegx = 0x90,
  kBregx = 0x92,
  kDerefSize = 0x94,
  kNoOperation = 0x96,
};

std::optional<uint64_t> Binary(uint8_t opcode, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (opcode) {
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kPlus:
      return a + b;
    case kMinus:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      if (b == 0) return std::nullopt;
      // The smallest value divided by -1 would trap.
      return signed_b == -1 ? 0 - a
                            : static_cast<uint64_t>(signed_a / signed_b);
    case kMod:
      return b == 0 ? std::nullopt : std::optional(a % b);
    case kShl:
      return b < 64 ? a << b : 0;
    case kShr:
      return b < 64 ? a >> b : 0;
    case kShra:
      return signed_a >> std::min<uint64_t>(b, 63);
    case kEq:
      return a == b;
    case kNe:
      return a != b;
    case kGe:
      return signed_a >= signed_b;
    case kGt:
      return signed_a > signed_b;
    case kLe:
      return signed_a <= signed_b;
    case kLt:
      return signed_a < signed_b;
    default:
      return std::nullopt;
  }
}

class Machine {
 public:
  Machine(Memory& tables, AddressRange code, const Registers& registers,
          Memory& stack)
      : reader_(tables, code),
        code_(code),
        registers_(registers),
        stack_(stack) {}

  Evaluation Run(std::optional<uint64_t> initial_value) {
    if (initial_value) Push(*initial_value);
    // Branches can loop.
    constexpr int kMostSteps = 512;
    for (int step = 0; !reader_.at_end() && status_ == Evaluation::kOk;
         ++step) {
      if (step == kMostSteps) Fail(Evaluation::kMalformed);
      Execute(reader_.Fixed<uint8_t>());
    }
    const uint64_t result = Pop();
    if (!reader_.ok()) Fail(Evaluation::kMalformed);
    return {status_, result};
  }

 private:
  static constexpr size_t kCapacity = 16;

  void Fail(Evaluation::Status status) {
    if (status_ == Evaluation::kOk) status_ = status;
  }
  void Push(uint64_t value) {
    if (size_ == kCapacity) return Fail(Evaluation::kMalformed);
    values_[size_++] = value;
  }
  // The value `depth` below the top.
  uint64_t& Peek(size_t depth = 0) {
    if (depth < size_) return values_[size_ - 1 - depth];
    Fail(Evaluation::kMalformed);
    return values_[0];
  }
  uint64_t Pop() {
    const uint64_t value = Peek();
    if (size_ > 0) --size_;
    return value;
  }
  void PushRegister(uint64_t number, uint64_t offset) {
    if (!registers_.Has(number)) return Fail(Evaluation::kUnknownRegister);
    Push(registers_.value[number] + offset);
  }
  void Dereference(size_t size) {
    const uint64_t address = Pop();
    if (size == 0 || size > sizeof(uint64_t)) {
      return Fail(Evaluation::kMalformed);
    }
    if (!stack_.CanRead(address, size)) return Fail(Evaluation::kUnreadable);
    uint64_t value = 0;
    memcpy(&value, reinterpret_cast<const void*>(address), size);
    Push(value);
  }
  void Branch(bool taken) {
    const auto distance = reader_.Fixed<int16_t>();
    if (!taken) return;
    const uint64_t target = reader_.position() + distance;
    if (!code_.Contains(target, 0)) return Fail(Evaluation::kMalformed);
    reader_.Seek(target);
  }
  void Execute(uint8_t opcode);

  DwarfReader reader_;
  AddressRange code_;
  const Registers& registers_;
  Memory& stack_;
  uint64_t values_[kCapacity] = {};
  size_t size_ = 0;
  Evaluation::Status status_ = Evaluation::kOk;
};

void Machine::Execute(uint8_t opcode) {
  if (opcode >= kLit0 && opcode < kReg0) return Push(opcode - kLit0);
  if (opcode >= kReg0 && opcode < kBreg0) {
    return PushRegister(opcode - kReg0, 0);
  }
  if (opcode >= kBreg0 && opcode < kRegx) {
    return PushRegister(opcode - kBreg0, reader_.Sleb128());
  }
  switch (opcode) {
    case kNoOperation:
      return;
    case kAddr:
    case kConst8u:
    case kConst8s:
      return Push(reader_.Fixed<uint64_t>());
    case kConst1u:
      return Push(reader_.Fixed<uint8_t>());
    case kConst1s:
      return Push(static_cast<int64_t>(reader_.Fixed<int8_t>()));
    case kConst2u:
      return Push(reader_.Fixed<uint16_t>());
    case kConst2s:
      return Push(reader_.Fixed<int16_t>());
    case kConst4u:
      return Push(reader_.Fixed<uint32_t>());
    case kConst4s:
      return Push(reader_.Fixed<int32_t>());
    case kConstu:
      return Push(reader_.Uleb128());
    case kConsts:
      return Push(reader_.Sleb128());
    case kRegx:
      return PushRegister(reader_.Uleb128(), 0);
    case kBregx: {
      const uint64_t number = reader_.Uleb128();
      return PushRegister(number, reader_.Sleb128());
    }
    case kDeref:
      return Dereference(sizeof(uint64_t));
    case kDerefSize:
      return Dereference(reader_.Fixed<uint8_t>());
    case kDup:
      return Push(Peek());
    case kOver:
      return Push(Peek(1));
    case kPick:
      return Push(Peek(reader_.Fixed<uint8_t>()));
    case kDrop:
      Pop();
      return;
    case kSwap:
      return std::swap(Peek(0), Peek(1));
    case kRot:
      std::swap(Peek(0), Peek(1));
      return std::swap(Peek(1), Peek(2));
    case kAbs:
      return Push(static_cast<int64_t>(Peek()) < 0 ? 0 - Pop() : Pop());
    case kNeg:
      return Push(0 - Pop());
    case kNot:
      return Push(~Pop());
    case kPlusUconst:
      return Push(Pop() + reader_.Uleb128());
    case kSkip:
      return Branch(true);
    case kBra:
      return Branch(Pop() != 0);
    default:
      const uint64_t right = Pop();
      const std::optional<uint64_t> result = Binary(opcode, Pop(), right);
      return result ? Push(*result) : Fail(Evaluation::kMalformed);
  }
}

}  // namespace

Evaluation EvaluateExpression(Memory& tables, AddressRange code,
                              const Registers& registers, Memory& stack,
                              std::optional<uint64_t> initial_value) {
  return Machine(tables, code, registers, stack).Run(initial_value);
}

}  // namespace heapsift

// An interpreter for the part of classic BPF that seccomp accepts. Jumps only
// go forwards, so every program ends.

#include "base/seccomp_filter.h"

#include <cstring>
#include <optional>

namespace heapsift {
namespace {

struct Machine {
  uint32_t accumulator = 0;
  uint32_t index = 0;
  uint32_t memory[BPF_MEMWORDS] = {};
};

Verdict VerdictOf(uint32_t result) {
  switch (result & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
      return Verdict::kAllowed;
    case SECCOMP_RET_ERRNO:
    case SECCOMP_RET_LOG:
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_USER_NOTIF:
      return Verdict::kRefused;
    default:
      return Verdict::kFatal;
  }
}

std::optional<uint32_t> Load(const sock_filter& step, const Machine& machine,
                             const seccomp_data& call) {
  uint32_t word = 0;
  switch (BPF_MODE(step.code)) {
    case BPF_IMM:
      return step.k;
    case BPF_LEN:
      return sizeof call;
    case BPF_MEM:
      if (step.k >= BPF_MEMWORDS) return std::nullopt;
      return machine.memory[step.k];
    case BPF_ABS:
      if (step.k > sizeof call - sizeof word) return std::nullopt;
      memcpy(&word, reinterpret_cast<const char*>(&call) + step.k, sizeof word);
      return word;
    default:
      return std::nullopt;
  }
}

std::optional<uint32_t> Calculate(int operation, uint32_t left,
                                  uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      if (right == 0) return std::nullopt;
      return left / right;
    case BPF_AND:
      return left & right;
    case BPF_OR:
      return left | right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << right % 32;
    case BPF_RSH:
      return left >> right % 32;
    case BPF_NEG:
      return -left;
    default:
      return std::nullopt;
  }
}

// How many steps to skip.
std::optional<uint32_t> Jump(const sock_filter& step, uint32_t left,
                             uint32_t right) {
  switch (BPF_OP(step.code)) {
    case BPF_JA:
      return step.k;
    case BPF_JEQ:
      return left == right ? step.jt : step.jf;
    case BPF_JGT:
      return left > right ? step.jt : step.jf;
    case BPF_JGE:
      return left >= right ? step.jt : step.jf;
    case BPF_JSET:
      return (left & right) != 0 ? step.jt : step.jf;
    default:
      return std::nullopt;
  }
}

// Any step but a return. Gives the number of steps to skip.
std::optional<uint32_t> Execute(const sock_filter& step, Machine& machine,
                                const seccomp_data& call) {
  const auto assign = [](uint32_t& target, std::optional<uint32_t> value) {
    target = value.value_or(0);
    return value ? std::optional<uint32_t>(0) : std::nullopt;
  };
  const uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.index : step.k;
  switch (BPF_CLASS(step.code)) {
    case BPF_LD:
      return assign(machine.accumulator, Load(step, machine, call));
    case BPF_LDX:
      return assign(machine.index, Load(step, machine, call));
    case BPF_ST:
    case BPF_STX:
      if (step.k >= BPF_MEMWORDS) return std::nullopt;
      return assign(machine.memory[step.k], BPF_CLASS(step.code) == BPF_ST
                                                ? machine.accumulator
                                                : machine.index);
    case BPF_ALU:
      return assign(machine.accumulator,
                    Calculate(BPF_OP(step.code), machine.accumulator, operand));
    case BPF_JMP:
      return Jump(step, machine.accumulator, operand);
    default:
      return BPF_MISCOP(step.code) == BPF_TAX
                 ? assign(machine.index, machine.accumulator)
                 : assign(machine.accumulator, machine.index);
  }
}

}  // namespace

Verdict RunFilter(absl::Span<const sock_filter> program,
                  const seccomp_data& call) {
  Machine machine;
  for (size_t at = 0; at < program.size(); ++at) {
    const sock_filter& step = program[at];
    if (BPF_CLASS(step.code) == BPF_RET) {
      return VerdictOf(BPF_RVAL(step.code) == BPF_A ? machine.accumulator
                                                    : step.k);
    }
    const std::optional<uint32_t> skip = Execute(step, machine, call);
    if (!skip) break;
    at += *skip;
  }
  return Verdict::kFatal;
}

}  // namespace heapsift

#include "base/parse.h"

#include <algorithm>
#include <initializer_list>

#include "base/system.h"

namespace heapsift {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

char ToLower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

void SkipSpace(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
}

bool IsAnyOf(std::string_view text,
             std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](std::string_view word) {
    return EqualsIgnoringCase(text, word);
  });
}

// whole + numerator / denominator
struct Decimal {
  uint64_t whole = 0;
  uint64_t numerator = 0;
  uint64_t denominator = 1;

  // Refuses what would round to zero, since zero switches features off.
  std::optional<uint64_t> Times(uint64_t unit) const {
    const uint64_t fraction = unit / denominator * numerator +
                              unit % denominator * numerator / denominator;
    uint64_t result = 0;
    if (__builtin_mul_overflow(whole, unit, &result) ||
        __builtin_add_overflow(result, fraction, &result) ||
        (result == 0 && numerator != 0)) {
      return std::nullopt;
    }
    return result;
  }
};

// Whether `text` starts with a separator and exactly three digits. A comma
// anywhere else may be a decimal comma, and is refused rather than guessed at.
bool StartsWithDigitGroup(std::string_view text) {
  return text.size() >= 4 && (text[0] == ',' || text[0] == '_') &&
         IsDigit(text[1]) && IsDigit(text[2]) && IsDigit(text[3]) &&
         (text.size() == 4 || !IsDigit(text[4]));
}

std::optional<Decimal> TakeDecimal(std::string_view& text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Decimal number;
  bool any_digit = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (number.whole != 0 && StartsWithDigitGroup(text)) continue;
    if (!IsDigit(text[0])) break;
    any_digit = true;
    if (__builtin_mul_overflow(number.whole, 10, &number.whole) ||
        __builtin_add_overflow(number.whole, text[0] - '0', &number.whole)) {
      return std::nullopt;
    }
  }
  if (text.starts_with('.')) {
    for (text.remove_prefix(1); !text.empty() && IsDigit(text[0]);
         text.remove_prefix(1)) {
      any_digit = true;
      if (number.denominator == 1'000'000'000) continue;
      number.numerator = number.numerator * 10 + (text[0] - '0');
      number.denominator *= 10;
    }
  }
  SkipSpace(text);
  return any_digit ? std::optional(number) : std::nullopt;
}

// 0 for an unknown unit.
uint64_t UnitNanos(std::string_view unit) {
  constexpr uint64_t kSecond = 1'000'000'000;
  if (IsAnyOf(unit, {"ms", "msec"})) return kSecond / 1000;
  if (IsAnyOf(unit, {"s", "sec", "secs", "second", "seconds"})) return kSecond;
  if (IsAnyOf(unit, {"m", "min", "mins", "minute", "minutes"})) {
    return 60 * kSecond;
  }
  if (IsAnyOf(unit, {"h", "hr", "hrs", "hour", "hours"})) return 3600 * kSecond;
  if (IsAnyOf(unit, {"d", "day", "days"})) return 86400 * kSecond;
  return 0;
}

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (text.size() < prefix.size() ||
      !EqualsIgnoringCase({text.data(), prefix.size()}, prefix)) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

// glibc keeps 32 and 33 for itself.
constexpr uint64_t kFirstRealTimeSignal = 34;
constexpr uint64_t kLastRealTimeSignal = 64;

std::optional<uint64_t> SignalNumber(std::string_view text) {
  TakePrefix(text, "sig");
  if (TakePrefix(text, "rtmin")) {
    if (text.empty()) return kFirstRealTimeSignal;
    const std::optional<uint64_t> offset =
        TakePrefix(text, "+") ? ParseCount(text) : std::nullopt;
    return offset && *offset < 32
               ? std::optional(kFirstRealTimeSignal + *offset)
               : std::nullopt;
  }
  if (TakePrefix(text, "rtmax")) {
    if (text.empty()) return kLastRealTimeSignal;
    const std::optional<uint64_t> offset =
        TakePrefix(text, "-") ? ParseCount(text) : std::nullopt;
    return offset && *offset < 31 ? std::optional(kLastRealTimeSignal - *offset)
                                  : std::nullopt;
  }
  std::string_view names =
      "hup int quit ill trap abrt bus fpe kill usr1 segv usr2 pipe alrm term "
      "stkflt chld cont stop tstp ttin ttou urg xcpu xfsz vtalrm prof winch "
      "io pwr sys";
  for (uint64_t number = 1; !names.empty(); ++number) {
    if (EqualsIgnoringCase(text, TakeUntil(names, ' '))) return number;
  }
  return ParseCount(text);
}

}  // namespace

std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view head(text.data(),
                              std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

std::string_view TrimValue(std::string_view text) {
  while (true) {
    SkipSpace(text);
    text.remove_suffix(text.size() - (text.find_last_not_of(kSpace) + 1));
    if (text.size() < 2 || text.front() != text.back() ||
        (text.front() != '"' && text.front() != '\'')) {
      return text;
    }
    text.remove_prefix(1);
    text.remove_suffix(1);
  }
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return ToLower(x) == ToLower(y); });
}

std::optional<uint64_t> ParseCount(std::string_view text) {
  text = TrimValue(text);
  const std::optional<Decimal> number = TakeDecimal(text);
  if (!number || number->denominator != 1 || !text.empty()) return std::nullopt;
  return number->whole;
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  text = TrimValue(text);
  const std::optional<Decimal> number = TakeDecimal(text);
  if (!number) return std::nullopt;
  if (IsAnyOf(text, {"", "b", "byte", "bytes"})) {
    // "1.024" may mean 1024.
    if (number->numerator != 0) return std::nullopt;
    return number->whole;
  }
  const size_t power = std::string_view("kmgt").find(ToLower(text[0]));
  text.remove_prefix(1);
  if (power == std::string_view::npos || !IsAnyOf(text, {"", "b", "i", "ib"})) {
    return std::nullopt;
  }
  return number->Times(uint64_t{1024} << (10 * power));
}

std::optional<bool> ParseBool(std::string_view text) {
  text = TrimValue(text);
  if (IsAnyOf(text, {"1", "on", "true", "t", "yes", "y"})) return true;
  if (IsAnyOf(text, {"0", "off", "false", "f", "no", "n"})) return false;
  return std::nullopt;
}

std::optional<uint64_t> ParseDuration(std::string_view text) {
  text = TrimValue(text);
  std::optional<uint64_t> total;
  while (!text.empty()) {
    const std::optional<Decimal> number = TakeDecimal(text);
    const std::string_view unit(
        text.data(), std::min(text.find_first_of("0123456789 "), text.size()));
    text.remove_prefix(unit.size());
    SkipSpace(text);
    const uint64_t unit_nanos =
        UnitNanos(unit.empty() && text.empty() && !total ? "s" : unit);
    const std::optional<uint64_t> part =
        number && unit_nanos != 0 ? number->Times(unit_nanos) : std::nullopt;
    if (!part || *part > INT64_MAX - total.value_or(0)) return std::nullopt;
    total = total.value_or(0) + *part;
  }
  return total;
}

std::optional<int> ParseSignal(std::string_view text) {
  const uint64_t number = SignalNumber(TrimValue(text)).value_or(0);
  constexpr uint64_t kRefused = kSynchronousSignals | SignalBit(SIGKILL) |
                                SignalBit(SIGSTOP) | SignalBit(SIGABRT) |
                                SignalBit(32) | SignalBit(33);
  if (number == 0 || number > kLastRealTimeSignal ||
      (kRefused & SignalBit(static_cast<int>(number))) != 0) {
    return std::nullopt;
  }
  return static_cast<int>(number);
}

}  // namespace heapsift

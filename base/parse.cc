#include "base/parse.h"

#include <algorithm>
#include <initializer_list>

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

}  // namespace heapsift
